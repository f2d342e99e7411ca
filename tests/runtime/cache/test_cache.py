"""`--cache` saves work, and never changes the answer."""

import json
import os
import shutil
from pathlib import Path

import pytest

import mrtools
from tests.cli.background import GATED
from tests.cli.background import runs as runs

pytestmark = pytest.mark.fork_server

HELPER = "WORD = 'old'\n"


@pytest.fixture
def run_cached(bash, tmp_path):
    """Run a job; return its output, and the number of map tasks that missed the cache."""

    def run_job(options, before=""):
        out = bash(f"{before} mr-run --cache c --stats stats.json {options}").ok()
        phases = [step["phases"]["map"] for step in json.loads((tmp_path / "stats.json").read_text())["steps"]]
        return out.decode(), sum(phase["tasks"] - phase["cached"] for phase in phases)

    return run_job


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
        (directory / name).chmod(0o755)


def rewrite_preserving_metadata(path):
    """Turn old into new, with the same size, inode and mtime."""
    status = path.stat()
    path.write_text(path.read_text().replace("old", "new"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def list_entries(directory):
    return sorted((directory / "c").glob("*/*"))


def test_maps_only_new_inputs_and_evicts_unused_entries(run_cached, tmp_path):
    job = "-m mr-map -r mr-reduce logs"
    write_files(tmp_path, {"logs/b": "x y\n", "logs/c": "x\n"})
    assert run_cached(job) == ("x\t2\ny\t1\n", 2)
    write_files(tmp_path, {"logs/a": "y\n", "logs/c": "x\n"})
    assert run_cached(f"-j 1 -S 20M {job}") == ("x\t2\ny\t2\n", 1)
    assert run_cached(job, before="rm logs/b;") == ("x\t1\ny\t1\n", 0)
    assert len(list_entries(tmp_path)) == 2


@pytest.mark.fork_server(enabled=False)  # Both runs need the same PATH.
def test_rerun_after_crash_runs_only_unfinished_tasks(run_cached, runs, tmp_path):
    # Only the first attempt blocks. Creating a file that the script tests for would change a dependency.
    script = f"#!/bin/sh\nread n; echo $n; [ $n != 3 ] || [ -d once ] || {{ mkdir once; {GATED}; }}\n"
    write_files(tmp_path, {"in": "1\n2\n3\n", "m": script})
    run = runs.start_process("mr-run", "--cache", "c", "-j", "1", "--split-size", "2", "-m", "./m", "in")
    runs.wait_for_tasks()
    run.kill()
    runs.assert_no_process()
    assert run_cached("--split-size 2 -m ./m in") == ("1\n2\n3\n", 1)


SCRIPT = "#!/bin/sh\necho old\n"
# Each job prints "old" once for each of its files that holds the word.
PROGRAMS = (
    """-m 'sed -fm.sed; ./m; on-path; $PWD/expanded; sh -c "sh inner.sh | cat"; cat d/*.txt; sh side.sh; """
    """python -SB s/main.py; python -SB -m p.main' -c ./combiner --file e/x#side --file f""",
    {
        "in": "old\na\n",
        "m.sed": "s/^a/old/\n",
        **dict.fromkeys(["m", "bin/on-path", "expanded", "inner.sh"], SCRIPT),
        **dict.fromkeys(["d/x.txt", "e/x", "f/x"], "old\n"),
        "side.sh": "cat side f/x\n",
        "combiner": SCRIPT + "cat\n",
        **dict.fromkeys(["s/h.py", "p/h.py"], HELPER),
        "s/main.py": "import h; print(h.WORD)",
        "p/main.py": "from . import h; print(h.WORD)",
    },
)
SCRIPTS = (
    "-m 'sh s/m.sh; awk -f m.awk'",
    {
        **dict.fromkeys(["table", "s/beside", "two words", "d/1.txt", "sourced-table", "awk-table"], "old\n"),
        "s/m.sh": """cat table "$(dirname "$0")/beside" 'two words' d/*.txt\n. ./lib.sh\ndate +%N >>log\n""",
        "lib.sh": "cat <sourced-table\n",
        "m.awk": 'BEGIN { getline word < "awk-table"; print word }\n',
    },
)
JOB_FILE = (
    "-f j.py",
    {
        **dict.fromkeys(["early.py", "late.py"], HELPER),
        "x": "old\n",
        "j.py": "import early\n"
        "def steps():\n"
        "    [(word, _)] = (yield Step(inputs='x', mapper=str.strip)).records()\n"
        "    yield Step(inputs='in', mapper=lambda line: ['old', word, early.WORD, __import__('late').WORD])\n",
    },
)
STAGES = (
    """-m 'mr-map -e "open(\\"x.txt\\").read()"' -c 'mr-combine -f j.py'""",
    {"x.txt": "old", "j.py": "def combiner(key, values): yield key, 'old'"},
)
MRJOB = (
    "-f j.py",
    {
        "h.py": HELPER,
        "j.py": "from mrjob.job import MRJob\n"
        "class Job(MRJob):\n"
        "    def mapper(self, _, line):\n"
        "        import h\n"
        "        yield 'old', h.WORD\n",
    },
)


@pytest.mark.parametrize(
    ("options", "files"),
    [PROGRAMS, SCRIPTS, JOB_FILE, STAGES, MRJOB],
    ids=["programs", "scripts", "job file", "stages", "mrjob"],
)
def test_changed_file_invalidates_entry_despite_same_size_and_mtime(run_cached, env, tmp_path, options, files):
    env["PATH"] += f":{tmp_path}/bin"
    write_files(tmp_path, {"in": "a\n"} | files)
    changing = [name for name, text in files.items() if "old" in text]
    out, _ = run_cached(f"{options} in")
    assert out.count("old") == len(changing)
    assert run_cached(f"{options} in") == (out, 0)
    for count, name in enumerate(changing, 1):
        rewrite_preserving_metadata(tmp_path / name)
        assert run_cached(f"{options} in")[0].count("new") == count, name


@pytest.mark.parametrize(
    ("before", "options"),
    [
        ("", "-m 'echo {}'"),
        ("", "-m 'printenv w' -D w={}"),
        ("", """-m 'mr-map -e "context.params[chr(119)]"' -D w={}"""),
        ("WORD={}", "-m 'echo $WORD'"),
        ("TZ={}0", "-m 'date +%Z'"),
        ("PYTHONPATH={}", "-f j.py"),
    ],
)
def test_changed_command_or_parameter_invalidates_entry(run_cached, tmp_path, before, options):
    job = "def mapper(line): yield __import__('h').WORD, 1"
    write_files(tmp_path, {"in": "a\n", "j.py": job, "old/h.py": HELPER, "new/h.py": HELPER.replace("old", "new")})
    for word in ("old", "new"):
        assert run_cached(f"{options.format(word)} in", before.format(word))[0].startswith(word)


def test_changed_shuffle_or_aggregate_invalidates_entry(run_cached, tmp_path):
    write_files(tmp_path, {"in": "b\t10\na\t9\nb\t2\n"})
    assert run_cached("in")[0] == "a\t9\nb\t10\nb\t2\n"
    assert run_cached("-H in")[0] == "a\t9\nb\t2\n"
    assert run_cached("-k 2n in")[0] == "b\t2\na\t9\nb\t10\n"
    assert run_cached("-r mr-reduce in")[0] == "a\t9\nb\t12\n"
    assert run_cached("-r 'mr-reduce -a max' in")[0] == "a\t9\nb\t10\n"


def test_other_version_or_kernel_build_invalidates_entry(run_cached, tmp_path):
    shutil.copytree(Path(mrtools.__file__).parent, tmp_path / "lib/mrtools")
    write_files(tmp_path, {"in": "a\n"})
    assert [run_cached("in", "PYTHONPATH=lib")[1] for _ in range(2)] == [1, 0]
    assert run_cached("in", "echo '__version__ = \"99\"' >>lib/mrtools/__init__.py; PYTHONPATH=lib") == ("a\n", 1)
    assert run_cached("in", "echo >>$(ls lib/mrtools/kernels/sort.*.so); PYTHONPATH=lib") == ("a\n", 1)


def test_task_is_not_cached_if_dependency_changes_during_run(run_cached, tmp_path):
    write_files(tmp_path, {"in": "a\n", "x": "old\n", "m": "#!/bin/sh\nmkdir once 2>/dev/null && echo new >$1; cat $1"})
    assert run_cached("-m './m x' in") == ("new\n", 1)
    assert run_cached("-m './m x' in", before="echo old >x;") == ("old\n", 1)


def test_task_is_not_cached_if_module_changes_after_import(run_cached, tmp_path):
    job = "h = __import__('h')\nopen('h.py', 'w').write('WORD = \"new\"')\ndef mapper(line): yield h.WORD, 1"
    write_files(tmp_path, {"in": "a\n", "h.py": HELPER, "j.py": job})
    assert [run_cached("-f j.py in")[0] for _ in range(2)] == ["old\t1\n", "new\t1\n"]


def test_appended_log_is_not_a_dependency(run_cached, tmp_path):
    write_files(tmp_path, {"in": "a\n"})
    assert [run_cached("-m 'date >>the.log; cat' in")[1] for _ in range(2)] == [1, 0]


def test_cache_hit_restores_counters_and_rejects(bash, tmp_path):
    write_files(
        tmp_path, {"in": "a\t1\nb\tx\n", "j.py": "def mapper(k, v): context.count('n'); yield k, v\nreducer = 'sum'"}
    )
    job = "mr-run --cache c -f j.py --rejects bad --stats s.json in; cat bad; rm bad"
    assert bash(job) == bash(job) == (b"a\t1\nb\tx\n", "mr-run: 1 bad record written to bad\n", 0)
    stats = json.loads((tmp_path / "s.json").read_text())
    assert (stats["counters"], stats["steps"][0]["phases"]["map"]["cached"]) == ({"n": 2}, 1)


def test_stdin_and_compressed_input_are_cached_by_content(run_cached):
    before = "seq 3 | gzip -n >in.gz; seq 2 |"
    assert [run_cached("--map-only in.gz -", before) for _ in range(2)] == [("1\n2\n3\n1\n2\n", n) for n in (2, 0)]
    assert run_cached("--map-only in.gz -", "seq 3 4 |") == ("1\n2\n3\n3\n4\n", 1)


def test_corrupt_entries_are_recomputed(run_cached, bash, tmp_path):
    def corrupt_last_bit(path):
        path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))

    corruptions = [
        lambda entry: corrupt_last_bit(entry / "runs"),
        lambda entry: corrupt_last_bit(entry / "manifest"),
        lambda entry: os.truncate(entry / "runs", 5),
        lambda entry: os.truncate(entry / "manifest", 0),
        lambda entry: (entry / "runs").unlink(),
        lambda entry: (entry / "manifest").unlink() or (entry / "manifest").mkdir(),
        lambda entry: shutil.rmtree(entry) or entry.write_text("junk"),
        lambda entry: shutil.rmtree(entry) or entry.symlink_to("nowhere"),
        lambda entry: shutil.copytree(list_entries(tmp_path)[-1], entry, dirs_exist_ok=True),
    ]
    job, expected = "--split-size 2 in", bash("seq 0 9 | tee in").ok().decode()
    assert run_cached(job) == (expected, 10)
    for corrupt, entry in zip(corruptions, list_entries(tmp_path)[:-1], strict=True):
        corrupt(entry)
    assert [run_cached(job) for _ in range(2)] == [(expected, len(corruptions)), (expected, 0)]
    assert run_cached(job, before="f=$(echo c/*); rm -r $f; touch $f;") == (expected, 10)


