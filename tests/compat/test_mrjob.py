"""mrjob jobs under mr-run. tests/cluster compares all of mrjob's own examples."""

import bz2
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import mrjob.examples
import pytest
from mrjob import protocol

from mrtools.compat.mrjob import protocols

pytestmark = pytest.mark.fork_server

EXAMPLES = Path(mrjob.examples.__file__).parent
TEXT = "the cat saw the dog\nthe dog ran up\n\nnaïve cat\n"
IMPORTS = """import os, sys
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.protocol import *
from mrjob.step import *
"""
MAIN = "if __name__ == '__main__':\n    Job.run()\n"


@pytest.fixture
def write_job(tmp_path):
    """Write job.py, given the body of its class."""
    (tmp_path / "in").write_text(TEXT)

    def write_file(body, main=MAIN, name="job.py"):
        lines = "".join(f"    {line}\n" for line in dedent(body).splitlines())
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{IMPORTS}class Job(MRJob):\n{lines}{main}")

    return write_file


@pytest.mark.parametrize("name", ["mr_wc", "mr_count_lines_by_file"])
def test_example_output_matches_mrjob(bash, name):
    path = f"{EXAMPLES}/{name}.py"
    expected = bash(f"cat >in; python {path} -q --no-conf -r inline in | sort", TEXT).ok()
    assert expected
    assert bash(f"mr-run -f {path} in | sort").ok() == expected


def test_steps_init_final_counters_and_jobconf(bash, write_job, tmp_path):
    write_job("""
        JOBCONF = {"a": "class", "b": "class", "c": "class", "on": True}
        INTERNAL_PROTOCOL = PickleProtocol

        def steps(self):
            return [
                MRStep(mapper_init=self.start, mapper=self.words, combiner=self.total),
                MRStep(reducer=self.total, reducer_final=self.conf, jobconf={"c": "step"}),
            ]
        def start(self):
            yield "the", 100
        def words(self, _, line):
            for word in line.split():
                self.increment_counter("words,all", counter="seen")
                self.set_status(word)
                yield word, 1
        def total(self, word, counts):
            if word == "the":
                yield word, sum(counts)
        def conf(self):
            yield "conf", [jobconf_from_env(name) for name in ("a", "b", "c", "on", "E")]
    """)
    out = bash("mr-run -f job.py -D b=given -D c=given --job-args '--cmdenv E=e' --stats stats in").ok()
    assert out == b'"the"\t103\n"conf"\t["class", "given", "step", "true", "e"]\n'
    assert json.loads((tmp_path / "stats").read_text())["counters"] == {"words;all.seen": 11}


def test_sort_values_and_the_number_of_reducers(bash, write_job):
    write_job("""
        SORT_VALUES = True
        JOBCONF = {"mapred.reduce.tasks": 2}
        INPUT_PROTOCOL = JSONProtocol
        def reducer(self, key, values):
            yield key, list(values)
    """)
    out = bash("mr-run -f job.py --output-dir out && grep -r . out | sort", "1\t9\n2\t5\n1\t10\n").ok()
    assert out == b"out/part-00000:1\t[10, 9]\nout/part-00001:2\t[5]\n"


def test_commands_and_filters(bash, write_job):
    write_job("""
        def steps(self):
            return [
                MRStep(mapper_cmd="tr ' ' '\\\\n'", combiner_cmd="uniq", reducer_cmd=["sed", "s/$/ $x|/"]),
                MRStep(mapper_pre_filter="grep ^t", mapper=self.same),
                MRStep(reducer_pre_filter="sed p", reducer=self.count),
            ]
        def same(self, _, line):
            yield line, 1
        def count(self, line, ones):
            yield line, sum(ones)
    """)
    assert bash("mr-run -f job.py in").ok() == b'"the $x|"\t2\n'


def test_pre_filter_may_match_nothing_but_not_fail(bash, write_job):
    write_job("""
        def mapper_pre_filter(self):
            return os.environ["FILTER"]
        def mapper_final(self):
            yield 1, 2
    """)
    ran = bash("FILTER='grep zz' mr-run -f job.py in && FILTER=false mr-run -f job.py --attempts 1 in >/dev/null")
    assert (ran.out, ran.status) == (b"1\t2\n", 1)


