"""Deferred clean-up, and the absence of process-wide effects in a library's host program."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from mrtools.storage import cleanup
from mrtools.storage.inputs import find_inputs
from mrtools.storage.output import open_output


@pytest.mark.parametrize(
    ("is_command", "expected"), [(False, ["inner", "outer"]), (True, ["other thread", "inner", "outer"])]
)
def test_error_runs_other_threads_actions_only_in_a_command(monkeypatch, is_command, expected):
    monkeypatch.setattr(cleanup, "all_threads_share_job", is_command)
    calls = []
    with ExitStack() as suspended, ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyError), cleanup.defer_action(lambda: calls.append("outer")):
            suspended.enter_context(cleanup.defer_action(lambda: calls.append("inner")))
            other_action = cleanup.defer_action(lambda: calls.append("other thread"))
            executor.submit(suspended.enter_context, other_action).result()
            raise KeyError
        assert calls == expected


def test_tree_removal_overrides_modes_and_does_not_follow_links(bash):
    setup = "mkdir -p kept t/a/b/c; touch kept/f t/a/f t/a/b/c/f; ln -s ../../kept t/a/link"
    modes = "chmod 0 t/a/b/c; chmod 400 t/a/b; chmod 500 t/a t kept"
    # Root ignores modes unless it drops these capabilities.
    wrapper = "setpriv --bounding-set=-dac_override,-dac_read_search" * (os.geteuid() == 0)
    program = "from mrtools.storage.cleanup import remove_path; remove_path('t')"
    script = f'{setup}; {modes}; {wrapper} {sys.executable} -c "{program}"; find . | sort; stat -c %a kept'
    assert bash(script).ok() == b".\n./kept\n./kept/f\n500\n"


def test_library_call_writes_to_current_stdout_and_leaks_no_descriptor(tmp_path, capfd):
    descriptors = os.listdir("/proc/self/fd")
    find_inputs([str(tmp_path)])
    with open_output(None) as write:
        write(b"a\n")
    assert os.listdir("/proc/self/fd") == descriptors
    assert capfd.readouterr().out == "a\n"
