"""Determines which of a file's MRJob subclasses is the job, both in the driver and in its tasks."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mrjob.job import MRJob

from mrtools.errors import UsageError


@contextmanager
def suppress_job_runs() -> Iterator[None]:
    """Make `MRJob.run` a no-op, to load a file that calls it without an `if __name__ == "__main__"` guard."""
    original_run, MRJob.run = vars(MRJob)["run"], classmethod(lambda _: None)
    try:
        yield
    finally:
        MRJob.run = original_run


def find_job_class(module: ModuleType, source: bytes) -> tuple[Any, bool]:
    """The class that the file runs, else the one that it defines, else None; and whether the file runs it."""
    classes = {name: item for name, item in vars(module).items() if isinstance(item, type) and issubclass(item, MRJob)}
    tree = ast.parse(source)
    called = {classes[name] for name in classes.keys() & _find_run_receivers(tree)}
    referenced = {classes[name] for name in classes.keys() & _find_main_block_names(tree)}
    defined = {job for job in classes.values() if job.__module__ == module.__name__}
    candidates = called or referenced or {job for job in defined if not defined.intersection(job.__subclasses__())}
    if len(candidates) > 1:
        names = sorted(job.__name__ for job in candidates)
        raise UsageError(
            f"{module.__file__}: the job could be {' or '.join(names)}; "
            f"let the file run just one, as in: if __name__ == '__main__': {names[0]}.run()"
        )
    return next(iter(candidates), None), bool(called)


def _find_run_receivers(tree: ast.Module) -> Iterator[str]:
    """Each NAME in a call `NAME.run()`."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name(name), "run"), []):
                yield name


def _find_main_block_names(tree: ast.Module) -> Iterator[str]:
    for statement in tree.body:
        if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
            yield from (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
