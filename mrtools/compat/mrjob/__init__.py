"""Runs jobs that were written for mrjob."""

import sys
from importlib import import_module


def _import_mrjob() -> None:
    """Defer mrjob's imports of distutils: they load setuptools, which a job does not use, in every task."""
    mode, previous_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda _importer, name, _names: name.startswith("distutils."))
    sys.set_lazy_imports("all")
    try:
        import_module("mrjob.job")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(previous_filter)


_import_mrjob()
