"""The threads of a pipeline."""

from threading import Barrier, Thread

import pytest

from mrtools import pipeline
from mrtools.pipeline import Pipeline


@pytest.mark.parametrize(("item_count", "expected_count"), [(0, 1), (1, 2), (100, 8)])
def test_threads_start_on_demand(monkeypatch, item_count, expected_count):
    threads = []

    def make_thread(**options):
        threads.append(thread := Thread(**options))
        return thread

    monkeypatch.setattr(pipeline, "Thread", make_thread)
    assert list(Pipeline.of(range(item_count)).map(str).run(8)) == list(map(str, range(item_count)))
    assert len(threads) == expected_count


def test_all_workers_run_concurrently():
    barrier = Barrier(8, timeout=30)
    assert sorted(Pipeline.of(range(8)).map(lambda _: barrier.wait()).run(8)) == list(range(8))
