"""mr-run on real Spark gives the local engine's bytes, and its messages."""

import json
import random
import shutil
import signal
import subprocess
import sysconfig
import time
import venv
from pathlib import Path

import fsspec
import pytest

from tests.cluster import s3
from tests.cluster.servers import HOST, find_free_ports, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
WORDS = [b"caf\xe9", b"\xff\xfe", b"a\rb", b"\0", "日本語".encode(), b"k" * 300 + b"1", b"k" * 300 + b"2"]
WORDS += [b"word%d" % number for number in range(3000)]


@pytest.fixture(autouse=True)
def _create_inputs(tmp_path):
    """The examples, and odd.tsv: a word and a number on each line, in no encoding."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    rng = random.Random(0)
    lines = (b"%s\t%d\n" % (rng.choice(WORDS[: rng.choice([9, 3000])]), number) for number in range(40_000))
    (tmp_path / "odd.tsv").write_bytes(b"".join(lines))


@pytest.fixture
def spark(spark_cluster, s3_env, env):
    """The start of a command that runs on the standalone cluster."""
    env.update(spark_cluster.env | s3_env)
    yield f"mr-run --spark {spark_cluster.url} --spark-conf spark.ui.enabled=false"
    assert list(Path(env["TMPDIR"]).iterdir()) == []


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def read_attempts(tmp_path, step=0):
    return json.loads((tmp_path / "stats.json").read_text())["steps"][step]["attempts"]


@pytest.mark.parametrize(
    "job",
    [
        "-f wordcount.py data/books odd.tsv",
        "-f inverted_index.py data/books",
        "-f ngrams.py -D n=3 data/books",
        "-f pagerank.py data/links.tsv",
        "-f kmeans.py -D k=3 < data/points.tsv",
        "-f join.py data/orders.tsv data/customers.tsv",
        "-f sessions.py data/access.log",
        "-m streaming/mapper.py -r streaming/reducer.py -p 3 data/books",
        "--split-size 100K -S 256K /dev/stdin < odd.tsv",
        "-r 'mr-reduce --all -a count' /dev/null",
        "-k 1,2nr --limit 2 --per 1 --split-size 100K odd.tsv",
        "--log -k time:hour --timezone Asia/Tokyo --pivot status -a count data/access.log",
        "-m 'mr-map --sample 0.1' --running -a sum < odd.tsv",
        "-k city -a count --split-by city --output-dir parts data/sales.csv && head parts/*/*",
        "-m 'mr-map -e \"f[0], int(f[1]) % 7\"' -r 'mr-reduce -a mean,median,first --top 40' odd.tsv",
    ],
)
def test_output_matches_local_engine(bash, spark, job):
    assert bash(f"{spark} {job}").ok() == bash(f"mr-run {job}").ok() != b""


def test_each_split_is_mapped_once(bash, spark, tmp_path):
    bash(f"{spark} -m 'tee -a {tmp_path}/seen' -r 'wc -l' --split-size 200K odd.tsv").ok()
    assert (tmp_path / "seen").stat().st_size == (tmp_path / "odd.tsv").stat().st_size


def test_mrjob_output_matches_local_engine(bash, spark):
    import mrjob.examples

    job = f"-f {Path(mrjob.examples.__file__).parent}/mr_most_used_word.py data/books"
    assert bash(f"{spark} {job}").ok() == bash(f"mr-run {job}").ok() != b""


def test_user_files_are_shipped(bash, spark, tmp_path):
    """Tasks do not run in the launch directory, so each of these is found only if it came along."""
    write_script(tmp_path / "lib/helper.py", "def shout(text): return text.upper()\n")
    write_script(tmp_path / "tools/suffix.py", "TEXT = '!'\n")
    write_script(
        tmp_path / "tools/reduce",
        "#!/usr/bin/env python3\nimport os, sys, suffix\n"
        "print(sys.stdin.read().split(), suffix.TEXT, os.path.exists('odd.tsv'), 'PYTHONUNBUFFERED' in os.environ)\n",
    )
    write_script(
        tmp_path / "lib/job.py",
        "def mapper(line):\n    import helper\n    print('chatter')\n    context.count('lines')\n"
        "    yield helper.shout(line), open('extra').read()\n",
    )
    (tmp_path / "data/side.txt").write_text("side")
    ran = bash(f"{spark} -f lib/job.py -r tools/reduce --file data/side.txt#extra --stats stats.json", "word\n")
    assert ran == (b"['WORD', 'side'] ! False False\n", "chatter\n", 0)
    assert json.loads((tmp_path / "stats.json").read_text())["counters"] == {"lines": 1}


def test_an_environment_can_be_shipped(bash, spark, tmp_path):
    """This one borrows our packages, which is faster than installing them."""
    venv.create(tmp_path / "env")
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "shared.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    (packages / "only_there.py").write_text("TEXT = 'found'\n")
    bash("tar -C env -czf env.tar.gz . && rm -r env").ok()
    options = """--spark-conf spark.archives=env.tar.gz#env -m 'mr-map -e "__import__(line).TEXT"'"""
    assert bash(f"PYSPARK_PYTHON=./env/bin/python {spark} {options}", "only_there\n").ok() == b"found\t1\n"


