"""Compiles the kernels: `python -m buildsupport.compiler [--checked] [--sanitize] [DIRECTORY]`.

Extension modules are cached under a digest of their source and flags, so only a changed kernel is compiled again.
"""

import argparse
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from buildsupport.linker import PACKAGE, has_entry_points, link_module

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
KERNEL_DIRECTORY = PROJECT_DIRECTORY / "mrtools" / "kernels"
EXTENSION_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
RUNTIME_MODULE = "_cython_runtime"  # Cython's memoryview support, compiled once for all kernels.
# No -march: a wheel must run on any x86-64 or ARM64. No contraction: doubles must round as they do uncompiled.
_C_FLAGS = ["-shared", "-fPIC", "-O3", "-fno-strict-aliasing", "-ffp-contract=off", "-DNDEBUG", "-w"]
# Loops of eight or more steps must reach the vectorizer whole: unrolled first, a word's bytes are moved one by one.
_C_FLAGS += ["--param=max-completely-peel-times=7"]
_DIRECTIVES = "wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False,binding=False"


class BuildError(Exception):
    pass


def find_compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    if not shutil.which(command[0]):
        raise BuildError(
            f'building mrtools needs a C compiler, and "{command[0]}" is not in PATH; '
            "install gcc (Debian, Ubuntu: apt install gcc libc6-dev; Fedora: dnf install gcc), or set CC"
        )
    include_directory = Path(sysconfig.get_path("include"))
    if not (include_directory / "Python.h").exists():
        raise BuildError(
            f"building mrtools needs Python.h, which is not in {include_directory}; install Python's headers "
            "(Debian, Ubuntu: apt install python3-dev; Fedora: dnf install python3-devel)"
        )
    return [*command, f"-I{include_directory}"]


def build_kernels(output_directory: Path, has_bounds_checks: bool = False, sanitizes: bool = False) -> list[Path]:
    """Write every extension module to `output_directory`, and return their paths."""
    c_command = [*find_compiler(), *_C_FLAGS, *(["-fsanitize=address", "-g"] if sanitizes else [])]
    c_command += ["-O1"] * has_bounds_checks  # Compiles several times as fast.
    checks = "boundscheck=True,show_performance_hints=False" if has_bounds_checks else "boundscheck=False"
    cython_command = [sys.executable, "-m", "cython", "-3", "-X", f"{_DIRECTIVES},{checks}"]
    cache_directory = Path(os.environ.get("MRTOOLS_BUILD_CACHE") or PROJECT_DIRECTORY / "build" / "kernels")
    cache_directory.mkdir(parents=True, exist_ok=True)

    def build_module(name: str) -> Path:
        source = "" if name == RUNTIME_MODULE else link_module(KERNEL_DIRECTORY / f"{name}.py", has_bounds_checks)
        recipe = repr([source, c_command, cython_command[1:], version("cython"), EXTENSION_SUFFIX])
        cached = cache_directory / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.so"
        if not cached.exists():
            _compile_module(name, source, cython_command, c_command, cached)
        target = output_directory / f"{name}{EXTENSION_SUFFIX}"
        if not target.exists() or target.read_bytes() != cached.read_bytes():
            target.unlink(missing_ok=True)  # A running process may have the old file mapped.
            shutil.copy(cached, target)
        return target

    names = [RUNTIME_MODULE, *(path.stem for path in sorted(KERNEL_DIRECTORY.glob("*.py")) if has_entry_points(path))]
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        try:
            return list(executor.map(build_module, names))
        except BuildError:
            executor.shutdown(cancel_futures=True)
            # Without this module the package does not import, so the failed kernel cannot run uncompiled.
            (output_directory / f"{RUNTIME_MODULE}{EXTENSION_SUFFIX}").unlink(missing_ok=True)
            raise


def _compile_module(name: str, source: str, cython_command: list[str], c_command: list[str], target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        if source:
            Path(directory, f"{name}.py").write_text(source)
            options = [f"--shared={PACKAGE}.{RUNTIME_MODULE}", f"--module-name={PACKAGE}.{name}", f"{name}.py"]
        else:
            options = [f"--generate-shared={name}.c"]
        for command in ([*cython_command, *options], [*c_command, f"{name}.c", "-o", "module.so"]):
            if subprocess.run(command, cwd=directory, check=False).returncode:
                raise BuildError(f"compiling the kernel module {name} failed: {shlex.join(command)}")
        os.replace(Path(directory, "module.so"), target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=KERNEL_DIRECTORY)
    parser.add_argument("--checked", action="store_true", help="check the bounds of every buffer access")
    parser.add_argument("--sanitize", action="store_true", help="build for AddressSanitizer")
    options = parser.parse_args()
    try:
        build_kernels(options.directory, options.checked, options.sanitize)
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
