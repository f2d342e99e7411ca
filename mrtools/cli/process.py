"""A command's entry point: the only code that sets process-wide state, and that turns an error into an exit status."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

lazy import click

from mrtools.cli.supervisor import exit_by_signal, fork_supervisor, report_completion
from mrtools.errors import JobError, UsageError, describe_error
from mrtools.storage import cleanup, pipes
lazy from mrtools.operators.python_udf.user_state import finalize_user_code
lazy from mrtools.runtime.monitor.redaction import Redactor

_STAGE_OPTIONS_HINT = " A stage's options go inside its quotes, as in -m 'mr-map --lower'."
# A batch of Python records is tens of thousands of tuples, none of them in a reference cycle.
_GC_THRESHOLD = 200_000


def main(name: str) -> NoReturn:
    gc.disable()  # Imports create many objects and no garbage.
    _install_signal_handlers()
    _reserve_standard_descriptors()
    # Arrow reads this when it loads. Its own allocator retains tens of megabytes, even if Python sets another pool.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    exit_status = 0
    try:
        pipes.reserve_stdout()
        # A fork before the imports has few pages to copy on write.
        if name == "run" or pipes.is_pipe_or_socket(1):
            fork_supervisor(f"mr-{name}")
        _run_command(name)
    except BrokenPipeError:
        _terminate_process(signal.SIGPIPE)
    except Exception as error:
        exit_status = error.exit_status if isinstance(error, JobError) else 1
        hint = f"\nTry 'mr-{name} --help'." if isinstance(error, UsageError) else ""
        pipes.print_diagnostic(f"mr-{name}", Redactor(sys.argv[1:]).redact_message(describe_error(error)) + hint)
        cleanup.run_pending_actions()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError, ValueError):
            stream.flush()
    report_completion()
    os._exit(exit_status)  # Interpreter shutdown is slow, and a reader thread may still be blocked on a pipe.


def _install_signal_handlers() -> None:
    cleanup.all_threads_share_job = True
    for number in cleanup.TERMINATION_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda number, _: _terminate_process(number))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, every subprocess appears to exit with status 0.


def _reserve_standard_descriptors() -> None:
    """Keep other files from getting the number of a closed descriptor. Using stdin or stdout still fails."""
    for fd, stream, mode in ((0, sys.stdin, os.O_WRONLY), (1, sys.stdout, os.O_RDONLY), (2, sys.stderr, os.O_WRONLY)):
        if stream is None:
            os.dup2(os.open(os.devnull, mode), fd)
            os.set_inheritable(fd, True)
    sys.stderr = sys.stderr or open(2, "w", closefd=False)  # noqa: SIM115


def _run_command(name: str) -> None:
    module = import_module(f"mrtools.cli.{name}")
    try:
        config = module.command.main(prog_name=f"mr-{name}", standalone_mode=False)
    except click.ClickException as error:
        hint = _STAGE_OPTIONS_HINT if name == "run" and isinstance(error, click.NoSuchOption) else ""
        raise UsageError(error.format_message() + hint) from None
    except SystemExit as error:  # Click exits after shell completion, even with standalone_mode=False.
        if error.code == 0 and f"_MR_{name.upper()}_COMPLETE" in os.environ:
            return
        raise
    if isinstance(config, int):  # The exit status of --help or --version.
        return
    if _has_python_option(config):  # User code can end this process, and with any status.
        fork_supervisor(f"mr-{name}")
    if not _may_need_numpy(name, config):
        # pyarrow imports NumPy if it can, which doubles its import time and starts BLAS threads.
        sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    gc.enable()
    with finalize_user_code():
        module.run_command(config)


def _may_need_numpy(name: str, config: Any) -> bool:
    """Whether user code, Spark or an fsspec plugin may run in this process, or a cache key has NumPy's version."""
    if any("://" in argument for argument in sys.argv):
        return True
    if name != "run":
        return _has_python_option(config)
    stages = config.mapper, config.combiner, config.reducer, config.job_path
    return any([*stages, config.spark_master, config.cache_directory])


def _has_python_option(config: Any) -> bool:
    """Whether a filter was given -e or -f."""
    return hasattr(config, "job") and bool(config.expression or config.job.job_path)


def _terminate_process(signal_number: int) -> NoReturn:
    for number in cleanup.TERMINATION_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    cleanup.run_pending_actions()
    exit_by_signal(signal_number)
