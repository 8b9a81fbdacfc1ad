"""How much predictions still change for each label, on a fixed random sample of the pool."""

from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import delete, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import trends
from whichnext.services.coordinator.images.sampling import fair_sample
from whichnext.services.coordinator.models import verdicts
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.arrays import Array, true_columns
from whichnext.shared.contracts.training import THRESHOLD_SAMPLE, PredictRequest

_GROWTH = 1.25
_FEWEST_NEW = 10


class Checkpoint(BaseModel):
    key: list[Any]  # predictions compare only while this stays the same
    labels: int
    rows: list[int]
    given: list[list[int]]


class Summary(BaseModel):
    labels: int
    since: int | None = None  # the label count that predictions were compared with
    changed: float | None = None  # the share of unlabelled images whose prediction changed since then
    confidence: list[float] = []  # evenly spaced quantiles, over unlabelled images
    confidence_then: list[float] = []  # the same at `since`


def follow(backend: Backend, project: Project, version: Record, labelled: Array, seen: Array) -> None:
    """Call with each new version. `seen` marks the classes that have labels.

    Predictions are compared only each time the labels have grown by a quarter.
    """
    mine = trends.c.project_id == project.id
    with backend.db.read() as connection:
        stored = connection.execute(select(trends).where(mine)).first()
    key = [version.space_id, version.learner, version.classes, version.thresholds]
    # About how many unlabelled images a fresh sample would have.
    images = max(project.space.added - project.space.removed, 1)
    sampled = min(THRESHOLD_SAMPLE, images) * (1 - version.labels / images)
    last = Checkpoint.model_validate(stored.checkpoint) if stored else None
    if last and (last.key != key or version.labels < last.labels or 2 * len(last.rows) < sampled):
        last = None
    if stored and last and version.labels < max(_GROWTH * last.labels, last.labels + _FEWEST_NEW):
        if (unseen := _unseen(version, seen, last)) != stored.unseen:
            with backend.db.write() as connection:
                connection.execute(update(trends).where(mine).values(unseen=unseen))
        return
    with backend.db.read() as connection:
        if records.reload(connection, project.id).space.id != version.space_id:
            return
        sample = fair_sample(connection, project.id, THRESHOLD_SAMPLE)
        table = spaces.table(connection, spaces.load(connection, version.space_id))
    earlier = dict(zip(last.rows, last.given, strict=True)) if last else {}
    rows = np.setdiff1d(np.union1d(sample, [*earlier]).astype(np.int64), labelled)
    scores = backend.training.predict(PredictRequest(model=version.key, table=table, rows=rows)).values
    chosen = verdicts.decided(version, scores)
    given = dict(zip(rows.tolist(), true_columns(chosen), strict=True))
    summary = Summary(labels=version.labels)
    if stored and last and (changes := [given[row] != before for row, before in earlier.items() if row in given]):
        summary.since, summary.changed = last.labels, float(np.mean(changes))
        summary.confidence_then = Summary.model_validate(stored.summary).confidence
    if len(rows):
        confidence = verdicts.certainties(version, scores, chosen).prod(axis=1)
        summary.confidence = np.quantile(confidence, (np.arange(80) + 0.5) / 80).round(5).tolist()
    kept = {row: given[row] for row in sample.tolist() if row in given}
    checkpoint = Checkpoint(key=key, labels=version.labels, rows=[*kept], given=[*kept.values()])
    values = {
        "unseen": _unseen(version, seen, checkpoint),
        "checkpoint": checkpoint.model_dump(),
        "summary": summary.model_dump(),
    }
    with backend.db.write() as connection:
        connection.execute(delete(trends).where(mine))
        connection.execute(insert(trends), {"project_id": project.id, **values})


def _unseen(version: Record, seen: Array, checkpoint: Checkpoint) -> list[str]:
    """A class that the model finds by its name alone is never asked about, and needs no label."""
    found = {column for columns in checkpoint.given for column in columns}
    return [name for column, name in enumerate(version.classes) if not seen[column] and column not in found]
