"""Letting files into a pool, whichever way they came."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, delete, select

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.auditing import auto_labels
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer, Stage, images, leases
from whichnext.services.coordinator.images import pool, tallies
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.base import printable
from whichnext.shared.api.pool import Outcome

TAKEN = "This id is taken by other content. Use another id or an `id_prefix`, or set `replace`."
TWICE = "This id stands earlier in the request with other content. Give each its own."


@dataclass(frozen=True)
class Upload:
    name: str
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Arrival:
    name: str
    digest: str
    size: int
    read: Callable[[], bytes]
    path: str | None = None  # set if the file stays where it is
    modified: int | None = None


def rejected(name: str, error: str) -> Outcome:
    return Outcome(id=printable(name), status="rejected", error=printable(error))


def keep_bytes(backend: Backend, project: Project, digest: str, data: bytes) -> None:
    backend.store.keep(project.image_key(digest), data)


def admit(
    backend: Backend,
    connection: Connection,
    project_id: int,
    arrivals: Sequence[Arrival | Outcome],
    *,
    replace: bool,
    job_id: str | None = None,
) -> list[Outcome]:
    """One outcome for each, in order. An outcome among them passes through. A replaced image keeps its label."""
    project = records.reload(connection, project_id)
    known = pool.by_name(connection, project.id, {a.name for a in arrivals if isinstance(a, Arrival)})
    taken: dict[str, str] = {}
    stored: dict[str, Arrival] = {}
    outcomes: list[Outcome] = []
    new: list[dict[str, Any]] = []
    moved: list[dict[str, Any]] = []
    replaced: list[tuple[Record, dict[str, Any]]] = []
    room, kept_out = quotas.Room(project), []
    for arrival in arrivals:
        if isinstance(arrival, Outcome):
            outcomes.append(arrival)
            continue
        if arrival.name in taken:
            same = taken[arrival.name] == arrival.digest
            outcomes.append(Outcome(id=arrival.name, status="exists") if same else rejected(arrival.name, TWICE))
            continue
        image = known.get(arrival.name)
        file = {"digest": arrival.digest, "size": arrival.size, "path": arrival.path, "modified": arrival.modified}
        waiting = {**file, "stage": Stage.WAITING, "row": None, "error": None, "job_id": job_id}
        change = _change(image, arrival, replace)
        same = image is not None and image.digest == arrival.digest and change != "replace"
        outcome = Outcome(id=arrival.name, status="exists" if same else "added")
        growth = (arrival.size if arrival.path is None else 0) - quotas.stored_bytes(image)
        if change is None:
            outcome = outcome if same else rejected(arrival.name, TAKEN)
        elif refusal := room.take(int(image is None), growth):
            outcome = rejected(arrival.name, refusal)
            kept_out += [arrival.digest] if arrival.path is None else []
        elif image is None:
            new.append({"name": arrival.name, **waiting})
        elif change == "move":
            moved.append({"image": image.id, **file})
        else:
            replaced.append((image, {"image": image.id, **waiting, "vector_digest": None}))
        outcomes.append(outcome)
        if outcome.status != "rejected":
            taken[arrival.name] = arrival.digest
            if arrival.path is None:
                stored[project.image_key(arrival.digest)] = arrival
    # A deletion may have taken the same bytes since they were written.
    for key in backend.store.missing(list(stored)):
        backend.store.put(key, stored[key].read())
    pool.add(connection, project.id, new)
    pool.change(connection, moved)
    pool.change(connection, [row for _, row in replaced])
    room.save(connection)
    if kept_out:
        backend.db.after_commit(lambda: erase_unused(backend, project, kept_out))
    if replaced:
        _left_pool(backend, connection, project, [image for image, _ in replaced])
    jobs.want_embedding(backend, connection, project)
    return outcomes


def remove(backend: Backend, connection: Connection, project: Project, name: str) -> None:
    image = pool.one(connection, project.id, name)
    with tallies.following(connection, [image.id]):
        connection.execute(delete(images).where(images.c.id == image.id))
    room = quotas.Room(project)
    room.take(-1, -quotas.stored_bytes(image))
    room.save(connection)
    _left_pool(backend, connection, project, [image])


def erase_unused(backend: Backend, project: Project, digests: Sequence[str], grace: float = 0) -> None:
    """Under the write lock, so that no upload can start to use a file between the check and its removal."""
    with backend.db.write() as connection:
        stored = select(images.c.digest, images.c.project_id).where(
            images.c.digest.in_(digests), images.c.path.is_(None)
        )
        used = {digest for digest, owner in connection.execute(stored) if owner == project.id}
        backend.store.delete(*map(project.image_key, set(digests) - used), unless_newer_than=grace)


def _change(image: Record | None, arrival: Arrival, replace: bool) -> Literal["add", "move", "replace"] | None:
    """What the arrival does to the image of its id. A move gives it another file and keeps its vector."""
    if image is None:
        return "add"
    if image.digest is None and image.stage == Stage.EMBEDDED:
        return "move"
    if image.digest == arrival.digest and image.stage != Stage.FAILED:
        return None if image.path is None else "move"
    return "replace" if replace or _never_seen(image, arrival) else None


def _never_seen(image: Record, arrival: Arrival) -> bool:
    """The old content was damaged, or was this same file while it was still being written."""
    half_written = image.stage == Stage.WAITING and image.path is not None and image.path == arrival.path
    repaired = image.stage == Stage.FAILED or half_written
    return bool(repaired and (image.answer != Answer.LABELED or image.digest in (None, arrival.digest)))


def _left_pool(backend: Backend, connection: Connection, project: Project, gone: Sequence[Record]) -> None:
    connection.execute(delete(leases).where(leases.c.image_id.in_([image.id for image in gone])))
    auto_labels.replaced(connection, project.id, [image.id for image in gone])
    removed = sum(image.row is not None for image in gone)
    spaces.pool_changed(connection, project.id, removed=removed, labelled=any(i.answer == Answer.LABELED for i in gone))
    if digests := [image.digest for image in gone if image.digest and not image.path]:
        backend.db.after_commit(lambda: erase_unused(backend, project, digests))
