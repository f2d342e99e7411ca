"""Split sizes, the limit on unmerged runs, and the choice between threads and tasks."""

import gzip

import pytest

from mrtools.config import Resources
from mrtools.planner.split_planner import plan_splits
from mrtools.runtime.in_process import should_run_in_process
from mrtools.storage.inputs import find_inputs
from mrtools.storage.split import Split
from tests.in_process import plan_arguments

MIB = 1 << 20
STREAM = Split("-", "-")
PYTHON_REDUCER = "-r 'mr-reduce -e 1'"


def make_range(size):
    """A source that planning does not open."""
    return Split("in", "/dev/null", size, start=0)


@pytest.mark.parametrize(
    ("arguments", "source", "uses_cache", "expected"),
    [
        ("", make_range(10), False, MIB),
        ("", make_range(400 * MIB - 4096), False, 100 * MIB),
        ("", make_range(2048 * MIB - 4096), False, 256 * MIB),
        ("", make_range(400 * MIB), True, 32 * MIB),
        ("", STREAM, False, 32 * MIB),
        ("-m cat", make_range(400 * MIB), False, 8 * MIB),
        ("-m cat", make_range(4000 * MIB), False, 16 * MIB),
        (PYTHON_REDUCER, make_range(128 * MIB), False, 8 * MIB),
    ],
)
def test_default_split_size(arguments, source, uses_cache, expected):
    assert plan_splits(plan_arguments(arguments), [source], None, 4, uses_cache, "").split_bytes == expected


@pytest.mark.parametrize("arguments", ["-m cat", "-c cat", PYTHON_REDUCER])
def test_splits_of_user_code_do_not_depend_on_the_worker_count(arguments):
    stage, sources = plan_arguments(arguments), [make_range(300 * MIB)]
    assert len({plan_splits(stage, sources, None, count, False, "").split_bytes for count in (1, 2, 64)}) == 1


@pytest.mark.parametrize(("arguments", "expected"), [("", [3]), ("-m cat", [1, 1, 1]), (PYTHON_REDUCER, [3])])
def test_small_files_share_a_task_unless_a_program_reads_them(arguments, expected):
    split_plan = plan_splits(plan_arguments(arguments), [make_range(10)] * 3, None, 2, False, "")
    assert [len(task.splits) for task in split_plan.iterate_tasks()] == expected


def test_unmerged_runs_of_all_tasks_fit_in_one_merge():
    def get_limit(source, split_bytes, uses_cache=False):
        split_plan = plan_splits(plan_arguments(""), [source], split_bytes, 2, uses_cache, "")
        return split_plan.get_unmerged_run_limit(Resources(1, 1024 * MIB, ""), 2, uses_cache)

    assert [get_limit(make_range(count * MIB), MIB) for count in (1, 4, 1000)] == [768, 192, 0]
    assert get_limit(STREAM, MIB) == get_limit(make_range(MIB), MIB, uses_cache=True) == 0


@pytest.mark.parametrize(
    ("arguments", "source", "worker_count", "expected"),
    [
        ("-m mr-map -r mr-reduce", make_range(1000 * MIB), 4, True),
        ("-m mr-map -r mr-reduce", make_range(1000 * MIB), 16, False),
        ("-m mr-map -r mr-reduce", make_range(MIB), 16, True),
        ("-m mr-map -r mr-reduce", STREAM, 16, True),
        ("-k 2", make_range(1000 * MIB), 16, True),
        ("-k 2 --limit 3", make_range(1000 * MIB), 16, False),
        ("--map-only -m 'mr-map -k 2'", make_range(1000 * MIB), 16, True),
        ("--map-only -m 'mr-map --where 1=a'", make_range(1000 * MIB), 16, False),
        ("-m cat", make_range(1), 1, False),
        (PYTHON_REDUCER, make_range(1), 1, False),
        ("-r mr-reduce --rejects bad", make_range(1), 1, False),
        ("", Split("s3://bucket/in", "s3://bucket/in", 1), 1, False),
    ],
)
def test_choice_between_threads_and_tasks(arguments, source, worker_count, expected):
    assert should_run_in_process(plan_arguments(arguments), [source], worker_count) == expected


def test_several_compressed_inputs_go_to_tasks(tmp_path):
    (tmp_path / "plain").write_bytes(b"a\n" * MIB)
    (tmp_path / "compressed").write_bytes(gzip.compress(b"a\n"))
    plain, compressed = find_inputs([f"{tmp_path}/plain", f"{tmp_path}/compressed"])
    assert should_run_in_process(plan_arguments(""), [plain, compressed], 2)
    assert not should_run_in_process(plan_arguments(""), [plain, compressed, compressed], 2)
