"""Runs every kernel test twice: on the extension modules, and on their sources under plain CPython."""

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path

import pytest

import mrtools.kernels

SOURCE_DIRECTORY = Path(mrtools.kernels.__file__).parent
PREFIX = "mrtools.kernels."


class SourceFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name.startswith(PREFIX):
            return importlib.util.spec_from_file_location(name, SOURCE_DIRECTORY / f"{name.removeprefix(PREFIX)}.py")
        return None


@cache
def load_sources():
    """Every kernel module by name, uncompiled. They import each other's sources, and stay out of `sys.modules`."""
    names = [PREFIX + path.stem for path in SOURCE_DIRECTORY.glob("[a-z]*.py")]
    compiled = {name: importlib.import_module(name) for name in names}
    sys.meta_path.insert(0, SourceFinder)
    try:
        for name in names:
            del sys.modules[name]
        return {name: importlib.import_module(name) for name in names}
    finally:
        sys.meta_path.remove(SourceFinder)
        sys.modules.update(compiled)
        vars(mrtools.kernels).update({name.removeprefix(PREFIX): module for name, module in compiled.items()})


@pytest.fixture(params=["compiled", "uncompiled"], autouse=True)
def kernels(request, monkeypatch):
    """A function that gives a kernel module by name.

    Uncompiled, it also redirects the package's imported modules to the sources, so that a test may call a kernel
    through the class that allocates its buffers.
    """
    if request.param == "compiled":
        return lambda name: importlib.import_module(PREFIX + name)
    sources = load_sources()
    replacements = {}
    for name, source in sources.items():
        compiled = sys.modules[name]
        if compiled.__file__ != source.__file__:
            entry_points = {key: value for key, value in vars(compiled).items() if callable(value)}
            replacements |= {
                id(value): getattr(source, key)
                for key, value in entry_points.items()
                if key[0] != "_" and key in vars(source)
            }
            replacements[id(compiled)] = source
    for name, module in list(sys.modules.items()):
        if name.startswith("mrtools.") and not name.startswith("mrtools.kernels"):
            for key in list(vars(module)):
                value = vars(module)[key]
                if type(value).__name__ == "lazy_import" and "mrtools.kernels" in repr(value):
                    value = getattr(module, key)
                if replacements.get(id(value), value) is not value:
                    monkeypatch.setattr(module, key, replacements[id(value)])
    return lambda name: sources[PREFIX + name]
