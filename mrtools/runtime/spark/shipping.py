"""Ships a step to the executors: its physical plan, and a tar bundle of the user's files.

The bundle stores each file under its absolute path, so relative paths resolve on an executor as they do on the driver.
"""

import linecache
import os
import pickle
import sys
import tarfile
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import chdir, suppress
from functools import partial
from typing import Any, NamedTuple

lazy import cloudpickle

from mrtools.errors import JobError, describe_error, translate_os_errors
from mrtools.operators import shell
from mrtools.operators.python_udf.loading import JOB_MODULE
from mrtools.operators.python_udf.user_state import get_random_state, set_random_state
from mrtools.runtime.side_files import find_named_files
from mrtools.runtime.spark.build_id import BuildId, check_executor_build, get_build_id
from mrtools.runtime.task import StepContext
from mrtools.storage import cleanup
lazy from mrtools.formats.function_pickler import serialize_by_value

# Files in these directories are not shipped: an executor has its own.
_SYSTEM_PREFIXES = ("/bin/", "/dev/", "/lib/", "/proc/", "/sbin/", "/usr/", f"{sys.prefix}/", f"{sys.base_prefix}/")
# These variables change the output of programs such as sort, tr and date.
_LOCALE_PREFIXES = ("LANG", "LC_", "TZ")


class ShippedStep(NamedTuple):
    build_id: BuildId
    pickled_step: bytes
    """Pickled separately, since unpickling it may import from the bundle."""
    bundle_name: str | None
    """The name under which Spark distributes the bundle."""
    launch_directory: str
    import_directories: Sequence[str]
    python_path: str
    """The driver's interpreter."""
    locale_variables: Mapping[str, str]
    source_lines: Mapping[str, list[str]]
    """The user's code by file name, for tracebacks."""
    random_state: Any

    def install_step(self, spark_files_directory: str, scratch_directory: str) -> StepContext:
        """Prepare this process to run the step's tasks."""
        check_executor_build(self.build_id, get_build_id())
        root = f"{scratch_directory}/{self.bundle_name or 'mrtools-bare'}.d"
        if self.bundle_name and not os.path.isdir(root):
            _extract_bundle(f"{spark_files_directory}/{self.bundle_name}", root)
        working_directory = root + self.launch_directory
        os.makedirs(working_directory, exist_ok=True)
        sys.path[:0] = [root + directory for directory in self.import_directories if root + directory not in sys.path]
        linecache.cache.update({name: (0, None, lines, name) for name, lines in self.source_lines.items()})
        for name in _get_locale_variables():
            del os.environ[name]
        os.environ.update(self.locale_variables)
        with chdir(working_directory):
            step: StepContext = pickle.loads(self.pickled_step)
        set_random_state(self.random_state)
        stage = step.stage.replace_program_commands(partial(self._rewrite_paths, root))
        return step._replace(stage=stage, working_directory=working_directory)

    def _rewrite_paths(self, root: str, command: str) -> str:
        """Replace each absolute path that does not exist on this machine by that of its copy under `root`."""
        replacements = {} if os.path.exists(self.python_path) else {self.python_path: sys.executable}
        for word in shell.split_words(command):
            option, equals, path = ("", "", word) if word.startswith("/") else word.partition("=")
            if path.startswith("/") and not os.path.exists(path) and os.path.isfile(root + path):
                replacements[word] = option + equals + root + path
        return shell.replace_words(command, replacements)


