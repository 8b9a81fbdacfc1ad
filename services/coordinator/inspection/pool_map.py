"""A map of a fair sample of the pool, and of a sample of its labels."""

import numpy as np
from sqlalchemy import Connection

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import blind
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.models import verdicts
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.overview import MapPoint, PoolMap
from whichnext.shared.contracts.exploration import MapRequest
from whichnext.shared.contracts.training import PredictRequest

SAMPLE = 2_000
LABELLED = 500


def draw(backend: Backend, trainer: Trainer, project: Project, links: Links) -> PoolMap:
    """The sample ignores labels, so that the map holds still while people label."""
    version = trainer.version(project) if project.space.rows else None
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        table = spaces.table(connection, project.space)
        firsts = {answer: _first(connection, project, answer) for answer in Answer}
    sample = sorted((image for found in firsts.values() for image in found), key=lambda image: image.rank)[:SAMPLE]
    if not sample or version is None or version.space_id != project.space.id:
        return PoolMap(points=[])
    shown = sample + [image for image in firsts[Answer.LABELED] if image.rank > sample[-1].rank][:LABELLED]
    rows = np.array([image.row for image in shown], np.int64)
    request = MapRequest(table=table, geometry=version.geometry, sample=rows[: len(sample)], others=rows[len(sample) :])
    positions = backend.exploration.lay_out(request).values.astype(float).round(4).tolist()
    suggestions = {}
    if version.can_predict:
        rows = rows[[image.answer not in (Answer.LABELED, Answer.AUTO) and not image.blind for image in shown]]
        scores = backend.training.predict(PredictRequest(model=version.key, table=table, rows=rows)).values
        suggestions = dict(zip(rows.tolist(), verdicts.suggestions(version, scores), strict=True))
    return PoolMap(
        points=[
            MapPoint(**vars(info), x=x, y=y, suggestion=suggestions.get(image.row))
            for image, info, (x, y) in zip(shown, blind.described(project, links, shown), positions, strict=True)
        ]
    )


def _first(connection: Connection, project: Project, answer: Answer) -> list[Record]:
    query = blind.listed(connection, project.id).where(pool.at(project.id, Stage.EMBEDDED, answer))
    return list(connection.execute(query.order_by(images.c.rank).limit(SAMPLE)))
