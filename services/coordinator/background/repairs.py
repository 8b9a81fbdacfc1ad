"""Deriving again what the store has lost. No label is touched."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from sqlalchemy import Connection, delete, insert, select, update

from whichnext.services.coordinator import pairing
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.audit_tables import audits
from whichnext.services.coordinator.db.schema import Stage, images, projects, shards, versions
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import array_files
from whichnext.shared.errors import NotFound, WhichnextError, listing
from whichnext.shared.s3 import side_by_side
from whichnext.shared.store import REPAIRED, Absent

log = logging.getLogger(__name__)

_ROUND_SECONDS = 60


def named_files(connection: Connection, project: Project) -> set[str]:
    queries = (
        select(versions.c.key, versions.c.geometry, versions.c.names).where(versions.c.project_id == project.id),
        select(schema.spaces.c.geometry).where(schema.spaces.c.project_id == project.id),
        select(shards.c.key).join(schema.spaces).where(schema.spaces.c.project_id == project.id),
    )
    return {key for query in queries for row in connection.execute(query) for key in row if key}


def lost_uploads(backend: Backend, project: Project, found: Sequence[Record]) -> list[tuple[Record, str]]:
    """Those of the images whose stored file is missing or damaged, each with what to do about it."""

    def fault(image: Record) -> str | None:
        try:
            if image.digest and not image.path:
                backend.store.get(project.image_key(image.digest))
        except Absent as error:
            return str(error)
        return None

    faults = zip(found, side_by_side(fault, found), strict=True) if pairing.holds(backend) else ()
    return [(image, error) for image, error in faults if error]


class Repairs:
    """Looks at once where this process met a fault, and every minute everywhere, as workers meet their own."""

    def __init__(self, backend: Backend, retrain: Callable[[int], object]) -> None:
        self._backend, self._retrain = backend, retrain
        self._wake = backend.work["repair"]
        self._suspects: set[str] = set()
        self._whole: dict[int, dict[str, int]] = {}  # by project: the size at which each file was found whole

    def suspect(self, key: str) -> None:
        if any(f"/{kind}/" in key for kind in REPAIRED):
            self._suspects.add(key)
            self._wake.set()

    def run(self) -> None:
        due = time.monotonic() + _ROUND_SECONDS
        while not self._backend.stopping.is_set():
            self._wake.wait(due - time.monotonic())
            self._wake.clear()
            if self._backend.stopping.wait(0.2):  # so that a stream of failing calls is one reason to look
                return
            if everywhere := time.monotonic() >= due:
                due = time.monotonic() + _ROUND_SECONDS
            try:
                self.look(everywhere=everywhere)
            except Exception as error:
                log.error("The store was not checked: %s", error, exc_info=not isinstance(error, WhichnextError))

    def look(self, *, everywhere: bool) -> None:
        suspects, self._suspects = self._suspects.copy(), set()
        with self._backend.db.read() as connection:
            alive = dict(
                connection.execute(select(projects.c.id, projects.c.uid).where(projects.c.name.is_not(None))).all()
            )
        self._whole = {project_id: self._whole.get(project_id, {}) for project_id in alive}
        for project_id, uid in alive.items():
            if everywhere or any(uid in key for key in suspects):
                with suppress(NotFound):
                    self._mend(project_id, suspects)

    def _mend(self, project_id: int, suspects: set[str]) -> None:
        backend = self._backend
        with backend.db.read() as connection:
            project = records.reload(connection, project_id)
            named, table = named_files(connection, project), spaces.table(connection, project.space)
        if not (lost := self._lost(project, named, suspects)) or not pairing.holds(backend):
            return
        # The row numbers of later shards must stay. Nothing uses these rows, as with those of deleted images.
        rows = dict(zip(table.keys, map(range, table.starts, [*table.starts[1:], table.rows]), strict=True))
        blanks = {
            key: (spaces.write_shard(backend, project, np.ones((len(held), table.dimensions), np.float16)), held)
            for key, held in rows.items()
            if key in lost
        }
        backend.store.delete(*(key for key in lost if key.startswith(project.folder_key("names"))))
        with backend.db.write() as connection:
            now = records.reload(connection, project_id)
            if blanks and now.space.id == project.space.id:
                _leave_shards(backend, connection, now, blanks)
            behind = _leave_models(connection, records.reload(connection, project_id), lost)
        if behind:
            log.warning("%s: making good the missing or damaged %s", project.name, listing(sorted(lost), most=3))
            self._retrain(project_id)

    def _lost(self, project: Project, named: set[str], suspects: set[str]) -> set[str]:
        store, known = self._backend.store, self._whole[project.id]
        sizes = {key: size for kind in REPAIRED for key, size in store.sizes(project.folder_key(kind)) if key in named}
        self._whole[project.id] = {
            key: size
            for key, size in sizes.items()
            if (known.get(key) == size and key not in suspects) or array_files.is_whole(size, partial(store.get, key))
        }
        # A listing passes over a folder that it cannot open, as when the process has no file handle to spare.
        return (sizes.keys() - self._whole[project.id].keys()) | set(store.missing([*named - sizes.keys()]))


def _leave_shards(
    backend: Backend, connection: Connection, project: Project, blanks: dict[str, tuple[str, range]]
) -> None:
    """Go on in a copy of the space, in which the images of the lost shards wait for a vector.

    Older versions keep the space that they were made in, so that they fail rather than answer from blanks.
    """
    held = connection.execute(select(shards).where(shards.c.space_id == project.space.id)).all()
    if not blanks.keys() <= {shard.key for shard in held}:  # they were merged meanwhile
        return
    old = connection.execute(select(schema.spaces).where(schema.spaces.c.id == project.space.id)).one()._asdict()
    copy = {name: value for name, value in old.items() if name != "id" and not name.startswith("geometry")}
    new = connection.execute(insert(schema.spaces).returning(schema.spaces.c.id), copy).scalar_one()
    keys = {key: blank for key, (blank, _) in blanks.items()}
    connection.execute(
        insert(shards), [{"space_id": new, "start": s.start, "key": keys.get(s.key, s.key)} for s in held]
    )
    for _, rows in blanks.values():
        theirs = select(images.c.id).where(images.c.project_id == project.id, images.c.row.between(rows[0], rows[-1]))
        found = connection.scalars(theirs).all()
        pool.change(
            connection, [{"image": one, "stage": Stage.WAITING, "row": None, "vector_digest": None} for one in found]
        )
        spaces.pool_changed(connection, project.id, removed=len(found), labelled=True)
    records.change(connection, project.id, rotation=None)
    jobs.want_embedding(backend, connection, records.reload(connection, project.id))


def _leave_models(connection: Connection, project: Project, lost: set[str]) -> bool:
    """True if a fit is needed. Once there is a good version, those go that cannot answer and that nothing relies on."""
    if project.space.geometry in lost:
        unfitted = {"geometry": None, "geometry_added": 0, "geometry_removed": 0}
        connection.execute(update(schema.spaces).where(schema.spaces.c.id == project.space.id).values(unfitted))
    holed = versions.c.space_id.in_(select(shards.c.space_id).where(shards.c.key.in_(lost)))
    files = versions.c.key.in_(lost) | versions.c.geometry.in_(lost) | versions.c.names.in_(lost)
    broken = (versions.c.project_id == project.id) & (holed | files)
    newest = connection.execute(select(versions.c.number).where(broken, versions.c.number == project.last_version))
    if newest.first() or project.space.geometry in lost:
        records.revise(connection, project.id)
        return True
    audited = versions.c.number.in_(select(audits.c.version).where(audits.c.project_id == project.id))
    connection.execute(delete(versions).where(broken, ~audited, versions.c.number != (project.pinned or 0)))
    return False
