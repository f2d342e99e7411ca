"""Loading the user's Python, and reporting its exceptions with the user's frames alone."""

import ast
import builtins
import dis
import linecache
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any, NamedTuple
lazy import traceback

from mrtools.context import Step, context
from mrtools.errors import JobError, UsageError, UserCodeError, translate_os_errors
from mrtools.operators.python_udf.user_state import track_user_code
from mrtools.storage import pipes
lazy from mrtools.operators.dependencies.access_log import start_recording

JOB_MODULE = "__job__"
ACCESS_LOG_VARIABLE = "MRTOOLS_ACCESS_LOG"
loaded_sources: list[bytes] = []
_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def is_user_frame(frame: traceback.FrameSummary) -> bool:
    """A compiled kernel's frame has a bare file name, and a qualified function name."""
    file = frame.filename
    standard = file.startswith((os.path.dirname(os.__file__) + os.sep, "<frozen")) and "-packages" not in file
    return not (standard or file.startswith(_PACKAGE_DIRECTORY) or frame.name.startswith("mrtools."))


def _make_user_error(error: BaseException, location: str) -> JobError:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if is_user_frame(frame)]
        link = link.__cause__ or link.__context__
    summary = next(line for line in report.format_exception_only() if not line.startswith(" ")).splitlines()[0]
    return UserCodeError(f"{location}: {summary}\n{''.join(report.format()).rstrip()}")


@contextmanager
def translate_user_errors(get_location: Callable[[], str]) -> Iterator[None]:
    """Even `sys.exit(0)` is a failure here: the output would be incomplete."""
    try:
        yield
    except JobError, GeneratorExit:
        raise
    except BaseException as error:
        raise _make_user_error(error, get_location()) from None


def report_accesses_to_parent() -> None:
    """In a subprocess of a task under --cache, record the files that user code reads."""
    if path := os.environ.get(ACCESS_LOG_VARIABLE):
        start_recording(path)


def _prepare_process() -> None:
    pipes.redirect_stdout_to_stderr()
    track_user_code()
    report_accesses_to_parent()
    sys.dont_write_bytecode = True  # Python trusts a .pyc by size and second, so it could run a helper's old code.


class Expression(NamedTuple):
    function: Callable[..., Any]
    parameters: list[str]
    row_names: list[str]
    """The constants in `row["name"]`."""


def compile_expression(text: str, available_names: Sequence[str], all_parameters: bool = False) -> Expression:
    """`-e` as a function of those `available_names` that it uses."""
    _prepare_process()
    text = text.strip()
    name = f"<-e {abs(hash(text)) % 10_000}>" if "<-e>" in linecache.cache else "<-e>"
    linecache.cache[name] = (len(text), None, [f"{line}\n" for line in text.splitlines()], name)
    try:
        tree = ast.parse(text, name, "eval")
    except (SyntaxError, ValueError) as error:
        try:
            tree = ast.parse(f"({text}\n)", name, "eval")  # A bare generator expression.
        except SyntaxError, ValueError:
            raise UsageError(f"-e: {error.args[0]} in: {text}; it takes one Python expression, and -f a file") from None
    nodes = list(ast.walk(tree))
    row_names = [
        node.slice.value
        for node in nodes
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "row"
        if isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
    ]
    with translate_user_errors(lambda: "-e"):
        with warnings.catch_warnings(action="ignore"):  # Compiling again will give them.
            used = set(_find_free_names(_compile_lambda(tree, [], name))) - set(dir(builtins))
        parameters = [name for name in available_names if all_parameters or name in used]
        namespace = {"context": context, "mrtools": sys.modules["mrtools"], **_import_named_modules(nodes, used)}
        return Expression(eval(_compile_lambda(tree, parameters, name), namespace), parameters, row_names)


def _compile_lambda(body: ast.Expression, parameters: list[str], name: str) -> CodeType:
    function = ast.parse(f"lambda {', '.join(parameters)}: 0", mode="eval")
    assert isinstance(function.body, ast.Lambda)
    function.body.body = body.body
    return compile(function, name, "eval")


def _find_free_names(code: CodeType) -> Iterator[str]:
    """Not those that the code binds itself: `for row in ...` must not ask for a header."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_free_names(constant)


def _import_named_modules(nodes: list[ast.AST], used: set[str]) -> dict[str, ModuleType]:
    modules = {}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute):
            path = ast.unparse(node)
            top = path.partition(".")[0]
            if top in sys.stdlib_module_names and top in used:
                modules[top] = import_module(top)
                with suppress(ImportError):
                    import_module(path)  # A submodule, as in urllib.parse.
    return modules


def load_job(path: str) -> ModuleType:
    """Run a job file. Modules beside it can be imported."""
    _prepare_process()
    with translate_os_errors(path), open(path, "rb") as file:
        source = file.read()
    loaded_sources.append(source)
    module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
    vars(module).update(__file__=os.path.abspath(path), Step=Step, context=context)
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    linecache.getlines(path)  # Now, since a task may run in another directory.
    with translate_user_errors(lambda: path):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def get_listed_steps(job: ModuleType) -> list[Step] | None:
    """A job's steps, or None if a generator decides on them as the job runs."""
    steps = getattr(job, "steps", None)
    if callable(steps):
        _verify_parts_are_used(job, [])
        return None
    if steps is None:
        parts = {name: getattr(job, name, None) for name in ("mapper", "combiner", "reducer")}
        if not any(parts.values()):
            raise UsageError(f"{job.__file__}: the job defines no mapper, reducer or steps")
        for misnomer, name in (("map", "mapper"), ("reduce", "reducer")):
            if not parts[name] and getattr(getattr(job, misnomer, None), "__module__", None) == JOB_MODULE:
                raise UsageError(f"{job.__file__}: the function {misnomer} would never run; name it {name}")
        return [Step(**parts)]
    if not (isinstance(steps, list | tuple) and steps and all(isinstance(step, Step) for step in steps)):
        raise UsageError(f"{job.__file__}: steps must be a list of Step(...), or a generator function that yields them")
    _verify_parts_are_used(job, steps)
    return list(steps)


def _verify_parts_are_used(job: ModuleType, steps: Sequence[Step]) -> None:
    """Beside `steps`, a top-level mapper, combiner or reducer runs only if a step has it or the job's code reads it."""
    used = [part for step in steps for part in (step.mapper, step.combiner, step.reducer)]
    for name in ("mapper", "combiner", "reducer", "map", "reduce"):
        part = getattr(job, name, None)
        is_part = isinstance(part, str) or getattr(part, "__module__", None) == JOB_MODULE
        if is_part and part not in used and not _is_name_read(job, name):
            role = {"map": "mapper", "reduce": "reducer"}.get(name, name)
            raise UsageError(
                f"{job.__file__}: the job has steps, so its top-level {name} would never run; "
                f"write Step({role}={name}), or remove it"
            )


def _is_name_read(job: ModuleType, name: str) -> bool:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(job.__file__ or ""))))
    return any(isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load) for node in nodes)
