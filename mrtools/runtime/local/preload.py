"""Imports, before workers are forked, the modules that each task would otherwise import lazily."""

import sys
from collections.abc import Iterable
from importlib import import_module
lazy import sysconfig

from mrtools.runtime.task import StepContext

# Imported by an earlier worker. Which kernels an operator needs depends on its input, so they cannot all be predicted.
_pending_modules: list[str] = []


def import_task_libraries(step: StepContext) -> None:
    """Import the modules outside mrtools that the step's tasks need."""
    stage = step.stage
    is_needed_by_module = {
        "xxhash": stage.exchange,
        "compression.zstd": stage.exchange and step.compresses_runs,
        "subprocess": stage.runs_program(),
        "tempfile": stage.runs_program(),
    }
    for module, is_needed in is_needed_by_module.items():
        if is_needed:
            import_module(module)
    if stage.runs_program():
        sysconfig.get_config_vars()  # Imports a module whose name depends on the platform.


def list_package_modules() -> list[str]:
    """The modules of mrtools that this process has imported."""
    return [name for name in list(sys.modules) if name.startswith("mrtools.")]


def add_pending_modules(names: Iterable[str]) -> None:
    _pending_modules.extend(name for name in names if name not in sys.modules)


def import_pending_modules() -> None:
    """Call before forking a worker. Deferred until then, since most small jobs fork no further worker."""
    for name in _pending_modules.copy():
        import_module(name)
    _pending_modules.clear()
