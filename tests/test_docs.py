"""The manual pages list the options that exist, and every documented example does what it shows.

An example is a `$ command` line and the output below it, run in a copy of examples/data.
`$ cat NAME` of a file that is not there creates it. A command that shows no output need only succeed.
"""

import json
import re
import shutil
import sysconfig
from importlib import import_module
from pathlib import Path

import click
import pytest

from mrtools import Step, context
from mrtools.aggregates.spec import NAMES

ROOT = Path(__file__).parents[1]
COMMANDS = ["map", "combine", "shuffle", "reduce", "join", "run"]
PAGES = {page.stem: page.read_text() for page in sorted(ROOT.glob("man/man*/*"))}
ROFF_ESCAPES = {r"\(aq": "'", r"\(ha": "^", r"\(ti": "~", r"\&": "", r"\e": "\\"}
FINITE_TAIL = 'tail() { if [ "$1" = -f ]; then cat "$2"; else command tail "$@"; fi; }'

# The names that --help uses, made from the files that examples/data has.
HELP_FILES = """
cat books/* > book.txt; mkdir logs; cp access.log logs; cp ../streaming/*.py .
for name in sales events tags; do cp orders.tsv $name.tsv; done
cut -f 2,3 orders.tsv > counts.tsv; echo c1 > banned.tsv; printf 'id,name\\nc1,Bakery\\nc2,Ferry\\n' > users.csv
"""


def get_command(name):
    return import_module(f"mrtools.cli.{name}").command


def find_flags(roff):
    return {f"-{name}" for name in re.findall(r"\bFl (\S+)", roff)}


def find_displays(page):
    for display in re.findall(r"(?ms)^\.Bd -literal.*?\n(.*?)^\.Ed", page):
        yield re.sub("|".join(map(re.escape, ROFF_ESCAPES)), lambda match: ROFF_ESCAPES[match[0]], display)


def parse_session(session):
    """Each command with the output shown for it."""
    return [(line, shown.rstrip("\n")) for line, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session)]


def collect_sessions():
    for name, page in PAGES.items():
        for number, display in enumerate(find_displays(page), 1):
            if "--spark" not in display:
                yield pytest.param(display, id=f"{name}-{number}")
    for name in ("README.md", "docs/cookbook.md"):
        for block in re.findall(r"(?s)```console\n(.*?)```", (ROOT / name).read_text()):
            for title, session in re.findall(r"(?m)^# (.*)\n((?:(?!# ).*\n)*)", block):
                yield pytest.param(session, id=f"{name}: {title}")


def collect_help_examples():
    lines = (line.strip() for name in COMMANDS for line in get_command(name).epilog.splitlines() if line[:2] == "  ")
    return [line for line in lines if "--spark" not in line]


@pytest.fixture
def data_directory(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    return tmp_path / "data"


@pytest.fixture
def run_line(bash, data_directory):
    """What a command that succeeds shows on a terminal."""

    def run_in_terminal(line):
        # Without pipefail, as in a user's shell: `head` may close a pipe early.
        result = bash(f"set +o pipefail; cd data; {FINITE_TAIL}\n{{ {line}\n}} 2>&1")
        assert result.status == 0, result.out.decode()
        return result.out.decode().rstrip("\n")

    return run_in_terminal


@pytest.mark.parametrize("name", COMMANDS)
def test_options_and_manual_agree(name):
    command, page = get_command(name), PAGES[f"mr-{name}"]
    options = [p for p in command.get_params(click.Context(command, **command.context_settings)) if p.opts[0][0] == "-"]
    spellings = [{*option.opts, *option.secondary_opts} for option in options]
    entries = [find_flags(line) for line in re.findall(r"(?m)^\.It Fl .*", page)]
    assert sorted(map(sorted, entries)) == sorted(map(sorted, spellings))
    synopsis = find_flags(page.partition(".Sh DESCRIPTION")[0])
    assert synopsis <= set().union(*spellings)
    assert all(synopsis & spelling for spelling in spellings)


def test_manual_names_every_aggregate():
    entries = " ".join(re.findall(r"(?m)^\.It Cm (.*)", PAGES["mr-reduce"])).replace(" Ns Ar ", "")
    assert set(entries.split()) - {","} == set(NAMES.split())


def test_manual_names_the_python_interface():
    names = {*Step._fields, *(f"context.{name}" for name in vars(context) if name != "counters")}
    assert names <= set(" ".join(re.findall(r"(?m)^\.It Va (.*)", PAGES["mrtools"])).split())


def test_manual_names_every_statistic(run_line):
    stats = json.loads(run_line("mr-run -m mr-map -r mr-reduce -o words.tsv --stats /dev/stdout books"))
    step = stats["steps"][0]
    names = {*stats, *step, *step["phases"]["map"], *step["partitions"][0], *step["hot_keys"][0], *step["attempts"][0]}
    assert names <= set(re.findall(r"\w+", " ".join(re.findall(r"\bVa (.*)", PAGES["mr-run"]))))


@pytest.mark.parametrize("session", list(collect_sessions()))
def test_example(run_line, data_directory, session):
    commands = parse_session(session)
    assert commands
    for line, expected in commands:
        if (file := re.fullmatch(r"cat (\S+)", line)) and not (data_directory / file[1]).exists():
            (data_directory / file[1]).write_text(expected + "\n")
        actual = run_line(line)
        assert actual == expected or not expected


@pytest.mark.fork_server
@pytest.mark.parametrize("line", collect_help_examples())
def test_help_example(run_line, data_directory, line):
    run_line(HELP_FILES)
    before = set(data_directory.iterdir())
    assert run_line(line) or set(data_directory.iterdir()) > before


def test_cron_example_needs_no_environment(run_line, data_directory):
    [line] = re.findall(r"(?m)^\d+ \d+ \* \* \* (.*)", "".join(find_displays(PAGES["mr-run"])))
    (data_directory / ".local").mkdir()
    (data_directory / ".local/bin").symlink_to(sysconfig.get_path("scripts"))
    assert run_line(f"env -i PATH=/usr/bin:/bin /bin/sh -c '{line}'") == ""
    assert "the\t15\n" in (data_directory / "words.tsv").read_text()


@pytest.mark.parametrize("name", ["README.md", "docs/cookbook.md", "examples/README.md"])
def test_link_targets_exist(name):
    links = re.findall(r"\]\(([\w./-]+)\)", (ROOT / name).read_text())
    assert links
    assert [link for link in links if not ((ROOT / name).parent / link).exists()] == []
