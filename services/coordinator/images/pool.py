"""The rows of a project's images."""

import hashlib
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, exists, func, insert, select, update

from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, Stage, images, leases
from whichnext.services.coordinator.images import tallies
from whichnext.shared.errors import NotFound

RANKS = 2**63
FEW = 20_000

_ADD, _CHANGE = insert(images), update(images).where(images.c.id == bindparam("image"))
_NAMED = images.c.project_id == bindparam("project"), images.c.name.in_(bindparam("names", expanding=True))
_BY_NAME, _IDS_BY_NAME = select(images).where(*_NAMED), select(images.c.name, images.c.id).where(*_NAMED)


def rank(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest()) % RANKS


def at(project_id: int, stage: Stage | None = None, answer: Answer | None = None) -> ColumnElement[bool]:
    """The images at a stage and with an answer, phrased so that the state index serves the query."""
    stages = images.c.stage.in_(list(Stage)) if stage is None else images.c.stage == stage
    where = (images.c.project_id == project_id) & stages
    return where if answer is None else where & (images.c.answer == answer)


def leased() -> ColumnElement[bool]:
    return exists().where(leases.c.image_id == images.c.id, leases.c.expires_at > time.time())


def count(connection: Connection, *where: ColumnElement[bool], up_to: int | None = None) -> int:
    matching = select(images.c.id).where(*where).limit(up_to).subquery()
    return connection.execute(select(func.count()).select_from(matching)).scalar_one()


def if_few(connection: Connection, *where: ColumnElement[bool]) -> ColumnElement[bool] | None:
    """The matching images by id, unless there are many.

    Walking an index in the wanted order meets common matches at once, but rare ones only after the whole pool.
    A query that has this clause in place of its project starts from the matches, and sorts them.
    """
    if count(connection, *where, up_to=FEW) == FEW:
        return None
    return images.c.id.in_(select(images.c.id).where(*where).correlate(None))


def is_embedding(connection: Connection, project: Project, answer: Answer | None = None) -> bool:
    """Whether the service itself still has images to embed."""
    return not project.space.external and count(connection, at(project.id, Stage.WAITING, answer), up_to=1) > 0


def by_name(connection: Connection, project_id: int, names: Collection[str]) -> dict[str, Record]:
    return {image.name: image for image in _named(connection, _BY_NAME, project_id, names)}


def ids_by_name(connection: Connection, project_id: int, names: Collection[str]) -> dict[str, int]:
    """Much quicker than `by_name`, as the index alone has the answer."""
    return {image[0]: image[1] for image in _named(connection, _IDS_BY_NAME, project_id, names)}


def _named(connection: Connection, query: Executable, project_id: int, names: Collection[str]) -> Iterator[Record]:
    for part in chunks(list(names)):
        yield from connection.execute(query, {"project": project_id, "names": part}).all()


def one(connection: Connection, project_id: int, name: str) -> Record:
    if image := by_name(connection, project_id, [name]).get(name):
        return image
    raise NotFound(no_such_image(name))


def no_such_image(name: str) -> str:
    return f"There is no image {name!r} in this project. GET images lists the ids."


def add(connection: Connection, project_id: int, rows: Sequence[dict[str, Any]]) -> None:
    """New images. Each row has `name`, `stage` and the same other columns."""
    if rows:
        common = {"project_id": project_id, "answer": Answer.NONE.value}
        connection.execute(
            _ADD, [{**common, "rank": rank(row["name"]), "added_at": time.time(), **row} for row in rows]
        )
        tallies.shift(connection, project_id, (), (tallies.state(row["stage"]) for row in rows))


def change(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Each row has the id of its `image`, and the same columns to set."""
    if rows:
        with tallies.following(connection, [row["image"] for row in rows]):
            connection.execute(_CHANGE, rows)
