"""One single-threaded stream of work for each core, where urgent work goes first."""

import itertools
import queue
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import joblib

from whichnext.shared import foreground, metrics

_WAITING = metrics.gauge("extraction_queue_depth", "Images and texts waiting for an encoder stream.")

_YIELD_SECONDS = 0.3  # before each background image, so that constant labelling slows an import but never stops it

A = TypeVar("A")
B = TypeVar("B")


class Streams:
    def __init__(self, cores: int | None = None) -> None:
        self._pool = ThreadPoolExecutor(cores or joblib.cpu_count(), "encoder")
        self._queue: queue.PriorityQueue[tuple[bool, int, Callable[[], Any], Future[Any]]] = queue.PriorityQueue()
        self._tickets = itertools.count()

    def map(self, work: Callable[[A], B], items: Sequence[A], *, urgent: bool = True) -> list[B]:
        futures: list[Future[B]] = [Future() for _ in items]
        for item, future in zip(items, futures, strict=True):
            self._queue.put((not urgent, next(self._tickets), partial(work, item), future))
            _WAITING.inc()
            self._pool.submit(self._run_most_urgent)
        return [future.result() for future in futures]

    def _run_most_urgent(self) -> None:
        deadline = time.monotonic() + _YIELD_SECONDS
        while foreground.is_active() and self._queue.queue[0][0] and time.monotonic() < deadline:
            time.sleep(0.005)
        *_, work, future = self._queue.get()
        _WAITING.dec()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