def test_jobs_share_cache_directory_and_preserve_other_files(run_cached, bash, tmp_path):
    write_files(tmp_path, {"in": "a\n", "c/mine": "kept"})
    assert [run_cached(job)[1] for job in ["-o 1 -m cat in", "-o 2 -m tac in"] * 2] == [1, 1, 0, 0]
    assert bash("mr-run --cache c in | mr-run --cache c -m mr-map; cat c/mine").ok() == b"a\t1\nkept"


def test_failed_run_evicts_no_entry(run_cached, bash, tmp_path):
    write_files(tmp_path, {"in": "a\n"})
    assert run_cached("in") == ("a\n", 1)
    assert bash("mr-run --cache c -m false in").status == 1
    assert run_cached("in") == ("a\n", 0)


MAPPER = "def mapper(line): yield {}, 1"
READ_DATA = "open('dat' + 'a').read()"  # No literal names the file.
CHANGE_DATA = "printf {} >data;"


@pytest.mark.parametrize(
    ("job", "before", "options"),
    [
        (f"word = {READ_DATA}\n" + MAPPER.format("word"), CHANGE_DATA, "-f j.py"),
        (MAPPER.format(READ_DATA), CHANGE_DATA, "-f j.py --file in#alias"),
        (MAPPER.format(READ_DATA), CHANGE_DATA, "-m 'mr-map -f j.py | cat'"),
        (MAPPER.format("os.getenv('WORD')"), "WORD={}", "-f j.py"),
        (MAPPER.format("time.strftime('%Z')"), "TZ={}0", "-f j.py"),
        (MAPPER.format("os.listdir('d')[0]"), "rm -rf d; mkdir -p d/{};", "-f j.py"),
        (MAPPER.format("'old' if os.path.exists('ol' + 'd') else 'new'"), "rm -f old; touch {};", "-f j.py"),
        (MAPPER.format("os.popen('cat data').read()"), CHANGE_DATA, "-f j.py"),
        ("import pyarrow\n" + MAPPER.format("pyarrow.OSFile('data').read()"), CHANGE_DATA, "-f j.py"),
        ("steps = [Step(lambda line: context.inputs[0], inputs='in')]", "word={}; touch $word;", "-f j.py $word"),
        (
            "def steps():\n"
            f"    [(word, _)] = (yield Step(reducer=lambda key, values: [({READ_DATA}, 1)])).records()\n"
            "    yield Step(lambda line: word, inputs='in')",
            CHANGE_DATA,
            "-f j.py",
        ),
        (
            f"from mrjob.job import MRJob\nclass Job(MRJob):\n    def mapper(self, _, line): yield {READ_DATA}, 1",
            CHANGE_DATA,
            "-f j.py",
        ),
        ("print(open('data').read())", CHANGE_DATA, "-m 'python -S j.py'"),
        ("", "mkdir -p d; echo {} >d/x;", "-m 'grep -rh . d'"),
        ("", "WORD={}", "-m 'printenv WORD'"),
    ],
)
def test_changed_dependency_invalidates_entry(run_cached, tmp_path, job, before, options):
    write_files(tmp_path, {"in": "a\n", "j.py": f"import os, time\n{job}"})
    output, _ = run_cached(f"{options} in", before.format("old"))
    assert "old" in output
    assert run_cached(f"{options} in", before.format("old")) == (output, 0)
    assert run_cached(f"{options} in", before.format("new"))[0] == output.replace("old", "new")


