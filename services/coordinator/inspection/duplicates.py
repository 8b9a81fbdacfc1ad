"""The pool's groups of exact and near duplicates, a page at a time."""

import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sqlalchemy import Connection, func, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Stage, images
from whichnext.services.coordinator.images import browsing, pool
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.pool import ImageInfo, ImagePage
from whichnext.shared.api.quality import GROUP_MEMBERS, DuplicateGroup, Duplicates
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.training import GroupsRequest
from whichnext.shared.errors import Conflict

PATIENCE_SECONDS = 10.0
_IMAGES_ON_A_PAGE = 5_000


@dataclass(frozen=True)
class Grouping:
    """Groups of two or more: the largest first, and then the oldest."""

    state: object  # of the pool that it describes
    members: Array  # image ids, group after group, ascending in each
    ends: Array  # [groups + 1] where each starts, and where the last ends
    exact: Array  # [groups]

    def group(self, number: int) -> Array:
        return self.members[self.ends[number] : self.ends[number + 1]]


_NONE = Grouping(None, np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0, bool))


class _Grouper:
    """One project's grouping. A large pool takes longer than a request should, so the work goes on without one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last, self._running = _NONE, Future[Grouping]()
        self._running.set_result(_NONE)

    def get(self, backend: Backend, project: Project) -> tuple[Grouping, bool]:
        """The newest, and whether it is up to date."""
        with backend.db.read() as connection:
            state = _state(connection, records.reload(connection, project.id))
        deadline, started = time.monotonic() + PATIENCE_SECONDS, None
        while started is None:
            with self._lock:
                if self._last.state == state:
                    return self._last, True
                if self._running.done():
                    started = self._running = Future()
                    threading.Thread(target=self._run, args=(backend, project.id, started), daemon=True).start()
                running = self._running
            if not wait([running], deadline - time.monotonic()).done:
                return self._last, False
        return started.result(), True

    def _run(self, backend: Backend, project_id: int, result: Future[Grouping]) -> None:
        try:
            self._last = _grouped(backend, project_id)
            result.set_result(self._last)
        except Exception as error:
            result.set_exception(error)


_groupers: Recent[_Grouper] = Recent(8)


def page(
    backend: Backend, trainer: Trainer, project: Project, limit: int, cursor: str | None, links: Links
) -> Duplicates:
    """The cursor is a group's size and first image, so a change in the pool does not shift the later pages."""
    grouping, complete = _grouping(backend, trainer, project)
    sizes, firsts = np.diff(grouping.ends), grouping.members[grouping.ends[:-1]]
    start = 0
    if cursor:
        size, first = map(int, cursor.split("-"))
        start = int(np.count_nonzero((sizes > size) | ((sizes == size) & (firsts <= first))))
    shown = np.minimum(sizes[start : start + limit], GROUP_MEMBERS)
    numbers = range(start, start + np.count_nonzero(shown.cumsum() <= _IMAGES_ON_A_PAGE))
    members = [grouping.group(number)[:GROUP_MEMBERS].tolist() for number in numbers]
    found = _described(backend, project, [image for group in members for image in group], links)
    items = [
        DuplicateGroup(id=left[0].id, kind="exact" if grouping.exact[at] else "near", size=sizes[at], images=left)
        for at, group in zip(numbers, members, strict=True)
        if len(left := [found[image] for image in group if image in found]) > 1
    ]
    following = f"{sizes[numbers[-1]]}-{firsts[numbers[-1]]}" if numbers.stop < len(sizes) else None
    totals = {"groups": len(sizes), "redundant": len(grouping.members) - len(sizes)}
    return Duplicates(items=items, next_cursor=following, complete=complete, **totals)


def members(
    backend: Backend, trainer: Trainer, project: Project, name: str, limit: int, cursor: str | None, links: Links
) -> ImagePage:
    """An image without duplicates is alone in its group."""
    with backend.db.read() as connection:
        group = np.array([pool.one(connection, project.id, name).id])
    grouping, complete = _grouping(backend, trainer, project)
    if len(at := np.flatnonzero(grouping.members == group[0])):
        group = grouping.group(int(np.searchsorted(grouping.ends, at[0], side="right")) - 1)
    elif not complete:
        raise Conflict("The pool is still being searched for duplicates. Ask again shortly.")
    rest = group[group > int(cursor or 0)]
    found = _described(backend, project, rest[:limit].tolist(), links)
    return ImagePage(items=list(found.values()), next_cursor=str(rest[limit - 1]) if len(rest) > limit else None)


def _grouping(backend: Backend, trainer: Trainer, project: Project) -> tuple[Grouping, bool]:
    if project.space.rows:
        trainer.version(project)  # which fits the geometry
    return _groupers.get(project.uid, _Grouper).get(backend, project)


def _state(connection: Connection, project: Project) -> object:
    space = project.space
    files = select(func.count(), func.max(images.c.id), func.max(images.c.added_at))
    # Only files that wait for external vectors change the pool without the space noticing.
    waiting = connection.execute(files.where(pool.at(project.id, Stage.WAITING))).one()
    return space.id, space.geometry, space.rows, space.added, space.removed, tuple(waiting)


def _grouped(backend: Backend, project_id: int) -> Grouping:
    mine = images.c.project_id == project_id
    with backend.db.read() as connection:
        project = records.reload(connection, project_id)
        state, table = _state(connection, project), spaces.table(connection, project.space)
        ids, rows = integer_columns(
            connection, select(images.c.id, func.coalesce(images.c.row, -1)).where(pool.at(project_id))
        )
        oldest = func.min(images.c.id).over(partition_by=images.c.digest)
        repeated = select(images.c.digest).where(mine).group_by(images.c.digest).having(func.count() > 1)
        copies, originals = integer_columns(
            connection, select(images.c.id, oldest).where(mine, images.c.digest.in_(repeated))
        )
    same = near = np.searchsorted(ids, [copies, originals])
    if project.space.geometry and len(embedded := np.flatnonzero(rows >= 0)):
        request = GroupsRequest(table=table, geometry=project.space.geometry, rows=rows[embedded])
        found = backend.training.group_duplicates(request)
        _, first, copy_of = np.unique(found.leaders << 32 | found.checksums, return_index=True, return_inverse=True)
        same = np.hstack([same, [embedded, embedded[first[copy_of]]]])
        near = np.hstack([near, [embedded, embedded[found.leaders]]])
    group, identical = _firsts(near, len(ids)), _firsts(same, len(ids))
    sizes = np.bincount(group, minlength=len(ids))
    order = np.lexsort((group, -sizes[group]))[: sizes[sizes > 1].sum()]
    firsts = order[group[order] == order]
    exact = np.bincount(identical, minlength=len(ids))[firsts] == sizes[firsts]
    return Grouping(state, ids[order], np.r_[0, sizes[firsts].cumsum()], exact)


def _firsts(pairs: Array, count: int) -> Array:
    """For each of so many, the first that the pairs link it to."""
    links = sparse.csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    component = connected_components(links, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component])


def _described(backend: Backend, project: Project, ids: list[int], links: Links) -> dict[int, ImageInfo]:
    with backend.db.read() as connection:
        project, query = records.reload(connection, project.id), browsing.listed().order_by(images.c.id)
        found = [image for part in chunks(ids) for image in connection.execute(query.where(images.c.id.in_(part)))]
    return dict(zip((image.id for image in found), browsing.described(project, links, found), strict=True))
