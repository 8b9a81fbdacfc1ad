"""The tasks that one step of a job has on the cluster."""

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from whichnext.shared.cluster import Cluster, NoWorkers
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Unavailable, WhichnextError

T = TypeVar("T")

_PER_WORKER = 2  # one at work and one waiting, so that no worker idles while its last result is recorded
_POLL_SECONDS = 0.02
_LOOK_SECONDS = 1
_PATIENCE_SECONDS = 10  # for a crashed worker to come back


class Flights(Generic[T]):
    """Each task has a note of the caller's. Dask drops those that are left when this object goes."""

    def __init__(
        self, cluster: Cluster, kind: str, stopping: threading.Event, stalled: Callable[[NoWorkers], None]
    ) -> None:
        """`stalled` is told again and again while all workers stay away. The tasks wait for their return."""
        self._stalled = stalled
        self._cluster, self._kind, self._stopping = cluster, kind, stopping
        self._flying: list[tuple[T, Any]] = []
        self.capacity = _PER_WORKER * cluster.workers()
        self._looked = self._seen = time.monotonic()

    def __len__(self) -> int:
        return len(self._flying)

    def notes(self) -> list[T]:
        return [note for note, _ in self._flying]

    def submit(self, task: Wire, note: T) -> None:
        self._flying.append((note, self._cluster.submit(self._kind, task)))

    def landed(self) -> list[tuple[T, bytes | WhichnextError]]:
        """Waits for at least one."""
        while not self._stopping.wait(_POLL_SECONDS):
            if time.monotonic() - self._looked > _LOOK_SECONDS:
                self._look()
            states = [(flight, self._cluster.outcome(self._kind, flight[1])) for flight in self._flying]
            self._flying = [flight for flight, outcome in states if outcome is None]
            if len(self._flying) < len(states):
                return [(note, outcome) for (note, _), outcome in states if outcome is not None]
        raise Unavailable("The service is stopping.")

    def _look(self) -> None:
        self._looked = time.monotonic()
        try:
            self.capacity, self._seen = _PER_WORKER * self._cluster.workers(), self._looked
        except NoWorkers as error:
            if self._looked - self._seen > _PATIENCE_SECONDS:
                self._stalled(error)