def test_unread_and_session_variables_keep_entry_valid(run_cached, tmp_path):
    write_files(tmp_path, {"in": "a\n", "j.py": MAPPER.format("line")})
    assert [run_cached("-f j.py in", f"touch {n}; OTHER={n}")[1] for n in (1, 2)] == [1, 0]
    assert [run_cached("-m 'tr / .' in", f"touch x{n}; SSH_TTY={n}")[1] for n in (1, 2)] == [1, 0]


@pytest.mark.parametrize(
    "job", ["log = open('log', 'w')\ndef mapper(line): log.write(line)", MAPPER.format("open('log', 'w').write(line)")]
)
def test_task_that_writes_a_file_is_not_cached(run_cached, tmp_path, job):
    write_files(tmp_path, {"in": "a\n", "j.py": job})
    assert [run_cached("-f j.py in", "rm -f log;")[1] for _ in range(2)] == [1, 1]
    assert (tmp_path / "log").read_text() == "a"


def test_entry_keeps_non_utf8_paths_and_large_counters(run_cached, tmp_path):
    job = "def mapper(line):\n    context.count('n', 2**70)\n    yield open('dat' + '\\udcff').read(), 1"
    write_files(tmp_path, {"in": "a\n", "j.py": job, "dat\udcff": "old"})
    assert [run_cached("-f j.py in") for _ in range(2)] == [("old\t1\n", 1), ("old\t1\n", 0)]
    assert json.loads((tmp_path / "stats.json").read_text())["counters"] == {"n": 2**70}
