import pytest

pytestmark = pytest.mark.fork_server


def test_the_output_has_the_layout_of_the_input(bash):
    assert bash("mr-combine -k 2 -a max:3,first:1", "x\tk\t1\ny\tj\t2\nz\tk\t3\n").ok() == b"y\tj\t2\nx\tk\t3\n"


def test_a_field_that_would_be_lost_is_a_bad_record(bash):
    ran = bash("mr-combine -a sum:2", "k\t1\nk\t1\t5\n")
    assert ran.status == 1
    assert ran.err.startswith("mr-combine: -:2: ")


def test_an_expression_combines_input_in_any_order(bash):
    assert bash("mr-combine -e 'max(values)'", "b\tx\na\ty\nb\tz\n").ok() == b"a\ty\nb\tz\n"


def test_a_python_combiner_may_not_change_its_key(bash):
    ran = bash("echo 'def combiner(key, values): yield key.strip(), 1' >job.py; mr-combine -f job.py", "a\t1\nb \t1\n")
    assert ran.status == 1
    assert 'changed the key "b " to "b"' in ran.err
