"""Who holds which image."""

import time
from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection, delete, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import images, leases
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import Leases, Release, Renewal, Suggestion
from whichnext.shared.arrays import Array

_HELD_ROWS = 256


def reserve(
    connection: Connection, project_id: int, shown: Mapping[int, Suggestion | None], annotator: str, until: float
) -> None:
    """`shown` is by image id. The primary key refuses an image that someone holds."""
    connection.execute(delete(leases).where(leases.c.image_id.in_(shown), leases.c.expires_at <= time.time()))
    common = {"project_id": project_id, "annotator": annotator, "expires_at": until}
    connection.execute(
        insert(leases),
        [
            {**common, "image_id": i, "suggested": one and one.names, "confidence": one and one.confidence}
            for i, one in shown.items()
        ],
    )


def held_rows(connection: Connection, project_id: int) -> Array:
    """The vectors of the images reserved last: a batch should not ask again what those will answer."""
    query = (
        select(images.c.row)
        .join_from(leases, images)
        .where(leases.c.project_id == project_id, leases.c.expires_at > time.time(), images.c.row.is_not(None))
        .order_by(leases.c.expires_at.desc(), images.c.rank)
    )
    return np.array(connection.execute(query.limit(_HELD_ROWS)).scalars().all(), np.int64)


def change(backend: Backend, project: Project, request: Release, receipt: Receipt) -> Leases:
    """Renew or release the annotator's own. A lapsed lease can be renewed until another takes the image."""
    mine = (leases.c.project_id == project.id) & (leases.c.annotator == (request.annotator or ""))
    if request.ids is not None:
        named = select(images.c.id).where(images.c.project_id == project.id, images.c.name.in_(request.ids))
        mine &= leases.c.image_id.in_(named)
    until = time.time() + request.lease_seconds if isinstance(request, Renewal) else None
    with backend.db.write() as connection:
        names = connection.execute(select(images.c.name).join_from(leases, images).where(mine)).scalars().all()
        connection.execute(update(leases).where(mine).values(expires_at=until) if until else delete(leases).where(mine))
        return receipt.keep(connection, Leases(ids=sorted(names), lease_expires_at=moment(until) if until else None))
