"""Clearing away what nothing needs any more."""

import logging
import time
from contextlib import suppress
from itertools import islice

from sqlalchemy import delete, func, select

from whichnext.services.coordinator import receipts
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs, repairs
from whichnext.services.coordinator.catalog import erasure, overhead, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import projects, spaces, versions
from whichnext.services.coordinator.detection import detectors
from whichnext.services.coordinator.images import admission
from whichnext.services.coordinator.models import bulk_predictions
from whichnext.services.coordinator.vectors.spaces import prepared_files
from whichnext.shared import preparation
from whichnext.shared.contracts.erasure import Caches
from whichnext.shared.contracts.training import shelf_key
from whichnext.shared.errors import DiskFull, WhichnextError
from whichnext.shared.store import REPAIRED

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
_IMAGE_SWEEP_SECONDS = 3600
_JOB_SECONDS = 7 * 24 * 3600
_DERIVED = (*REPAIRED, "evidence", "exports", bulk_predictions.FOLDER, detectors.FOLDER)


class Janitor:
    """A file goes once it is past its grace period and two sweeps in a row find nothing that names it.

    The first spares files whose rows are not committed yet; the second, those that a request is still reading.
    """

    def __init__(self, backend: Backend, grace: float = 300) -> None:
        self._backend = backend
        self._grace = grace
        self._suspects: set[str] = set()
        self._erasing: dict[int, tuple[float, float]] = {}  # by project: when it began, and when it is next due

    def run(self) -> None:
        wake, swept, images_swept = self._backend.work["tidy"], time.monotonic(), time.monotonic()
        while not self._backend.stopping.is_set():
            wake.clear()
            try:
                self.purge_deleted_projects()
                if time.monotonic() - swept >= _SWEEP_SECONDS:
                    with_images = time.monotonic() - images_swept >= _IMAGE_SWEEP_SECONDS
                    self.sweep(with_images=with_images)
                    Caches(self._backend.store).prune()
                    swept = time.monotonic()
                    images_swept = swept if with_images else images_swept
            except Exception as error:
                log.error("Tidying will be tried again: %s", error, exc_info=not isinstance(error, WhichnextError))
            dues = [due - time.monotonic() for _, due in self._erasing.values()]
            wake.wait(max(min([*dues, _SWEEP_SECONDS]), 1))

    def purge_deleted_projects(self) -> None:
        backend = self._backend
        with backend.db.read() as connection:
            deleted = connection.execute(select(projects.c.id, projects.c.uid).where(projects.c.name.is_(None))).all()
        now = time.monotonic()
        self._erasing = {project.id: self._erasing.get(project.id, (now, now)) for project in deleted}
        for project in deleted:
            began, due = self._erasing[project.id]
            if due > now:
                continue
            # Work that was under way may still write a file, so the row stays a while and all is cleared again.
            self._erasing[project.id] = began, now + min(1 + 2 * (now - began), _SWEEP_SECONDS)
            if erasure.erase(backend, project) and now - began >= self._grace:
                with backend.db.write() as connection:
                    connection.execute(delete(projects).where(projects.c.id == project.id))

    def sweep(self, *, with_images: bool) -> None:
        backend = self._backend
        with suppress(DiskFull):  # removing files may be what makes room
            self._sweep_rows()
        with backend.db.read() as connection:
            alive = records.every(connection)
        unnamed: set[str] = set()
        for project in alive:
            old = {key for kind in _DERIVED for key in backend.store.older_than(project.folder_key(kind), self._grace)}
            with backend.db.read() as connection:
                old = bulk_predictions.unneeded(connection, project, old)
                named = repairs.named_files(connection, project)
                unnamed |= detectors.unneeded(connection, project, old - named - {*map(shelf_key, named)})
            with suppress(DiskFull):
                overhead.measure(backend, project, named)
            if with_images:
                self._sweep_images(project)
        copies = set(backend.store.older_than(preparation.FOLDER, self._grace))
        with backend.db.read() as connection:
            unnamed |= copies - prepared_files(connection)
        backend.store.delete(*(unnamed & self._suspects), unless_newer_than=self._grace)
        self._suspects = unnamed - self._suspects

    def _sweep_rows(self) -> None:
        now = time.time()
        with self._backend.db.write() as connection:
            receipts.expire(connection)
            connection.execute(delete(schema.jobs).where(~jobs.OPEN, schema.jobs.c.created_at < now - _JOB_SECONDS))
            newest = select(func.max(spaces.c.id)).group_by(spaces.c.project_id)
            unused = spaces.c.id.not_in(newest) & spaces.c.id.not_in(select(versions.c.space_id))
            living = select(projects.c.id).where(projects.c.name.is_not(None))  # erasure reads the others' spaces
            connection.execute(delete(spaces).where(unused, spaces.c.project_id.in_(living)))

    def _sweep_images(self, project: Project) -> None:
        """Those of uploads that were rejected or broke off."""
        keys = self._backend.store.older_than(project.folder_key("images"), self._grace)
        while digests := [key.rpartition("/")[2] for key in islice(keys, 1000)]:
            admission.erase_unused(self._backend, project, digests, self._grace)
