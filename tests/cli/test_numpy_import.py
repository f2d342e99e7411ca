"""pyarrow imports NumPy only in a process that may run user code."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.mark.parametrize(
    ("options", "expected", "imports_numpy"),
    [
        (["-k", "n", "-a", "count", "--to", "tsv", "--no-header"], "7\t1\n", False),
        (["--map-only", "-m", """mr-map -e '__import__("numpy").abs(-3)'"""], "3\t1\n", True),
    ],
)
def test_numpy_is_imported_only_for_user_code(tmp_path, options, expected, imports_numpy):
    pq.write_table(pa.table({"n": [7]}), path := tmp_path / "input.parquet")
    command = [sys.executable, "-X", "importtime", "-c", "from mrtools.cli import mr_run; mr_run()", *options, path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, "numpy._core" in result.stderr) == (expected, imports_numpy)
