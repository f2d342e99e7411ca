"""Running a shell command: which exit statuses are failures, reporter lines, and scripts that cannot start."""

import os
from collections import Counter

import pytest

from mrtools.context import context
from mrtools.errors import AttemptError, JobError
from mrtools.operators.program import check_program, run_program
from mrtools.storage.pipes import FAILURE_LINE

# Larger than a pipe's buffer, so that a program that stops reading causes EPIPE.
LARGE_INPUT = b"b\na\n" * 400_000


def collect_output(command, text=LARGE_INPUT):
    return b"".join(run_program(command, [text], os.environ))


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_reporter_lines_update_counters_and_others_are_forwarded(monkeypatch, capfd):
    monkeypatch.setattr(context, "counters", Counter())
    others = "reporter:counter:g,n\nreporter:counter:g,n,1.5\nreporter:counter:a,b,c,1\n reporter:counter:g,n,1\nhi\n"
    text = f"reporter:counter:g,n,7\nreporter:status:busy\n{others}reporter:counter: my g,n 2,+0 \r\nreporter:coun"
    assert collect_output("cat >&2; sleep 0.05; printf ter:g,n,-2 >&2", text.encode()) == b""
    assert dict(context.counters) == {"g.n": 5, "my g.n 2": 0}
    assert capfd.readouterr().err == others


@pytest.mark.parametrize("command", ["./job.py", "job.py -x", "X=1 cat | ./job.py 2>log"])
@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ("#!/bin/sh\n", 0o644, "no execute bit; run chmod"),
        ("import sys\n", 0o755, "does not start with #!"),
        ("", 0o755, "does not start with #!"),
        ("#!/bin/sh\r\n", 0o755, "ends in CR"),
        ("\ufeff#!/bin/sh\n", 0o755, "byte-order mark"),
    ],
)
def test_check_program_rejects_unrunnable_script(tmp_path, command, text, mode, message):
    (tmp_path / "job.py").write_bytes(text.encode())
    (tmp_path / "job.py").chmod(mode)
    with pytest.raises(JobError, match=message):
        check_program(command, str(tmp_path))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("grep z", b""),
        ("LC_ALL=C grep z | sort | grep -c y", b"0\n"),
        ("sort | head -1", b"a\n"),
        ("IFS=,; cat | cat | head -1", b"b\n"),
        ("grep a | head -1", b"a\n"),
        ("head -1", b"b\n"),
        ("yes ${UNSET:-a} | head -1", b"a\n"),
        ('echo "$(echo "a|b")" ${UNSET:-c|d}', b"a|b c|d\n"),
        ("true", b""),
        ("exec <&-; echo x", b"x\n"),
        ("exec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1; echo x", b"x\n"),
        ("echo x # a comment", b"x\n"),
    ],
)
def test_command_succeeds(command, output):
    assert collect_output(command) == output


@pytest.mark.parametrize(
    "command",
    [
        "false",
        "false | cat",
        "cat | false",
        "false | grep z",
        "grep z | false",
        "grep z missing",
        "grep '['",
        "grep z <missing",
        'grep "${UNSET_PATTERN:?}" | cat',
        "grep z && echo more",
        "sort | head -1 && echo more",
        "set -e; sort | head -1; echo more",
        "sh -c 'kill -PIPE $$'",
        "cat | sh -c 'exit 141'",
        "sh -c 'kill -KILL $$' | cat",
        "./grep z",
        "no-such-program | cat",
        "cat |",
    ],
)
def test_command_fails(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_script(tmp_path / "grep", "#!/bin/sh\nexit 1\n")
    with pytest.raises(AttemptError):
        collect_output(command)


def test_sigpipe_inside_script_is_a_failure(tmp_path):
    write_script(tmp_path / "half", "#!/bin/bash\nset -eo pipefail\nsort | head -1\necho more\n")
    with pytest.raises(AttemptError, match="SIGPIPE"):
        collect_output(f"{tmp_path}/half | cat")


@pytest.mark.parametrize("before", [b"", b"a\n"])
@pytest.mark.parametrize("command", ["cat", "head -c 9; sleep 0.05; cat"])
def test_failure_line_fails_despite_exit_status_zero(command, before):
    with pytest.raises(AttemptError, match="an mr command inside"):
        collect_output(command, before + FAILURE_LINE)
