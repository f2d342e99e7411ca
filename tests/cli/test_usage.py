"""Invalid arguments give a usage error before any work."""

import shlex

import click
import pytest

from mrtools import __version__
from mrtools.config import parse_size
from mrtools.errors import UsageError
from mrtools.fields import format_fields, parse_key
from tests.in_process import prepare_command


@pytest.mark.parametrize("name", ["map", "shuffle", "combine", "reduce", "join", "run"])
def test_help_version_and_a_wrong_option(bash, name):
    result = bash(f"mr-{name} -h | grep -c Examples; mr-{name} --version; mr-{name} --nonsense >/dev/null")
    assert (result.out.decode(), result.status) == (f"1\nmr-{name} (mrtools) {__version__}\n", 2)
    assert result.err.startswith(f"mr-{name}: ") and result.err.endswith(f"Try 'mr-{name} --help'.\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mr-map -k 0", "count from 1"),
        ("mr-map -k 3-2", "must ascend"),
        ("mr-map -k 1,", "empty field name"),
        ("mr-map -v 2", "-v needs -k"),
        ("mr-map --csv", "name the ones you want"),
        ("mr-map -k 1 --regex a", "cannot be used together"),
        ("mr-map -k 1 -d ::", "not one character"),
        ("mr-map --json -k 'a\"b'", "cannot hold a quote"),
        ("mr-map --encoding hex", "not an encoding"),
        ("mr-map --encoding utf-8é", "not an encoding"),
        ("mr-map --where 2", "write one FIELD"),
        ("mr-map --where '2=>5'", "write >="),
        ("mr-map --where '2<>5'", "write !="),
        ("mr-map --where '2=~a'", "write ~"),
        ("mr-map --where '2~('", "not a regular expression"),
        ("mr-map --regex '[[:alpha:]]+'", "POSIX class"),
        ("mr-map -e ''", "it is empty"),
        ("mr-map --regex ''", "it is empty"),
        ("mr-reduce -a ''", "not an aggregate"),
        ("mr-join -k '' a b", "not a field number"),
        ("mr-shuffle --csv --json", "cannot be used together"),
        ("mr-shuffle --json", "no default key"),
        ("mr-shuffle --trim", "needs --csv"),
        ("mr-join -k a=b=c a b", "LEFT=RIGHT"),
        ("mr-join -k 1-2=3 a b", "2 fields of LEFT and 1 of RIGHT"),
        ("mr-join --prefix x a b", "have no names"),
        ("mr-shuffle -p 2", "needs --output-dir"),
        ("mr-shuffle -S 64", "add a unit"),
        ("mr-shuffle -j 0", "not in the range"),
        ("mr-shuffle -o ''", "name is empty"),
        ("mr-reduce -k 1n", "set an order"),
        ("mr-reduce -k 1 --all", "cannot be used together"),
        ("mr-reduce -a avg", "not an aggregate"),
        ("mr-reduce -a p100.5", "not an aggregate"),
        ("mr-reduce -a median.5", "not an aggregate"),
        ("mr-reduce -a sum:", "field number"),
        ("mr-reduce --round 1 -e 1", "applies to aggregates"),
        ("mr-run -r mr-reduce -a count", "cannot be used together"),
        ("mr-run -r mr-reduce --top 1", "--top needs -a"),
        ("mr-run -m mr-map -k city", "have no names"),
        ("mr-run -m mr-map --where 1=a", "give it to the mapper"),
        ("mr-run -r 'mr-reduce --csv'", "give it to mr-run"),
        ("mr-run -m mr-map --to jsonl", "--header"),
        ("mr-run -m mr-map --header a,b,c", "3 names, but the output has 2 columns"),
        ("mr-combine -a count", "map each line to 1"),
        ("mr-combine -a mean", "mean cannot be combined"),
        ("mr-combine -a min,max", "two results"),
        ("mr-combine -a sum:3", "field 2 would be lost"),
        ("mr-combine --every nan", "seconds above 0"),
        ("mr-join a", "two inputs"),
        ("mr-join - -", "two inputs"),
        ("mr-run -m ''", "command is empty"),
        ("mr-run -m 'mr-map file'", "do not belong inside a stage"),
        ("mr-run -m mr-reduce", "cannot be a mapper"),
        ("mr-run --map-only -r mr-reduce", "takes no combiner, reducer"),
        ("mr-run -k 2,1 -r mr-reduce", "would split"),
        ("mr-run -k 1,2 --partition-by 2 -r mr-reduce", "would split"),
        ("mr-run -c mr-combine -r 'mr-reduce -a mean'", "would change the reducer's mean"),
        ("mr-run -c 'mr-combine -a max' -r mr-reduce", "would change the reducer's sum"),
    ],
)
def test_usage_error_names_the_cause(command, message):
    name, *arguments = shlex.split(command)
    with pytest.raises((UsageError, click.UsageError), match=message):
        prepare_command(name, arguments)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["2,2nr"], "2nr"),
        (["2n,2", "1,1r"], "2n,1r"),
        (["1-3n"], "1n,2n,3n"),
        (["2rn, 1"], "2nr,1"),
        (["1,2,1r"], "1,2"),
    ],
)
def test_spellings_of_a_sort_key(texts, expected):
    assert format_fields(parse_key(*texts)) == expected


def test_spellings_of_a_size():
    assert [*map(parse_size, ["100", "1k", "1.5M", "2GiB", "3MB"])] == [100, 1 << 10, 3 << 19, 2 << 30, 3 << 20]
