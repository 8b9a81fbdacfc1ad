"""A sample of the pool that takes no notice of labels."""

import numpy as np
from sqlalchemy import Connection, select

from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.shared.arrays import Array


def fair_sample(connection: Connection, project_id: int, count: int) -> Array:
    """The first rows of the shuffled pool, labelled or not."""
    query = select(images.c.rank, images.c.row).order_by(images.c.rank).limit(count)
    ranks, rows = np.hstack(
        [integer_columns(connection, query.where(pool.at(project_id, Stage.EMBEDDED, answer))) for answer in Answer]
    )
    return np.asarray(rows[np.argsort(ranks, kind="stable")[:count]])