def test_user_exception_is_not_retried_and_matches_local_error(bash, spark, tmp_path):
    write_script(
        tmp_path / "job.py", f"def mapper(line):\n    open('{tmp_path}/ran', 'a').write('x')\n    yield 1 / 0\n"
    )
    ran = bash(f"{spark} -f job.py -o out", "line\n")
    assert (tmp_path / "ran").read_text() == "x"
    assert "yield 1 / 0" in ran.err
    assert ran == bash("mr-run -f job.py -o out", "line\n")
    assert not (tmp_path / "out").exists()


def test_retried_task_is_counted_once(bash, spark, tmp_path):
    """The first attempt of one task fails, and that of another hangs."""
    write_script(
        tmp_path / "flaky",
        "#!/bin/sh\ncat; echo reporter:counter:tasks,seen,1 >&2\n"
        "case $mapreduce_task_attempt_id in *_000000_0) exit 3;; *_000001_0) sleep 100;; esac\n",
    )
    out = bash(
        f"{spark} -m ./flaky --map-only --split-size 400K --timeout 3 --stats stats.json --report r.html odd.tsv"
    )
    assert out.ok() == (tmp_path / "odd.tsv").read_bytes()
    stats = json.loads((tmp_path / "stats.json").read_text())
    phase = stats["steps"][0]["phases"]["map"]
    assert stats["counters"] == {"tasks.seen": phase["tasks"]}
    assert (phase["records_in"], phase["attempts"]) == (40_000, phase["tasks"] + 2)
    errors = {attempt["task"]: attempt["error"] for attempt in read_attempts(tmp_path) if attempt["error"]}
    assert "status 3" in errors["map-0"]
    assert "timed out" in errors["map-1"]


def test_local_master_retries_like_local_engine(bash):
    job = "-r 'echo trouble >/dev/null; exit 3' --attempts 2 odd.tsv"
    ran = bash(f"mr-run --spark 'local[*]' {job}")
    assert "failed 2 times" in ran.err
    assert ran == bash(f"mr-run {job}")


def test_speculation_replaces_straggler(bash, spark, tmp_path):
    write_script(tmp_path / "slow", "#!/bin/sh\ncase $mapreduce_task_attempt_id in *_000000_0) sleep 600;; esac; cat\n")
    out = bash(f"{spark} -m ./slow --map-only --split-size 200K --speculate odd.tsv").ok()
    assert out == (tmp_path / "odd.tsv").read_bytes()


