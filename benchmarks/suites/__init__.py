"""The benchmark suites, one per module."""

from importlib import import_module

DEFAULT_SUITE_NAMES = ["core", "tables", "analysis", "library"]
_OTHER_MODULES = ["unix_tools", "jobs", "shapes", "features", "interfaces", "scaling", "startup", "memory"]
_CLUSTER_MODULES = ["streaming", "spark"]

SUITES = [import_module(f".{name}", __name__).SUITE for name in DEFAULT_SUITE_NAMES + _OTHER_MODULES + _CLUSTER_MODULES]
