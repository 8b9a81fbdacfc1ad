"""The notes that a connector keeps on another platform's tasks. They live here so that it needs no disk of its own."""

from collections.abc import Sequence

from pydantic import JsonValue
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.platform_tables import connection_notes as notes
from whichnext.services.coordinator.db.platform_tables import connections
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared import limits
from whichnext.shared.api.platforms import KnownImages, NoteChanges, NotePage, Run
from whichnext.shared.errors import Conflict


def claim(backend: Backend, project: Project, request: Run, receipt: Receipt) -> None:
    """The newest run wins, so a connector that was killed never stands in the way of its restart."""
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        taken = update(connections).where(_named(project, request.connection)).values(run=request.run)
        if not connection.execute(taken).rowcount:
            connection.execute(
                insert(connections).values(project_id=project.id, name=request.connection, run=request.run)
            )
        receipt.keep(connection, None)


def write(backend: Backend, project: Project, request: NoteChanges, receipt: Receipt) -> None:
    with backend.db.write() as connection:
        mine = select(connections.c.id).where(_named(project, request.connection), connections.c.run == request.run)
        owner = connection.execute(mine).scalar()
        if owner is None:
            raise Conflict("Another `whichnext connect` has taken over this project. Leave that one running.")
        connection.execute(delete(notes).where(notes.c.connection_id == owner, notes.c.key.in_(request.notes)))
        kept = [{"connection_id": owner, "key": k, "value": v} for k, v in request.notes.items() if v is not None]
        if kept:
            connection.execute(insert(notes), kept)
        receipt.keep(connection, None)


def page(backend: Backend, project: Project, name: str, cursor: str) -> NotePage:
    with backend.db.read() as connection:
        found = _read(connection, project, name, notes.c.key > cursor, limits.PAGE)
    return NotePage(notes=found, next_cursor=list(found)[-1] if len(found) == limits.PAGE else None)


def some(connection: Connection, project: Project, name: str, keys: Sequence[str]) -> dict[str, JsonValue]:
    return _read(connection, project, name, notes.c.key.in_(keys), len(keys))


def matches(backend: Backend, project: Project, digests: Sequence[str]) -> KnownImages:
    # By digest alone, as the planner would otherwise walk the project's index.
    query = select(images.c.digest, images.c.name, images.c.project_id).order_by(images.c.id.desc())
    with backend.db.read() as connection:
        found = [row for part in chunks(digests) for row in connection.execute(query.where(images.c.digest.in_(part)))]
    return KnownImages(ids={row.digest: row.name for row in found if row.project_id == project.id})


def _named(project: Project, name: str) -> ColumnElement[bool]:
    return (connections.c.project_id == project.id) & (connections.c.name == name)


def _read(
    connection: Connection, project: Project, name: str, which: ColumnElement[bool], most: int
) -> dict[str, JsonValue]:
    query = select(notes.c.key, notes.c.value).join(connections).where(_named(project, name), which)
    return dict(connection.execute(query.order_by(notes.c.key).limit(most)).all())
