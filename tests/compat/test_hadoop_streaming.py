"""Programs under mr-run get the environment and the input that Hadoop Streaming gives them."""

import json
import os
import shlex

import pytest

pytestmark = pytest.mark.fork_server


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_task_variables_have_current_and_deprecated_names(bash, tmp_path):
    show = shlex.quote("env | grep -E '^(map_|mapred|my_)' | sed s/^/$mapreduce_task_ismap$mapreduce_task_partition:/")
    out = bash(f"""printf 'abc\\ndef\\n' >in
        map_input_file=stale mr-run -m {show} -r 'cat; '{show} -p 2 --split-size 4 -D my.odd-name='a b=c' in""").ok()
    tasks = {}
    for line in out.decode().splitlines():
        task, _, setting = line.partition(":")
        tasks.setdefault(task, {}).update([setting.split("=", 1)])
    assert set(tasks) == {"true0", "true1", "false0", "false1"}
    mapper, reducer = tasks["true1"], tasks["false1"]
    job = mapper["mapreduce_job_id"].removeprefix("job_")
    for new, old, value in [
        ("mapreduce_map_input_file", "map_input_file", f"file:{tmp_path}/in"),
        ("mapreduce_map_input_start", "map_input_start", "4"),
        ("mapreduce_map_input_length", "map_input_length", "4"),
        ("mapreduce_task_partition", "mapred_task_partition", "1"),
        ("mapreduce_task_ismap", "mapred_task_is_map", "true"),
        ("mapreduce_job_id", "mapred_job_id", reducer["mapreduce_job_id"]),
        ("mapreduce_task_id", "mapred_tip_id", f"task_{job}_m_000001"),
        ("mapreduce_task_attempt_id", "mapred_task_id", f"attempt_{job}_m_000001_0"),
        ("mapreduce_job_reduces", "mapred_reduce_tasks", "2"),
    ]:
        assert mapper[new] == mapper[old] == value
    assert reducer["mapreduce_task_id"] == f"task_{job}_r_000001"
    assert "map_input_file" not in reducer
    assert mapper["my_odd_name"] == reducer["my_odd_name"] == "a b=c"


def test_ignored_hadoop_property_prints_warning(bash):
    ran = bash("mr-run -r cat -p 2 -D mapreduce.job.reduces=2 -D stream.num.map.output.key.fields=2", "a\n")
    assert (ran.status, ran.out) == (0, b"a\n")
    assert ran.err.count("\n") == 1
    assert "stream.num.map.output.key.fields" in ran.err and "use -k" in ran.err


@pytest.mark.parametrize(("ctype", "characters"), [("", b"3\n"), ("LC_CTYPE=C", b"3\n"), ("LC_CTYPE=C.UTF-8", b"2\n")])
def test_program_inherits_locale_without_python_coercion(bash, ctype, characters):
    assert bash(f"env -u LC_ALL -u LC_CTYPE LANG=C {ctype} mr-run -m 'wc -m'", "é\n").ok() == characters


def test_partitions_match_hadoop(bash, tmp_path):
    parts = {b"": 1, b"a": 8, b"hello": 3, b"Hadoop": 6, "é".encode(): 1, b"\xff": 0}
    bash("mr-run -m cat -r cat -p 10 --output-dir out", b"".join(key + b"\tv\n" for key in parts)).ok()
    found = {
        line.removesuffix(b"\tv"): number
        for number in range(10)
        for line in (tmp_path / f"out/part-{number:05}").read_bytes().splitlines()
    }
    assert found == parts


def test_combiner_input_is_sorted_and_never_empty(bash):
    out = bash("printf 'b\\t2\\na\\t9\\nb\\t1\\n' >1; : >2; echo c >3; mr-run -c 'echo $(cat)' 1 2 3").ok()
    assert out == b"a 9 b 2 b 1\nc\n"


def test_only_successful_attempt_contributes_output_and_counters(bash, tmp_path):
    mapper = "echo reporter:counter:g,n,5 >&2; echo $mapred_task_id | tail -c 2; [[ $mapred_task_id = *_1 ]]"
    ran = bash(f"mr-run -m '{mapper}' --stats stats", "x\n")
    assert (ran.status, ran.out) == (0, b"1\n")
    assert json.loads((tmp_path / "stats").read_text())["counters"] == {"g.n": 5}


def test_side_files_appear_in_working_directory(bash, tmp_path):
    write_script(tmp_path / "job/mapper.sh", "#!/bin/sh\ncat words alias tree/leaf here\n")
    out = bash("""mkdir job/tree; echo 1 >job/words; echo 2 >job/other; echo 3 >job/tree/leaf; echo 4 >here
        mr-run -m mapper.sh --file job/mapper.sh --file job/words --file job/other#alias --file job/tree -o out here
        cat out; ls""").ok()
    assert out == b"1\n2\n3\n4\nhere\njob\nout\n"


def test_program_tmpdir_is_separate_from_task_files(bash, env):
    mapper = "echo a; echo corrupted | tee $TMPDIR/output >$TMPDIR/runs"
    assert bash(f"mr-run -m '{mapper}' -r '{mapper}; cat'", "x\n").ok() == b"a\na\n"
    assert os.listdir(env["TMPDIR"]) == []


def test_file_in_task_output_directory_fails_the_job(bash):
    ran = bash("mr-run -m 'cat >${mapreduce_task_output_dir#file:}/extra' -o out >&2; echo $?; ls", "x\n")
    assert ran.out == b"1\n"
    assert '"extra" in $mapreduce_task_output_dir' in ran.err


def test_reducer_is_checked_before_any_mapper_runs(bash):
    ran = bash("echo cat >r; mr-run -m 'touch mapped' -r ./r >/dev/null; echo $?; ls; echo b | mr-run -r 'sh r'", "a\n")
    assert ran.out == b"1\nr\nb\n"
    assert ran.err.startswith("mr-run: ./r: the script has no execute bit")


def test_unread_input_is_validated(bash):
    ran = bash("seq 300000 | gzip | head -c -9 >in; mr-run -m 'head -1' --split-size 1G -o out in >&2; echo $?; ls")
    assert ran.out == b"1\nin\n"
    assert "truncated" in ran.err


def test_program_splits_do_not_depend_on_worker_count(bash):
    out = bash("yes $(seq 100) | head -40000 >in; for j in 1 5; do mr-run -j $j --map-only -m 'wc -l' in; done").ok()
    assert out == b"20000\n" * 4
