import linecache
import sys

import pytest

from mrtools.errors import UsageError
from mrtools.operators.python_udf import loading

FUNCTION = "def {}(key, values):\n    yield key, 1\n"


@pytest.fixture
def list_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_prepare_process", lambda: None)
    monkeypatch.setattr(loading, "loaded_sources", [])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setitem(sys.modules, loading.JOB_MODULE, None)

    def load_steps(source):
        (tmp_path / "job.py").write_text(source)
        linecache.checkcache(str(tmp_path / "job.py"))
        return loading.get_listed_steps(loading.load_job(str(tmp_path / "job.py")))

    return load_steps


@pytest.mark.parametrize("steps", ["steps = [Step(mapper=str.split)]", "def steps():\n    yield Step(reducer='sum')"])
@pytest.mark.parametrize(
    "part", [*map(FUNCTION.format, ["mapper", "combiner", "reducer", "reduce"]), "reducer = 'sum'\n"]
)
def test_top_level_part_that_no_step_uses_is_refused(list_steps, part, steps):
    with pytest.raises(UsageError, match="would never run; write Step"):
        list_steps(part + steps)


def test_top_level_part_may_be_a_step_or_a_helper(list_steps):
    reducer = FUNCTION.format("reducer")
    assert len(list_steps(reducer + "steps = [Step(reducer=globals()['reducer'])]")) == 1
    assert len(list_steps(reducer + "steps = [Step(reducer=lambda key, values: reducer(key, values))]")) == 1
    assert list_steps(reducer + "from functools import reduce\ndef steps():\n    yield Step(reducer=reducer)") is None
