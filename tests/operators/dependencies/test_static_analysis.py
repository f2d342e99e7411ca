"""Which of the files that a command or its script names are dependencies."""

import os

import pytest

from mrtools.operators.dependencies.static_analysis import find_named_paths

WRITES = [
    "date >>log",
    "date>>log; cat",
    'date 2>> "log"',
    'echo login >>"$PWD/log"',
    'date >>"$(dirname "$0")/log"',
    "exec tee -a {directory}/log",
    "cat | tee -a other 'log' | sort",
    """awk '{{ print >> "log" }}'""",
]
READS = [
    "cat log",
    "cat log; date >>log",
    "cat ./log | tee -a log",
    "tee other <log",
    "tee other\ncat log",
    "cat <>log",
    "grep tee log",
    "grep '>>' log",
    "grep ' >' log 'other'",
    "grep -E 'a|tee b' log",
    "date >$(cat log)",
    "test -e log",
]


@pytest.mark.parametrize("is_script", [False, True])
@pytest.mark.parametrize("text", WRITES + READS)
def test_file_is_a_dependency_unless_it_is_only_written(tmp_path, monkeypatch, text, is_script):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    command = text.format(directory=tmp_path)
    (tmp_path / "log").touch()
    (tmp_path / "m.sh").write_text(command)
    paths = find_named_paths("sh m.sh" if is_script else command, is_program=True)
    assert ("log" in map(os.path.basename, paths)) == (text in READS)
