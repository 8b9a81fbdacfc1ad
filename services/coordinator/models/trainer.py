"""Automatic retraining, where concurrent callers share one fit."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.models import fitting, versions
from whichnext.shared import logs
from whichnext.shared.errors import Busy, Down, NotFound, Unavailable, WhichnextError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 2.0

# SciPy's factorisations hold the interpreter's lock, so fits back to back would slow every label of a quick series.
_REST = 2  # times as long as the last fit took
_LONGEST_REST = 5.0  # seconds


class Trainer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._threads = ThreadPoolExecutor(4, "fit")
        self._lock = threading.RLock()
        self._running: dict[int, Future[None]] = {}
        self._again: set[int] = set()
        self._refreshing: set[int] = set()
        self._put_off: set[int] = set()
        self._rests_until: dict[int, float] = {}

    def retrain(self, project_id: int) -> None:
        """In the background, and once more if a fit is already under way. Unlike `version`, it rests between fits."""
        with self._lock:
            if project_id in self._running:
                self._again.add(project_id)
            elif not self._backend.stopping.is_set():
                if (rest := self._rests_until.get(project_id, 0) - time.monotonic()) > 0:
                    self._retrain_after(project_id, rest)
                else:
                    self._fit(project_id)

    def version(self, project: Project, *, complete: bool = False) -> Record | None:
        """The newest version, after a short wait for one that holds all that was acknowledged.

        There is no limit on the wait if `complete`, or while there is no version at all to use.
        """
        if complete:
            project = self._with_labelled_images_embedded(project)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with self._backend.db.read() as connection:
                newest = versions.latest(connection, project)
                if newest and newest.revision >= project.revision:
                    return newest
                now = records.reload(connection, project.id)
                if not fitting.can_fit(connection, now, newest):
                    return newest
            alike = newest and (newest.space_id, versions.task_of(newest)) == (now.space.id, now.config.task)
            can_do_without = not complete and newest and newest.can_predict and alike
            fit = self._fit(project.id)
            if not wait([fit], max(0, deadline - time.monotonic()) if can_do_without else None).done:
                return newest
            if can_do_without and fit.exception():
                return newest
            fit.result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _fit(self, project_id: int) -> Future[None]:
        with self._lock:
            if project_id not in self._running:
                self._running[project_id] = self._threads.submit(self._run, project_id, logs.request_id.get())
            return self._running[project_id]

    def _run(self, project_id: int, cause: str | None) -> None:
        started = time.monotonic()
        try:
            # A coordinator that had to wait here finds the other's version, and fits only if that is behind.
            with self._attempt(project_id, cause), self._backend.db.exclusive(f"fit {project_id}"):
                fitting.fit(self._backend, project_id, partial(self._refresh_later, project_id))
        finally:
            with self._lock:
                del self._running[project_id]
                now = time.monotonic()
                self._rests_until = {other: end for other, end in self._rests_until.items() if end > now}
                self._rests_until[project_id] = now + min(_REST * (now - started), _LONGEST_REST)
                if project_id in self._again:
                    self._again.remove(project_id)
                    with logs.caused_by(cause):
                        self.retrain(project_id)

    def _refresh_later(self, project_id: int) -> None:
        cause = logs.request_id.get()

        def refresh() -> None:
            try:
                with self._attempt(project_id, cause):
                    if fitting.refresh_geometry(self._backend, project_id):
                        self.retrain(project_id)
            finally:
                self._refreshing.remove(project_id)

        if project_id not in self._refreshing and not self._backend.stopping.is_set():
            self._refreshing.add(project_id)
            self._threads.submit(refresh)

    @contextmanager
    def _attempt(self, project_id: int, cause: str | None) -> Iterator[None]:
        """Nobody may be waiting for this work, so a failure would otherwise go unseen, and never be made good."""
        with logs.caused_by(cause):
            try:
                yield
            except Exception as error:
                if not isinstance(error, NotFound | Down | Busy):
                    log.error("Training failed: %s", error, exc_info=not isinstance(error, WhichnextError))
                if isinstance(error, Unavailable):
                    self._retrain_after(project_id, error.retry_after)
                raise

    def _retrain_after(self, project_id: int, seconds: float) -> None:
        def later() -> None:
            self._backend.stopping.wait(seconds)
            self._put_off.remove(project_id)
            self.retrain(project_id)

        with self._lock:
            if project_id not in self._put_off:
                self._put_off.add(project_id)
                threading.Thread(target=copy_context().run, args=(later,), daemon=True).start()

    def _with_labelled_images_embedded(self, project: Project) -> Project:
        while True:
            with self._backend.db.read() as connection:
                project = records.reload(connection, project.id)
                if not pool.is_embedding(connection, project, Answer.LABELED):
                    return project
            if project.problem or self._backend.stopping.wait(0.05):
                raise Unavailable(project.problem or "The service is stopping. Try again once it is back.")
