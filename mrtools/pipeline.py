"""Lazy, fused transformations of a stream, which run on threads. Kernels and system calls release the GIL."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any
lazy from queue import Empty, SimpleQueue
lazy from threading import Lock, Semaphore, Thread

# A signal that Linux delivers to a worker thread does not wake the main one, which alone runs Python's handlers.
_SIGNAL_CHECK_SECONDS = 0.2


class Pipeline[T]:
    """Source items, and a function that turns each into any number of results.

    `map` and `flat_map` only extend that function, so one thread takes an item through all of them while it is in
    the cache. Their functions must be thread-safe, and an item's results must fit in memory together. A step that
    keeps state across items iterates over `run` and starts a new pipeline.
    """

    def __init__(self, source: Iterable[Any], transform: Callable[[Any], Iterable[T]] | None, is_serial: bool) -> None:
        self._source, self._transform, self._is_serial = source, transform, is_serial

    @staticmethod
    def of[Item](source: Iterable[Item], is_serial: bool = False) -> Pipeline[Item]:
        """With `is_serial`, the source and all that is fused to it stay in the calling thread, as user code needs."""
        return Pipeline(source, None, is_serial)

    @staticmethod
    def defer[Item](make_pipeline: Callable[[], Pipeline[Item]]) -> Pipeline[Item]:
        """A pipeline that is made only when it is run, in the thread that runs it."""
        return _DeferredPipeline(make_pipeline)

    def map[Result](self, function: Callable[[T], Result]) -> Pipeline[Result]:
        return self.flat_map(lambda item: (function(item),))

    def flat_map[Result](self, function: Callable[[T], Iterable[Result]]) -> Pipeline[Result]:
        earlier = self._transform
        if earlier is None:
            return Pipeline(self._source, function, self._is_serial)
        return Pipeline(self._source, lambda item: chain.from_iterable(map(function, earlier(item))), self._is_serial)

    def limit_workers(self, workers: int) -> int:
        """How many threads may pull from this pipeline."""
        return 1 if self._is_serial else workers

    def run(self, workers: int) -> Iterator[T]:
        """The results, in order."""
        transform = self._transform
        if transform is None:
            return iter(self._source)
        if self.limit_workers(workers) == 1:
            return chain.from_iterable(map(transform, self._source))
        return chain.from_iterable(_map_on_threads(lambda item: list(transform(item)), self._source, workers, None))


class _DeferredPipeline[T](Pipeline[T]):
    def __init__(self, make_pipeline: Callable[[], Pipeline[T]]) -> None:
        self._make_pipeline = cache(make_pipeline)

    def flat_map[Result](self, function: Callable[[T], Iterable[Result]]) -> Pipeline[Result]:
        return _DeferredPipeline(lambda: self._make_pipeline().flat_map(function))

    def limit_workers(self, workers: int) -> int:
        return self._make_pipeline().limit_workers(workers)

    def run(self, workers: int) -> Iterator[T]:
        return self._make_pipeline().run(workers)


def add_ticks[T](items: Iterable[T], interval_seconds: float) -> Iterator[T | None]:
    """The items, and None every `interval_seconds`, whether or not items arrive."""
    return _map_on_threads(lambda item: item, items, 1, interval_seconds)


def _map_on_threads[T](
    function: Callable[[T], Any], items: Iterable[T], workers: int, tick_seconds: float | None
) -> Iterator[Any]:
    """Like `map`, with at most `workers` + 1 items in flight.

    The threads take turns to fetch items, so a finished result is delivered even while the input is idle. Each fetch
    starts another thread until there are `workers`, so a short input does not pay for threads that get no item.
    """
    source = iter(items)
    source_lock, free_slots = Lock(), Semaphore(workers + 1)
    finished: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()
    fetched_count, is_stopped = 0, False

    def run_worker() -> None:
        nonlocal fetched_count, is_stopped
        while free_slots.acquire():
            try:
                with source_lock:
                    if is_stopped:
                        return
                    index, is_stopped = fetched_count, True  # Stays stopped if the source raises.
                    item = next(source)
                    if fetched_count + 1 < workers:
                        Thread(target=run_worker, daemon=True).start()
                    fetched_count, is_stopped = fetched_count + 1, False
                finished.put((index, function(item), None))
                del item
            except BaseException as error:
                finished.put((index, None, error))
                return

    Thread(target=run_worker, daemon=True).start()
    out_of_order: dict[int, tuple[Any, BaseException | None]] = {}
    next_index, next_tick = 0, time.monotonic() + (tick_seconds or 0)
    try:
        while True:
            if tick_seconds and time.monotonic() >= next_tick:
                yield None
                next_tick = time.monotonic() + tick_seconds
            if next_index not in out_of_order:
                try:
                    timeout = max(0, next_tick - time.monotonic()) if tick_seconds else _SIGNAL_CHECK_SECONDS
                    index, result, error = finished.get(timeout=min(timeout, _SIGNAL_CHECK_SECONDS))
                    out_of_order[index] = result, error
                except Empty:
                    pass
                continue
            result, error = out_of_order.pop(next_index)
            if isinstance(error, StopIteration) and next_index == fetched_count:
                return
            if error:
                raise error
            yield result
            del result
            next_index += 1
            free_slots.release()
    finally:
        source = iter(())
        free_slots.release(workers)
