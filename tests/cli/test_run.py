"""What must stay right when mr-run cuts its input into splits."""

import gzip

import pytest

pytestmark = pytest.mark.fork_server


def make_records(count, bad_lines=()):
    return "".join(f"k{n % 7}\t{'x' if n in bad_lines else ''}{n}\n" for n in range(1, count + 1))


@pytest.mark.parametrize(
    ("inputs", "location"),
    [
        ("--split-size 1K big", "big:1234"),
        ("--split-size 1K big.gz", "big.gz:1234"),
        ("--split-size 1K <big", "-:1234"),
        ("-H --split-size 1K big", "big:1234"),
        ("-m 'mr-map -H -k \\#1 -v 2 --where \\#1!=k0' --split-size 1K big", "big:1234"),
        ("small", "small/xam:34"),
    ],
)
def test_bad_record_error_names_its_file_and_line(bash, tmp_path, inputs, location):
    text = make_records(2000, bad_lines=[1234]).encode()
    (tmp_path / "big.gz").write_bytes(gzip.compress(text))
    result = bash(f"cat >big; mkdir small; split -l 100 big small/x; mr-run -r mr-reduce {inputs}", text)
    assert result.status == 1
    assert result.err == f'mr-run: {location}: "x1234" is not a number; use --na or --rejects\n'


def test_headers_titles_and_quoted_newlines(bash):
    rows = 'Oslo,"a\nRome,b,100\n",0.5\r\nRome,"""",1\r\n' * 20
    script = """tee a >b.tmp; { echo cost,city; echo 1,Oslo; } >b
        mr-run -m 'mr-map --csv -k city -v cost' -r 'mr-reduce -a count,mean' --split-size 30 a b - <b.tmp"""
    assert (
        bash(script, f"\ufeffMay\r\n\r\nCity,Note,Cost\r\n{rows}").ok()
        == b"Oslo\t41\t0.5121951219512195\nRome\t40\t1\n"
    )


def test_rejects_of_all_splits_and_stages_are_collected(bash):
    text = make_records(300, bad_lines=range(1, 200)) + "short\n"
    command = "mr-run -m 'mr-map -k 1 -v 2' -r 'mr-reduce --all -a count,median:2' --rejects bad --split-size 300"
    result = bash(f"{command} && sort bad", text)
    bad = sorted(line for line in text.splitlines(keepends=True) if "x" in line or line == "short\n")
    assert result == (f"101\t250\n{''.join(bad)}".encode(), "mr-run: 200 bad records written to bad\n", 0)


def test_run_fails_if_every_record_is_bad(bash):
    result = bash(
        "mr-run -r mr-reduce --rejects bad --split-size 20 -o out >/dev/null; echo $?; ls",
        make_records(9, bad_lines=range(10)),
    )
    assert result.out == b"1\nbad\n"
    assert "every record is bad" in result.err


def test_json_path_need_only_be_in_one_split(bash):
    result = bash("mr-run -m 'mr-map --json -k a' -r mr-reduce --split-size 20", "{}\n" * 20 + '{"a":"x"}\n')
    assert result.ok() == b"\t20\nx\t1\n"


def test_ranking_is_global_and_goes_to_the_first_part(bash):
    command = "mr-run -r 'mr-reduce -a max --top 2' -p 4 --split-size 200 --output-dir o && cd o && grep . *"
    assert bash(command, make_records(100)).ok() == b"part-00000:k2\t100\npart-00000:k1\t99\n"


def test_total_of_empty_input_is_one_line(bash):
    result = bash('for a in count count,median; do mr-run -r "mr-reduce --all -a $a" -p 3 --header $a; done')
    assert result.ok() == b"count\n0\ncount\tmedian\n0\t\n"


def test_secondary_sort_reaches_a_python_reducer(bash):
    command = """mr-run -k 1,2nr -r 'mr-reduce -e "next(values)"' --split-size 200 -p 3"""
    assert bash(command, make_records(105)).ok() == b"k0\t105\n" + b"".join(
        b"k%d\t%d\n" % (n, 98 + n) for n in range(1, 7)
    )


def test_small_files_keep_their_names_when_they_share_a_task(bash):
    script = "mkdir d; echo x >d/a; seq 2 >d/b; mr-run -m 'mr-map -e file' -r mr-reduce -j 1 d"
    assert bash(script).ok() == b"d/a\t1\nd/b\t2\n"


def test_embedded_stages_need_not_be_on_the_path(bash):
    result = bash("run=$(command -v mr-run); PATH=/nowhere $run -m mr-map -c mr-combine -r mr-reduce", "a b a")
    assert result.ok() == b"a\t2\nb\t1\n"


def test_dry_run_shows_the_plan_and_writes_nothing(bash, tmp_path):
    plan = bash("cat >in; mr-run --dry-run -m mr-map -r 'mr-reduce -a mean' -o out in", "a").ok().decode()
    assert "step 1:" in plan and "mean" in plan and "output: out" in plan
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_option_outside_its_stage_error_suggests_quoting(bash):
    result = bash("mr-run -m mr-map --lower /dev/null")
    assert result.status == 2
    assert "go inside its quotes" in result.err