def test_arguments_and_files(bash, write_job, tmp_path):
    write_job(
        """
        FILES, DIRS, ARCHIVES = ["a.txt", "a.txt#again"], ["tree"], ["packed.tar.gz#unpacked", "packed.zip"]
        OUTPUT_PROTOCOL = RawValueProtocol
        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--word")
            self.add_file_arg("--table", action="append")
        def mapper(self, _, line):
            pass
        def mapper_final(self):
            import helper
            names = ["a.txt", "again", "tree/leaf", "unpacked/leaf", "packed.zip/leaf", *self.options.table]
            yield None, " ".join([self.options.word, helper.NAME, *(open(name).read() for name in names)])
        """,
        name="code/job.py",
    )
    for name, text in {"code/a.txt": "A", "code/tree/leaf": "L", "code/helper.py": "NAME='H'", "x/a.txt": "X"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for kind in ("gztar", "zip"):
        shutil.make_archive(str(tmp_path / "code/packed"), kind, tmp_path / "code/tree")
    out = bash("""mr-run -f code/job.py --job-args "--word='-x y' --table x/a.txt --table code/a.txt" in""").ok()
    assert out == b"-x y H A A L L L X A\n"


def test_mapper_raw_receives_unmodified_copy_of_each_file(bash, write_job, tmp_path):
    write_job("""
        def mapper_raw(self, path, uri):
            yield uri, open(path, "rb").read().hex()
            os.remove(path)
    """)
    data = b"\xff\xfe\0\r\n" * 3  # Our reader would refuse it as bad UTF-16.
    for name, content in {"a b": data, "c.gz": gzip.compress(data), "d.bz2": bz2.compress(data), "e": b""}.items():
        (tmp_path / name).write_bytes(content)
    out = bash("mr-run -f job.py --split-size 4 'a b' c.gz d.bz2 e -", data).ok()
    expected = [(f"{tmp_path}/{name}", data.hex()) for name in ("a b", "c.gz", "d.bz2")]
    expected += [(f"{tmp_path}/e", ""), ("-", data.hex())]
    assert [tuple(map(json.loads, line.split(b"\t"))) for line in out.splitlines()] == expected
    assert (tmp_path / "a b").read_bytes() == data


@pytest.mark.parametrize(
    "main",
    [
        pytest.param("WORD = 'a'\n", id="no-main"),
        pytest.param("WORD = 'a'\nJob.run()\n", id="unguarded"),
        pytest.param(
            f"class Other(Job): pass\n{MAIN.replace('Job.', 'WORD = chr(97); Job.')}    print(1)\n", id="main"
        ),
    ],
)
def test_overridden_run_mapper_works_with_any_entry_point(bash, write_job, main):
    write_job("def mapper(self, *_): pass\ndef run_mapper(self, _): print(type(self).__name__, WORD)", main)
    assert bash("mr-run -f job.py in").ok() == b"Job a\n"


@pytest.mark.parametrize(
    ("action", "main", "message"),
    [
        ("1 / 0", MAIN, "ZeroDivisionError"),
        ("sys.exit(0)", MAIN, "SystemExit"),
        ("1 / 0", "try: Job.run()\nexcept Exception: pass\n", "ended before its job did"),
        ("pass", MAIN.replace("Job.", "Job.steps = lambda self: []; Job."), "other steps"),
    ],
)
def test_unfinished_task_fails_the_job(bash, write_job, action, main, message):
    write_job(f"def mapper(self, _, line):\n    yield 1, 1\n    {action}", main)
    ran = bash("mr-run -f job.py --attempts 1 -o out in >&2; echo $?; ls")
    assert ran.out == b"1\nin\njob.py\n"
    assert message in ran.err
    assert "mrjob/task.py" not in ran.err


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("def steps(self): return [MRStep(mapper_cmd='cat'), JarStep('a.jar')]", "", "step 2 is a jar step"),
        ("def mapper(self, a, b): pass", "--job-args=--what", "unrecognized arguments: --what"),
        ("def mapper(self, a, b): pass", "--job-args '--setup true'", "--setup is for mrjob's runners"),
    ],
)
def test_unsupported_job_is_a_usage_error(bash, write_job, body, options, message):
    write_job(body)
    ran = bash(f"mr-run -f job.py {options} in")
    assert ran.status == 2
    assert message in ran.err


def test_missing_mrjob_error_names_the_extra(bash, write_job):
    write_job("pass")
    ran = bash("""python -c 'import sys, mrtools.cli as c; sys.modules["mrjob"] = None; c.mr_run()' -f job.py in""")
    assert ran.status == 1
    assert "pip install '.[mrjob]'" in ran.err
    assert "Traceback" not in ran.err


def test_task_imports_no_large_library():
    code = (
        "import sys, mrtools.compat.mrjob.task; print({'numpy', 'pyarrow', 'click', 'setuptools'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


@pytest.mark.parametrize("name", ["StandardJSON", "Repr", "Pickle", "StandardJSONValue"])
def test_fast_protocols_match_mrjob(name, monkeypatch):
    monkeypatch.setattr(protocols, "_MAX_CACHE_ENTRIES", 5)
    values = [1, 1.0, True, "1", 0, 0.0, -0.0, False, None, "é\t\n\ud800", "x" * 99, 10**30, [1], (1.0,), {"a": [True]}]
    pairs = [(key, value) for key in values for value in values]
    protocol_class = getattr(protocol, f"{name}Protocol")
    written = []
    protocols.write_pairs(pairs, protocol_class().write, written.append)
    lines = [protocol_class().write(*pair) + b"\n" for pair in pairs]
    assert b"".join(written) == b"".join(lines)
    read = list(protocols.read_pairs(lines, protocol_class().read))
    assert repr(read) == repr([protocol_class().read(line[:-1]) for line in lines])
    lists = [value for _, value in read if isinstance(value, list)]
    assert len(set(map(id, lists))) == len(lists)  # A reducer may change its values.


def test_fast_json_reader_accepts_same_input_as_mrjob():
    read = protocol.StandardJSONProtocol().read
    assert list(protocols.read_pairs([b" 1 \t [2] \r\n"], read)) == [(1, [2])]
    for line in (b"1\t2 3\n", b"1\t\n", b"1\n", b"x\t1\n"):
        with pytest.raises(ValueError):
            list(protocols.read_pairs([line], read))


def test_jobconf_names_local_directory_and_uploads(bash, write_job, tmp_path):
    write_job("""
        FILES = ['in#words']
        def mapper_final(self):
            yield 'directory', os.path.samefile(jobconf_from_env('mapreduce.job.local.dir'), '.')
            yield 'files', jobconf_from_env('mapreduce.job.cache.files')
            yield 'local', list(map(os.path.isfile, jobconf_from_env('mapreduce.job.cache.local.files').split(',')))
        def mapper(self, _, line): pass
    """)
    assert bash("mr-run -f job.py in").ok().decode().splitlines() == [
        '"directory"\ttrue',
        f'"files"\t"{tmp_path}/job.py#job.py,{tmp_path}/in#words"',
        '"local"\t[true, true]',
    ]
