"""The packages form layers, and no module is part of an import cycle. Lazy and local imports count."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASE_MODULES = ["errors", "context", "heartbeat", "config", "fields", "pipeline"]
PACKAGES = "kernels storage columns shuffle aggregates formats operators planner runtime compat api rdd cli"
LAYERS = dict.fromkeys(["", *BASE_MODULES], 0) | {name: layer for layer, name in enumerate(PACKAGES.split(), 1)}
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("mrtools/**/*.py"))
}


def find_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}:{node.lineno}: expected an absolute import"
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in submodules)


IMPORTS = {module: set(find_imports(path)) for module, path in PATHS.items()}
IMPORTS["mrtools"].remove("mrtools.api.library_job")  # The public name `run_job`, which no module of ours uses.


def get_layer(module):
    return LAYERS[f"{module}.".split(".")[1]]


def list_edges():
    return [(module, name) for module, names in IMPORTS.items() for name in sorted(names)]


def test_every_imported_module_exists():
    assert [(module, name) for module, name in list_edges() if name.startswith("mrtools.") and name not in PATHS] == []


def test_modules_import_only_lower_layers():
    edges = [(module, name) for module, name in list_edges() if name in PATHS]
    assert edges
    assert [(module, name) for module, name in edges if get_layer(name) > get_layer(module)] == []


def test_import_graph_has_no_cycle():
    sorter = TopologicalSorter({module: names & PATHS.keys() - {module} for module, names in IMPORTS.items()})
    assert set(sorter.static_order()) == set(PATHS)  # On a cycle, the CycleError lists its modules.


def test_only_cli_imports_click():
    importers = {module.split(".")[1] for module, name in list_edges() if name.partition(".")[0] == "click"}
    assert importers == {"cli"}
