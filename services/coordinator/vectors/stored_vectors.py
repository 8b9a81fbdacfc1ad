"""Reading stored vectors back."""

from collections import defaultdict
from collections.abc import Collection
from typing import IO

import numpy as np
from sqlalchemy import bindparam, exists, func, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Space
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import Stage, images, projects
from whichnext.services.coordinator.db.token_tables import tokens
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import npz
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo

_EMBEDDED = (
    select(images.c.project_id, images.c.digest, func.min(images.c.row))
    .where(images.c.digest.in_(bindparam("digests", expanding=True)))
    .where(images.c.row.is_not(None), images.c.vector_digest.is_(None))
    .where(select(projects.c.name).where(projects.c.id == images.c.project_id).scalar_subquery().is_not(None))
    .group_by(images.c.digest, images.c.project_id)
)
# The space's project, if that was given an allowance or has a token of its own.
_CUSTOMER = (
    select(projects.c.id)
    .join(schema.spaces)
    .where(schema.spaces.c.id == bindparam("space"))
    .where(projects.c.allowance.is_not(None) | exists().where(tokens.c.project_id == projects.c.id))
)


def by_digest(backend: Backend, space: Space, encoder: EncoderInfo, digests: Collection[str]) -> dict[str, Array]:
    """The vectors of bytes that were embedded before, for the project that has this space.

    A customer's project gets only its own, or the speed of an answer would tell it which files the others have.
    """
    rows: dict[int, dict[str, int]] = defaultdict(dict)
    found: dict[str, Array] = {}
    with backend.db.read() as connection:
        for project_id, digest, row in connection.execute(_EMBEDDED, {"digests": list(digests)}):
            rows[project_id][digest] = row
        customer = connection.scalar(_CUSTOMER, {"space": space.id}) if rows else None
        for project_id in rows.keys() if customer is None else rows.keys() & {customer}:
            theirs = records.reload(connection, project_id).space
            if encoder.matches(theirs.info):
                wanted = np.array(list(rows[project_id].values()))
                vectors = backend.vectors.read(spaces.table(connection, theirs), wanted)
                found.update(zip(rows[project_id], vectors, strict=True))
    return found


def write_all(backend: Backend, project_id: int, file: IO[bytes]) -> None:
    """Every embedded image of a project as .npz, in the order they were added."""
    with backend.db.read() as connection:
        space = records.reload(connection, project_id).space
        table = spaces.table(connection, space)
        embedded = pool.at(project_id, Stage.EMBEDDED)
        shape = pool.count(connection, embedded), table.dimensions
        query = select(images.c.name, images.c.row).where(embedded).order_by(images.c.id)
        found = connection.execute(query.execution_options(yield_per=table.chunk_rows()))
        columns = (zip(*page, strict=True) for page in found.partitions())
        npz.write(file, shape, ((names, backend.vectors.read(table, np.array(rows))) for names, rows in columns))
