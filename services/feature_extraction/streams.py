"""One single-threaded stream of work for each core, where urgent work goes first."""

import itertools
import queue
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import joblib

from whichnext.shared import foreground, metrics

_WAITING = metrics.gauge("extraction_queue_depth", "Images and texts waiting for an encoder stream.")

_YIELD_SECONDS = 0.3  # before each background image, so that constant labelling slows an import but never stops it
_POLL_SECONDS = 0.005

A = TypeVar("A")
B = TypeVar("B")


class _Task(NamedTuple):
    background: bool
    turn: int
    ticket: int
    work: Callable[[], Any]
    future: Future[Any]


class Streams:
    """Urgent calls take turns, item by item, so that one image does not wait for another caller's thousand."""

    def __init__(self, cores: int | None = None) -> None:
        self._pool = ThreadPoolExecutor(cores or joblib.cpu_count(), "encoder")
        self._queue: queue.PriorityQueue[_Task] = queue.PriorityQueue()
        self._tickets = itertools.count()
        self._turn = 0  # of the urgent item that started last

    def map(self, work: Callable[[A], B], items: Sequence[A], *, urgent: bool = True) -> list[B]:
        futures: list[Future[B]] = [Future() for _ in items]
        for turn, (item, future) in enumerate(zip(items, futures, strict=True), self._turn + 1):
            self._queue.put(_Task(not urgent, turn if urgent else 0, next(self._tickets), partial(work, item), future))
            _WAITING.inc()
            self._pool.submit(self._run_most_urgent)
        return [future.result() for future in futures]

    def _run_most_urgent(self) -> None:
        deadline = time.monotonic() + _YIELD_SECONDS
        while foreground.is_active() and self._next_is_background() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        task = self._queue.get()
        self._turn = max(self._turn, task.turn)
        _WAITING.dec()
        try:
            task.future.set_result(task.work())
        except Exception as error:
            task.future.set_exception(error)

    def _next_is_background(self) -> bool:
        with self._queue.mutex:
            return self._queue.queue[0].background
