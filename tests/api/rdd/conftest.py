import pytest

from mrtools.rdd import SparkContext


@pytest.fixture
def scratch_directory(tmp_path):
    (path := tmp_path / "scratch").mkdir()
    return path


@pytest.fixture
def sc(scratch_directory):
    with SparkContext("local[2]", temp_directory=scratch_directory) as context:
        yield context
    assert list(scratch_directory.iterdir()) == []
