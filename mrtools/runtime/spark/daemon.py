"""The process from which an executor forks its Python workers: PySpark's daemon, with all imports done in advance."""

import gc
import os
import sys
import zipfile
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder

from mrtools.runtime.spark.build_id import get_build_id


def _is_spark_archive(path: str) -> bool:
    return path.endswith(".jar") or (path.endswith(".zip") and os.path.basename(path).startswith(("pyspark", "py4j")))


def _select_installed_pyspark() -> None:
    """Spark's zipped copy has no bytecode, and compiling it takes seconds. The same version may be installed."""
    other_paths = [path for path in sys.path if not _is_spark_archive(path)]
    zip_path = next((path for path in sys.path if path.endswith("pyspark.zip")), None)
    installed = PathFinder.find_spec("pyspark", other_paths)
    if zip_path and installed and installed.origin:
        version_path = os.path.join(os.path.dirname(installed.origin), "version.py")
        with suppress(OSError, KeyError), zipfile.ZipFile(zip_path) as archive, open(version_path, "rb") as file:
            if archive.read("pyspark/version.py") == file.read():
                sys.path[:] = other_paths


def _remove_spark_variables() -> None:
    """The user's programs must not inherit these: with PYTHONUNBUFFERED, they would be several times slower."""
    os.environ.pop("PYTHONUNBUFFERED", None)
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    if user_paths := [path for path in paths if path and not _is_spark_archive(path)]:
        os.environ["PYTHONPATH"] = os.pathsep.join(user_paths)


def main() -> None:
    _select_installed_pyspark()
    _remove_spark_variables()
    for module in ("pyspark.worker", "mrtools.runtime.spark.executor"):
        import_module(module)
    get_build_id()  # Cached for the workers.
    gc.freeze()  # PySpark runs a collection after each task.
    import_module("pyspark.daemon").manager()


if __name__ == "__main__":
    main()
