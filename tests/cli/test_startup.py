"""A small job does not import the modules that only other jobs use."""

import pytest

UNUSED_MODULES = {"dataclasses", "json", "multiprocessing", "pathlib", "pyarrow", "shutil", "subprocess", "tempfile"}


@pytest.mark.parametrize(
    "command",
    [
        "mr-map",
        "mr-shuffle",
        "mr-reduce",
        "mr-run -m mr-map -r mr-reduce",
        "mr-run -k product -a sum:amount --where 'amount>2' sales.csv",
    ],
)
def test_small_job_skips_slow_imports(bash, tmp_path, command):
    (tmp_path / "sales.csv").write_text("product,amount\na,3\n")
    assert bash(f"PYTHONPROFILEIMPORTTIME=1 {command} 2>imports", "a\t1\n").ok()
    modules = {line.rpartition("|")[2].strip() for line in (tmp_path / "imports").read_text().splitlines()}
    assert "click" in modules
    assert modules & UNUSED_MODULES == set()
