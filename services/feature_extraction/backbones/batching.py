"""Gathering pictures from the threads that decode them into batches for a device."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from whichnext.shared.arrays import Array


class Batcher:
    """A pass takes whatever is waiting, so a lone picture goes at once, and batches grow while the device is busy."""

    def __init__(self, run: Callable[[list[Array]], Array], most: int, lanes: int) -> None:
        self._run = run
        self._most = most
        self._waiting: queue.Queue[tuple[Array, Future[Array]]] = queue.Queue(most * lanes)
        self._lanes = ThreadPoolExecutor(lanes, "device")

    def start(self, pixels: Array) -> Callable[[], Array]:
        """Returns as soon as there is room in the queue, with what to call for the vector."""
        future: Future[Array] = Future()
        self._waiting.put((pixels, future))
        self._lanes.submit(self._pass)
        return future.result

    def _pass(self) -> None:
        batch: list[tuple[Array, Future[Array]]] = []
        with suppress(queue.Empty):
            while len(batch) < self._most:
                batch.append(self._waiting.get_nowait())
        try:
            vectors = list(self._run([pixels for pixels, _ in batch])) if batch else []
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), vector in zip(batch, vectors, strict=True):
                future.set_result(vector)