class StepPackager:
    def __init__(
        self,
        side_files: Mapping[str, str],
        import_directories: Sequence[str],
        scratch_directory: str,
        distribute_file: Callable[[str], None],
    ) -> None:
        self._side_files, self._import_directories = side_files, import_directories
        self._scratch_directory, self._distribute_file = scratch_directory, distribute_file
        self._bundle_names: dict[Hashable, str] = {}
        """By the versions of the bundle's files, since a job may rewrite a file between steps."""

    def pack_step(self, step: StepContext) -> ShippedStep:
        files = self._find_files(step)
        versions = frozenset((name, *_list_file_versions(source)) for name, source in files.items())
        if files and versions not in self._bundle_names:
            self._bundle_names[versions] = f"mrtools-{os.urandom(8).hex()}.tar"
            self._write_bundle(f"{self._scratch_directory}/{self._bundle_names[versions]}", files)
        return ShippedStep(
            get_build_id(),
            _serialize_step(step),
            self._bundle_names.get(versions),
            step.launch_directory,
            self._import_directories,
            sys.executable,
            _get_locale_variables(),
            {name: entry[2] for name, entry in linecache.cache.items() if len(entry) == 4 and _is_user_file(name)},
            get_random_state(),
        )

    def _find_files(self, step: StepContext) -> dict[str, str]:
        """The source path of each file to ship, by the absolute path at which tasks expect it."""
        resolve_path = partial(os.path.join, step.launch_directory)
        with chdir(step.working_directory or "."):
            named_paths = [os.path.normpath(resolve_path(name)) for name in find_named_files(step.stage)]
        side_files = {resolve_path(name): path for name, path in self._side_files.items()}
        named_paths = [path for path in named_paths if path not in side_files and _is_user_file(path)]
        script_directories = (os.path.dirname(path) for path in named_paths if _is_python_script(path))
        directories = {*self._import_directories, *script_directories}
        modules = [module for directory in directories for module in _list_modules(directory)]
        loaded = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
        prefixes = tuple(f"{directory}/" for directory in self._import_directories)
        modules += [
            path for path in loaded if path.startswith(prefixes) and _is_user_file(path) and os.path.isfile(path)
        ]
        return {path: path for path in (*named_paths, *modules)} | side_files

    def _write_bundle(self, path: str, files: Mapping[str, str]) -> None:
        with tarfile.open(path, "w", dereference=True) as archive:
            for name, source in sorted(files.items()):
                with translate_os_errors(source):
                    archive.add(source, name)
        self._distribute_file(path)


def _get_locale_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_LOCALE_PREFIXES)}


def _extract_bundle(bundle_path: str, root: str) -> None:
    """Several workers may do this concurrently; only the first rename succeeds."""
    staging_path = tempfile.mkdtemp(dir=os.path.dirname(root))
    with tarfile.open(bundle_path) as archive:
        archive.extractall(staging_path)
    with suppress(OSError):
        os.rename(staging_path, root)
    cleanup.remove_path(staging_path)


def _list_file_versions(path: str) -> Iterator[tuple[str, int, int]]:
    """The path, size and ctime of `path` and of each file under it."""
    nested_paths = (f"{directory}/{name}" for directory, _, names in os.walk(path, followlinks=True) for name in names)
    for file_path in (path, *nested_paths):
        with translate_os_errors(file_path):
            status = os.stat(file_path)
        yield file_path, status.st_size, status.st_ctime_ns


def _serialize_step(step: StepContext) -> bytes:
    if job := sys.modules.get(JOB_MODULE):
        cloudpickle.register_pickle_by_value(job)
    try:
        return serialize_by_value(step)
    except (pickle.PicklingError, TypeError) as error:
        remedy = "create such an object inside the function that uses it, or in a module beside the job"
        raise JobError(f"the job cannot be sent to the executors: {describe_error(error)}; {remedy}") from None


def _is_user_file(path: str) -> bool:
    return not path.startswith(_SYSTEM_PREFIXES) or path.startswith("/usr/src/")


def _is_python_script(path: str) -> bool:
    with translate_os_errors(path), open(path, "rb") as file:
        first_line = file.readline(256)
    return path.endswith(".py") or (first_line.startswith(b"#!") and b"python" in first_line)


def _list_modules(directory: str) -> Iterator[str]:
    """The Python files in `directory` and in its packages."""
    with suppress(OSError):
        for entry in os.scandir(directory):
            if entry.name.endswith(".py") and entry.is_file() and os.access(entry.path, os.R_OK):
                yield entry.path
            elif entry.name.isidentifier() and os.path.isfile(f"{entry.path}/__init__.py"):
                yield from _list_modules(entry.path)
