"""The labels that are likeliest to be wrong, and confirming those that are right after all."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Text, cast, delete, exists, insert, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.quality_tables import confirmations
from whichnext.services.coordinator.db.schema import Answer, images, label_events
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.inspection.located import at_rows
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.labelling.tags import TagReader
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.labelling import Accepted
from whichnext.shared.api.quality import LabelIssue, LabelIssues
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import ReviewRequest
from whichnext.shared.errors import Invalid

_CHANGED_SINCE = exists().where(
    label_events.c.image_id == confirmations.c.image_id,
    label_events.c.id > confirmations.c.last_event,
    label_events.c.kind != "skip",
    label_events.c.label.is_distinct_from(confirmations.c.label)
    | cast(label_events.c.labels, Text).is_distinct_from(cast(confirmations.c.labels, Text)),
)


def find(backend: Backend, trainer: Trainer, project: Project, limit: int, links: Links) -> LabelIssues:
    version = trainer.version(project, complete=True)
    if version is None or not version.labels or len(version.classes) < (1 if version.task == "multi" else 2):
        return LabelIssues(items=[], model_version=version and version.number)
    standing = select(images.c.row).join(confirmations).where(confirmations.c.project_id == project.id, ~_CHANGED_SINCE)
    with backend.db.read() as connection:
        table = spaces.table(connection, spaces.load(connection, version.space_id))
        confirmed = np.array(connection.execute(standing.where(images.c.row.is_not(None))).scalars().all(), np.int64)
    review = backend.training.review(ReviewRequest(model=version.key, table=table, confirmed=confirmed, count=limit))
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        found = at_rows(connection, project, version, review.rows.tolist())
    reader = TagReader(project)
    issues = (
        _issue(project, reader, links, found[row], version.classes, *said)
        for row, *said in zip(review.rows.tolist(), review.labels, review.suggested, review.chances, strict=True)
        if row in found
    )
    return LabelIssues(items=[issue for issue in issues if issue], model_version=version.number)


def confirm(backend: Backend, project: Project, ids: Sequence[str], receipt: Receipt) -> Accepted:
    """All or nothing."""
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        found, reader = pool.by_name(connection, project.id, set(ids)), TagReader(project)
        for name in ids:
            if name not in found:
                raise Invalid(f"{pool.no_such_image(name)} Nothing was confirmed.")
            if found[name].answer != Answer.LABELED:
                raise Invalid(f"{name!r} has no label to confirm. Label it first. Nothing was confirmed.")
        common = {"project_id": project.id, "last_event": history.last_event(connection, project.id)}
        for part in chunks(list(found.values())):
            connection.execute(delete(confirmations).where(confirmations.c.image_id.in_([one.id for one in part])))
            rows = [
                {"image_id": one.id, "label": project.class_names.get(one.class_id), "labels": reader.present(one.tags)}
                for one in part
            ]
            connection.execute(insert(confirmations), [row | common for row in rows])
        return receipt.keep(connection, Accepted(accepted=len(found)))


def withdraw(backend: Backend, project: Project, name: str, receipt: Receipt) -> None:
    with backend.db.write() as connection:
        image = pool.one(connection, project.id, name)
        connection.execute(delete(confirmations).where(confirmations.c.image_id == image.id))
        receipt.keep(connection, None)


def _issue(
    project: Project,
    reader: TagReader,
    links: Links,
    image: Record,
    classes: list[str],
    given: Array,
    suggested: Array,
    chance: float,
) -> LabelIssue | None:
    """None if the label has changed since the version was fitted."""
    if image.answer != Answer.LABELED:
        return None
    common = {"id": image.name, "url": links.url(image), "source": image.source, "score": chance}
    if image.tags is None:
        label = project.class_names[image.class_id]
        return LabelIssue(**common, label=label, suggested=classes[suggested]) if label == classes[given] else None
    tags, better = ([classes[tag] for tag in np.flatnonzero(row == 1)] for row in (given, suggested))
    if tags != reader.present(image.tags):
        return None
    return LabelIssue(
        **common,
        label=next((tag for tag in tags if tag not in better), None),
        suggested=next((tag for tag in better if tag not in tags), None),
        labels=tags,
        suggested_labels=better,
        unknown=reader.names(reader.tags(image.tags).unknown) or None,
    )
