"""Hatchling's build hook: compiles the kernels into the wheel, or beside their sources in an editable install."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelBuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from buildsupport.compiler import KERNEL_DIRECTORY, BuildError, build_kernels

        self._staging = tempfile.TemporaryDirectory()
        is_editable = version == "editable"
        try:
            modules = build_kernels(KERNEL_DIRECTORY if is_editable else Path(self._staging.name))
        except BuildError as error:
            sys.exit(str(error))
        if not is_editable:
            build_data["force_include"].update({str(path): f"mrtools/kernels/{path.name}" for path in modules})
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()