@pytest.fixture
def blocked_job(spark, env, tmp_path):
    """Start a job, and wait until each worker runs a reducer. These go on when the file `go` appears."""
    write_script(
        tmp_path / "hold", f"#!/bin/sh\ntouch {tmp_path}/marker.$$\nuntil [ -e {tmp_path}/go ]; do sleep 0.1; done; cat"
    )
    options = "-m 'cat; echo reporter:counter:a,b,1 >&2' -r ./hold -p 4 --split-size 100K --stats stats.json"
    command = f"exec env --default-signal=INT {spark} {options} --output-dir out odd.tsv"
    with subprocess.Popen(["bash", "-c", command], cwd=tmp_path, env=env, stderr=subprocess.PIPE) as job:
        wait_until(lambda: len(list(tmp_path.glob("marker.*"))) == 2 or job.poll() is not None)
        yield job
        job.terminate()


def test_job_survives_killed_worker(bash, blocked_job, spark_cluster, tmp_path):
    spark_cluster.kill_worker()
    (tmp_path / "go").touch()
    assert (blocked_job.stderr.read(), blocked_job.wait()) == (b"", 0)
    assert bash("mr-run -r cat -p 4 --output-dir local odd.tsv && diff -r out local").ok() == b""
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["counters"] == {"a.b": stats["steps"][0]["phases"]["map"]["tasks"]}
    assert not list(tmp_path.glob(".out*"))


def test_interrupt_stops_application(blocked_job, spark_cluster, tmp_path):
    blocked_job.send_signal(signal.SIGINT)
    assert (blocked_job.stderr.read(), blocked_job.wait()) == (b"", -signal.SIGINT)
    wait_until(lambda: not spark_cluster.get_status()["activeapps"])
    wait_until(
        lambda: not any(Path("/proc", marker.suffix[1:], "cwd").exists() for marker in tmp_path.glob("marker.*"))
    )
    assert not list(tmp_path.glob("*out*"))


def read_parts(fs, directory):
    return {name.rpartition("/")[2]: fs.cat_file(name) for name in fs.find(str(directory))}


def test_s3_in_and_out(bash, spark, s3_bucket, s3_env, tmp_path):
    fs = s3.create_filesystem(s3_env)
    fs.put_file(tmp_path / "odd.tsv", f"{s3_bucket}/in/odd.tsv")
    job = "-r 'mr-reduce -a count,max' -p 3 --split-size 200K"
    ran = bash(f"{spark} {job} --rejects {s3_bucket}/bad --output-dir {s3_bucket}/out {s3_bucket}/in -", "no\tnumber\n")
    assert ran == (b"", f"mr-run: 1 bad record written to {s3_bucket}/bad\n", 0)
    bash(f"mr-run {job} --output-dir local odd.tsv").ok()
    assert read_parts(fs, f"{s3_bucket}/out") == read_parts(fsspec.filesystem("file"), tmp_path / "local")
    assert fs.cat_file(f"{s3_bucket}/bad") == b"no\tnumber\n"
    assert len(fs.find(s3_bucket)) == 6  # No attempt's file is left.


def test_hdfs_in_and_out(bash, spark, hdfs_directory, tmp_path):
    fs, directory = fsspec.url_to_fs(hdfs_directory)
    bash(f"cat odd.tsv odd.tsv odd.tsv | mr-run --map-only -o {hdfs_directory}/in").ok()
    job = f"--split-size 1M {hdfs_directory}/in"
    waiting = "--spark-conf spark.locality.wait=100s --stats stats.json"
    bash(f"{spark} {waiting} --output-dir {hdfs_directory}/out {job}").ok()
    assert read_parts(fs, f"{directory}/out") == {"part-00000": bash(f"mr-run {job}").ok(), "_SUCCESS": b""}
    assert fs.ls(directory) == [f"{directory}/in", f"{directory}/out"]
    hosts = [
        attempt["worker"].partition("/")[0] for attempt in read_attempts(tmp_path) if attempt["task"].startswith("map")
    ]
    assert len(hosts) > 2
    assert set(hosts) == {HOST}  # The DataNode's host, and only one of the workers'.


