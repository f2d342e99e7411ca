import pytest

pytestmark = pytest.mark.fork_server


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ("", f"z\t0.7\nz\t0.1\ny\t{2**63 - 1}\ny\t1\nx\t 007\nx\t1e2\n", f"z\t0.8\ny\t{2**63}\nx\t107\n"),
        ("-a count,mean,median,p25,svar,sstdev", "k\t1\nk\t\nk\t3\nk\t8\n", "k\t4\t4\t3\t2\t13\t3.605551275463989\n"),
        ("-a count,sum,svar --na - --na n/a", "a\t-\na\tn/a\na\nb\t5\n", "a\t3\t\t\nb\t1\t5\t\n"),
        ("-k 3,1 -a unique,collapse,countunique", "x\tb\ty\nx\ta\ty\nx\tb\ty\n", "y\tx\ta,b\tb,a,b\t2\n"),
        ("--top 2 --header k,n", "c\t9\nb\t9\na\t\nd\t10\n", "k\tn\nd\t10\nb\t9\n"),
        ("--all -a count,sum,median,countunique", "", "0\t\t\t0\n"),
    ],
)
def test_aggregates(bash, options, text, expected):
    assert bash(f"mr-reduce {options}", text).ok().decode() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t1\n\na\tnan\n", '-:3: "nan" is not a number; use --na or --rejects\n'),
        ("a\t1,5\n", '-:1: "1,5" has a comma'),
        ("a\t1e1000\n", '-:1: "1e1000" is over 1000 digits long'),
        ("a\t2026\t5\n", "-:1: the record has a field that is neither key nor aggregated; widen -k"),
        ("b\t1\na\t1\nb\t1\n", '-:3: input is not grouped: key "b" already occurred at -:1; sort it with mr-shuffle'),
    ],
)
def test_bad_input_is_named(bash, text, message):
    ran = bash("mr-reduce", text)
    assert ran.status == 1
    assert ran.err.startswith(f"mr-reduce: {message}")
