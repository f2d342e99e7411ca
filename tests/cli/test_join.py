import pytest

pytestmark = pytest.mark.fork_server


def test_each_side_is_padded_to_its_widest_record(bash):
    ran = bash("mr-join --how full - <(printf 'c\\tx\\ty\\nb\\tz\\n')", "b\t1\na\t2\nb\t3\n")
    assert ran.ok() == b"a\t2\t\t\nb\t1\tz\t\nb\t3\tz\t\nc\t\tx\ty\n"


def test_a_side_may_be_a_directory_and_the_key_any_field(bash):
    ran = bash("mkdir d; printf 'x\\tk' >d/1; printf 'y\\tk' >d/2; mr-join -k 2 d -", "z\tk\nz\tj\n")
    assert ran.ok() == b"k\tx\tz\nk\ty\tz\n"


def test_short_left_records_do_not_shift_columns_and_semi_and_anti_do_not_pad(bash):
    script = """printf 'a\\t1\\t2\\nb\\t3\\nc\\n' >left; printf 'a\\tX\\nb\\tY\\n' >right
        for how in inner semi anti; do mr-join --how $how left right; done"""
    assert bash(script).ok() == b"a\t1\t2\tX\nb\t3\t\tY\n" + b"a\t1\t2\nb\t3\n" + b"c\n"
