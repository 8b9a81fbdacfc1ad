"""Which job runs next, and which coordinator holds it.

A project runs one job of a kind at a time, so its imports keep their order. Projects take turns.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import ColumnElement, Connection, and_, func, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import turns
from whichnext.services.coordinator.catalog.records import Record
from whichnext.services.coordinator.db.driver import DatabaseDown
from whichnext.services.coordinator.db.schema import jobs
from whichnext.shared.errors import WhichnextError

log = logging.getLogger(__name__)

LEASE_SECONDS = 15.0
PLACES = 2  # for each kind of job, so that a long call for one project holds up no other
_QUIET_SECONDS = 60


class TakenOver(DatabaseDown):
    """This coordinator was out of touch until its lease lapsed, and another has the job now."""


class Scheduler:
    def __init__(self, backend: Backend, kind: str, run: Callable[[Record], None]) -> None:
        self._backend, self._kind, self._run = backend, kind, run
        self._wake = backend.work[kind]
        self._places = turns.Places(PLACES)
        self._running: dict[int, tuple[Record, threading.Thread]] = {}  # by project
        self._served: dict[int, float] = {}  # when each project's last job began
        self._complained = -math.inf

    def work(self) -> None:
        """Until the service stops."""
        (renewing := threading.Thread(target=self._renew, daemon=True)).start()
        while not self._backend.stopping.is_set():
            self._places.take()
            self._wake.clear()
            if not self._start_next():
                self._places.leave()
                self._wake.wait(1)
        for _, thread in self._running.copy().values():
            thread.join()
        renewing.join()

    def _start_next(self) -> bool:
        try:
            job = None if self._backend.stopping.is_set() else self._claim()
        except Exception as error:
            self._stalled(error)
            return False
        if job:
            thread = threading.Thread(target=self._hold, args=(job,), daemon=True)
            self._running[job.project_id], self._served[job.project_id] = (job, thread), time.time()
            thread.start()
        return job is not None

    def _claim(self) -> Record | None:
        with self._backend.db.read() as connection:  # An idle queue takes no turn at writing.
            if self._longest_waiting(connection) is None:
                return None
        with self._backend.db.write() as connection:
            if (project_id := self._longest_waiting(connection)) is None:
                return None
            first = select(jobs.c.id).where(self._due(), jobs.c.project_id == project_id).order_by(jobs.c.run_after)
            claim = update(jobs).where(jobs.c.id == first.limit(1).scalar_subquery()).returning(jobs)
            held = {"state": "running", "attempt": jobs.c.attempt + 1, "held_until": time.time() + LEASE_SECONDS}
            return connection.execute(claim.values(held)).first()

    def _due(self) -> ColumnElement[bool]:
        return (jobs.c.kind == self._kind) & (jobs.c.run_after <= time.time())

    def _longest_waiting(self, connection: Connection) -> int | None:
        """A project waits from when its last job began, however old the rest of its queue is."""
        now, queues = time.time(), select(jobs.c.project_id, func.min(jobs.c.run_after), func.max(jobs.c.held_until))
        if not (found := connection.execute(queues.where(self._due()).group_by(jobs.c.project_id)).all()):
            self._served.clear()  # whatever is queued from now on is later than these
        waiting = {
            project_id: max(since, self._served.get(project_id, 0))
            for project_id, since, held in found
            if project_id not in self._running and (held or 0) < now
        }
        return min(waiting, key=waiting.__getitem__, default=None)

    def _hold(self, job: Record) -> None:
        db = self._backend.db
        turns.begin(self._places)
        try:
            with db.guarded(partial(self._check, job)):
                self._run(job)
            if db.shared or not self._backend.stopping.is_set():  # A file may be closed; the next start releases all.
                with db.write() as connection:
                    connection.execute(update(jobs).where(_attempt(job)).values(held_until=None))
        except Exception as error:  # Not even the failure could be recorded, as on a full disk. The lease will lapse.
            self._stalled(error)
        finally:
            del self._running[job.project_id]
            self._places.leave()
            self._wake.set()

    def _check(self, job: Record, connection: Connection) -> None:
        if connection.scalar(select(jobs.c.attempt).where(jobs.c.id == job.id)) not in (None, job.attempt):
            raise TakenOver("Another coordinator has taken over one of them.")
        self._backend.db.after_commit(turns.give_way)

    def _renew(self) -> None:
        while not self._backend.stopping.wait(LEASE_SECONDS / 5):
            try:
                if running := self._running.copy():
                    with self._backend.db.write() as connection:
                        for job, _ in running.values():
                            mine = update(jobs).where(_attempt(job), jobs.c.held_until.is_not(None))
                            connection.execute(mine.values(held_until=time.time() + LEASE_SECONDS))
            except Exception as error:
                self._stalled(error)

    def _stalled(self, error: Exception) -> None:
        """Not on every try, as the log may share a full disk."""
        if time.monotonic() - self._complained > _QUIET_SECONDS:
            self._complained = time.monotonic()
            log.error("The %s jobs are held up: %s", self._kind, error, exc_info=not isinstance(error, WhichnextError))


def _attempt(job: Record) -> ColumnElement[bool]:
    return and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt)
