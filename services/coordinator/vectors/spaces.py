"""A project's vectors: their encoder's identity, their shards, and when the pool has outgrown its geometry."""

import numpy as np
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Space
from whichnext.services.coordinator.db.schema import Stage, images, projects, shards, spaces
from whichnext.services.coordinator.images import pool, tallies
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderChoice, EncoderInfo
from whichnext.shared.errors import NotFound
from whichnext.shared.store import new_key
from whichnext.shared.vector_table import VectorTable

_MERGED_SHARDS = 16
_MERGED_NUMBERS = 8_000_000

_LOAD = select(*records.SPACE_COLUMNS).where(spaces.c.id == bindparam("id"))
_SHARDS = select(shards.c.start, shards.c.key).where(shards.c.space_id == bindparam("id")).order_by(shards.c.start)


def load(connection: Connection, space_id: int) -> Space:
    if row := connection.execute(_LOAD, {"id": space_id}).first():
        return Space.of(row)
    raise NotFound("The project, or these vectors of it, were deleted meanwhile.")


def table(connection: Connection, space: Space) -> VectorTable:
    """`space` must come from the same transaction."""
    found = connection.execute(_SHARDS, {"id": space.id}).all()
    return VectorTable(
        dimensions=space.info.dimensions if space.info else 0,
        rows=space.rows,
        starts=[shard.start for shard in found],
        keys=[shard.key for shard in found],
    )


def begin(
    backend: Backend, connection: Connection, project_id: int, encoder: EncoderChoice, info: EncoderInfo | None
) -> None:
    """Start an empty space, and embed every image again. Labels are untouched."""
    values = {"project_id": project_id, "encoder": encoder.model_dump(), "info": info and info.model_dump()}
    connection.execute(insert(spaces), values)
    again = {"stage": Stage.WAITING, "row": None, "error": None, "vector_digest": None}
    connection.execute(update(images).where(images.c.project_id == project_id).values(again))
    tallies.all_waiting(connection, project_id)
    records.change(connection, project_id, rotation=None, problem=None)
    records.revise(connection, project_id)
    jobs.want_embedding(backend, connection, records.reload(connection, project_id))


def identified(backend: Backend, project: Project, info: EncoderInfo) -> Project:
    """The project, once it is on the identity that its encoder now reports."""
    if project.space.info == info:
        return project
    with backend.db.write() as connection:
        now = records.reload(connection, project.id).space
        # An answer from before the encoder was fitted may arrive after the fit.
        if now.id == project.space.id and info.prepared.pool >= now.prepared.pool:
            if now.info is None or info.matches(now.info):
                connection.execute(update(spaces).where(spaces.c.id == now.id).values(info=info.model_dump()))
            elif not now.external:
                begin(backend, connection, project.id, now.encoder, info)
        return records.reload(connection, project.id)


def prepared_files(connection: Connection) -> set[str]:
    """The keys of the fits and copied files that any space still needs."""
    found = connection.execute(
        select(*records.SPACE_COLUMNS).join_from(spaces, projects).where(projects.c.name.is_not(None))
    )
    return {key for row in found for key in Space.of(row).prepared.keys.values()}


def write_shard(backend: Backend, project: Project, vectors: Array) -> str:
    key = new_key(project.folder_key("vectors"))
    backend.store.put_matrix(key, vectors.astype(np.float32 if project.space.external else np.float16, copy=False))
    return key


def append(connection: Connection, space: Space, key: str, count: int) -> int:
    """Add a written shard to `space`, which must come from this transaction. Gives its first row."""
    connection.execute(insert(shards), {"space_id": space.id, "start": space.rows, "key": key})
    connection.execute(update(spaces).where(spaces.c.id == space.id).values(rows=space.rows + count))
    return space.rows


def pool_changed(
    connection: Connection, project_id: int, *, added: int = 0, removed: int = 0, labelled: bool = False
) -> None:
    """Call after vectors came or went; `labelled` if any of them belongs to a labelled image."""
    project = records.reload(connection, project_id)
    if added or removed:
        mine = spaces.c.id == project.space.id
        connection.execute(
            update(spaces).where(mine).values(added=spaces.c.added + added, removed=spaces.c.removed + removed)
        )
        project = records.reload(connection, project_id)
    if added:
        jobs.want_rules(connection, project)
    if labelled or outgrown(connection, project):
        records.revise(connection, project_id)


def outgrown(connection: Connection, project: Project) -> bool:
    """The pool has doubled or turned over since its geometry was fitted, or has come to rest a tenth different."""
    space = project.space
    then = space.geometry_added - space.geometry_removed
    changed = space.added - space.geometry_added + space.removed - space.geometry_removed
    if space.geometry is None or changed >= max(then, 1):
        return True
    return changed > 0 and changed >= then / 10 and not pool.is_embedding(connection, project)


def compact(backend: Backend, project: Project) -> None:
    """Merge the newest small shards, so that a row is copied only a few times in its life."""
    with backend.db.read() as connection:
        vectors = table(connection, load(connection, project.space.id))
    ends = [*vectors.starts[1:], vectors.rows]
    first = len(vectors.keys)
    while first > 0:
        size, later = ends[first - 1] - vectors.starts[first - 1], vectors.rows - ends[first - 1]
        if size * vectors.dimensions >= _MERGED_NUMBERS or (later and size > 4 * later + 64):
            break
        first -= 1
    keys = vectors.keys[first:]
    if len(keys) < 2:
        return
    start = vectors.starts[first]
    if len(keys) < _MERGED_SHARDS and (vectors.rows - start) * vectors.dimensions < _MERGED_NUMBERS:
        return
    key = write_shard(backend, project, np.concatenate([backend.store.map_matrix(key) for key in keys]))
    with backend.db.write() as connection:
        old = (shards.c.space_id == project.space.id) & shards.c.key.in_(keys)
        if len(connection.execute(select(shards.c.key).where(old)).all()) == len(keys):
            connection.execute(delete(shards).where(old))
            connection.execute(insert(shards), {"space_id": project.space.id, "start": start, "key": key})
