"""Turns a kernel module into one self-contained source for Cython.

Without `cimport`, Cython can neither inline a function of another module nor read a module constant without the GIL.
So the `@cfunc` functions of imported kernel modules are copied in, and `Final` integers become literals.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

PACKAGE = "mrtools.kernels"
_MAX_C_INT = 2**31 - 1


def has_entry_points(path: Path) -> bool:
    """Whether Python code calls into this module, as opposed to other kernels alone."""
    return not path.name.startswith("_") and any(map(_is_entry_point, ast.parse(path.read_text()).body))


def link_module(path: Path, has_bounds_checks: bool) -> str:
    statements = list(_collect_statements(path, visited=set(), is_root=True))
    constants: dict[str, int] = {}
    transformer = _ConstantFolder(constants)
    for statement in statements:
        match statement:
            case ast.AnnAssign(ast.Name(name), ast.Name("Final"), value) if value:
                constants[name] = eval(ast.unparse(value), dict(constants))
            case ast.FunctionDef() | ast.ClassDef():
                transformer.visit(statement)
        if _has_decorator(statement, "nogil") and not has_bounds_checks:
            # Only a bounds check can raise in such a function, and testing for an exception would take the GIL.
            assert isinstance(statement, ast.FunctionDef)
            statement.decorator_list.append(ast.parse("cython.exceptval(check=False)", mode="eval").body)
    return "import cython\n" + "\n".join(map(ast.unparse, statements)) + "\n"


def _collect_statements(path: Path, visited: set[Path], is_root: bool) -> Iterator[ast.stmt]:
    visited.add(path)
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(f"{PACKAGE}."):
            imported = path.with_stem(str(statement.module).removeprefix(f"{PACKAGE}."))
            if imported not in visited:
                yield from _collect_statements(imported, visited, is_root=False)
        elif not isinstance(statement, ast.Expr) and (is_root or not _is_entry_point(statement)):
            yield statement


def _is_entry_point(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef | ast.ClassDef) and not _has_decorator(statement, "cfunc")


def _has_decorator(statement: ast.stmt, name: str) -> bool:
    return name in map(ast.unparse, getattr(statement, "decorator_list", ()))


class _ConstantFolder(ast.NodeTransformer):
    def __init__(self, constants: dict[str, int]) -> None:
        self._constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._constants.get(node.id)
        if not isinstance(value, int):
            return node
        if abs(value) <= _MAX_C_INT:
            return ast.Constant(value)
        # Cython would make a Python object of a larger literal. Bit masks are unsigned; all else is signed.
        c_type = "ulonglong" if node.id.endswith(("_MASK", "_MULTIPLIER")) else "longlong"
        return ast.parse(f"cython.cast(cython.{c_type}, {value})", mode="eval").body