def test_job_runs_on_yarn(bash, yarn_cluster, hdfs_directory, env):
    env.update(yarn_cluster.env)
    job = "-f wordcount.py odd.tsv"
    assert bash(f"mr-run --spark yarn -T {hdfs_directory} {job}").ok() == bash(f"mr-run {job}").ok()
    wait_until(lambda: yarn_cluster.list_applications()[-1]["finalStatus"] != "UNDEFINED")
    assert yarn_cluster.list_applications()[-1]["finalStatus"] == "SUCCEEDED"


def test_input_inaccessible_to_executors_fails(bash, spark, tmp_path):
    """All of this cluster shares one disk, so the job removes its input once the driver has seen it."""
    write_script(tmp_path / "job.py", "import os\ndef steps():\n    os.remove('in')\n    yield Step(reducer='count')\n")
    ran = bash(f"echo line >in; {spark} -f job.py in")
    assert ran.status == 1
    assert "cannot read this file; put it on S3, HDFS" in ran.err


def test_missing_executor_python_fails(bash, spark):
    ran = bash(f"PYSPARK_PYTHON=/no/such/python {spark} --attempts 1 odd.tsv")
    assert ran.status == 1
    assert ran.err.startswith('mr-run: Spark: the executors cannot run the job: Cannot run program "/no/such/python"')


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("mr-run --spark local --cache kept", 2, "--cache"),
        ("mr-run --spark local -j 2", 2, "spark.cores.max"),
        ("mr-run --spark local --spark-conf memory", 2, "NAME=VALUE"),
        ("mr-run --spark local --spark-conf spark.task.maxFailures=9", 2, "--attempts"),
        ("mr-run -T memory://work", 2, "only with --spark"),
        ("JAVA_HOME=/no/java mr-run --spark local", 1, "needs Java"),
        ("mr-run --spark spark://{host}:{port}", 1, "cannot connect"),
        ("mr-run --spark nonsense", 1, "Spark did not start: Master must"),
    ],
)
def test_invalid_setup_fails_quickly(bash, command, status, message):
    start_time = time.monotonic()
    ran = bash(command.format(host=HOST, port=find_free_ports(1)[0]) + " -o out odd.tsv")
    assert ran.status == status
    assert message in ran.err
    assert time.monotonic() - start_time < 30


@pytest.mark.parametrize(("locale", "characters"), [("", b"3\n"), ("LC_CTYPE=C.UTF-8", b"2\n")])
def test_programs_get_the_drivers_locale(bash, locale, characters):
    assert bash(f"env -u LC_ALL -u LC_CTYPE LANG=C {locale} mr-run --spark local -m 'wc -m'", "é\n").ok() == characters


def test_rewritten_side_file_is_shipped_again(bash, tmp_path):
    (tmp_path / "job.py").write_text("""
from pathlib import Path

def steps():
    for text in "ab":
        Path("side/text").write_text(text)
        yield Step(mapper=lambda key, value: (key, value + Path("side/text").read_text()))
""")
    assert bash("mkdir side; mr-run --spark local -f job.py --file side", "x\n").ok() == b"x\tab\n"


def test_module_state_matches_local_engine_with_spark_connect_enabled(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "import random\nrandom.seed(1)\nmapped, reduced = [], []\n"
        "def mapper(line): mapped.append(line); yield line, len(mapped)\n"
        "def reducer(key, values): reduced.append(key); yield key, *values, len(reduced), random.random()\n"
    )
    command = "mr-run -f job.py --split-size 4K in"
    expected = bash(f"seq 3000 >in; {command}").ok()
    assert bash(f"SPARK_CONNECT_MODE_ENABLED=1 {command} --spark 'local[2]'").ok() == expected
