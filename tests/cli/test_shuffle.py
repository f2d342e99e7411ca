import pytest

pytestmark = pytest.mark.fork_server


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ("", "k\t2\nk\1\nk\t1\nk\n\né\nZ\n", "\nZ\nk\t2\nk\t1\nk\nk\1\né\n"),
        ("-k 1n", "10\n9\nx\n1.0\n1\n-1e3\n\n", "\nx\n-1e3\n1\n1.0\n9\n10\n"),
        ("-k2,2nr -k1,1 --limit 3", "d\t9\nc\t10\nb\t9\na\n", "c\t10\nb\t9\nd\t9\n"),
        ("-m - <(printf 'a\\t2\\nc\\n')", "a\t1\nb\n", "a\t1\na\t2\nb\nc\n"),
    ],
)
def test_sort_order(bash, options, text, expected):
    assert bash(f"mr-shuffle {options}", text).ok().decode() == expected


def test_many_spills_and_inputs_need_few_descriptors_and_leave_nothing(bash):
    script = """seq 60000 | awk '{print $1 * 31 % 997 "\\t" $1}' >in
        sort -s -k1,1 in >expected; mkdir d; split -n l/100 expected d/
        ulimit -n 40
        mr-shuffle -S 64K in | cmp - expected && mr-shuffle -m d | cmp - expected && ls -A "$TMPDIR" """
    assert bash(script).ok() == b""


def test_parts_are_numbered_as_hadoop_numbers_them(bash):
    result = bash("mr-shuffle -p 3 --output-dir o && cd o && grep -c '' *", "a\tx\nb\nd\tx\n")  # 31 + 97 is 2 modulo 3.
    assert result.ok() == b"_SUCCESS:0\npart-00000:1\npart-00001:0\npart-00002:2\n"
