"""The append-only label history, and what is derived from it: standing answers and each image's label."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from whichnext.services.coordinator import records
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, answers, images, label_events, leases
from whichnext.services.coordinator.records import Project
from whichnext.shared import metrics
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import LabelEvent, LabelHistory

_EVENTS = metrics.counter("label_events", "Labels, skips and undos recorded.", "kind")

_APPEND = insert(label_events).returning(label_events.c.id, label_events.c.image_id, label_events.c.annotator)
_WITHDRAW = delete(answers).where(answers.c.image_id == bindparam("image"), answers.c.annotator == bindparam("who"))
_STANDING = select(answers).where(answers.c.image_id.in_(bindparam("ids", expanding=True)))
_DERIVE = update(images).where(images.c.id == bindparam("image"))
_RELEASE = delete(leases).where(leases.c.image_id.in_(bindparam("ids", expanding=True)))
_DECIDING = (
    select(images.c.id, images.c.class_id, answers.c.class_id, answers.c.event_id, label_events.c.round)
    .select_from(images.outerjoin(answers).outerjoin(label_events, label_events.c.id == answers.c.event_id))
    .where(images.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(answers.c.class_id.is_not(None), answers.c.event_id)
)


@dataclass(frozen=True)
class Opinion:
    image_id: int
    annotator: str
    class_id: int | None  # None for a skip


def record(connection: Connection, project: Project, opinions: Sequence[Opinion]) -> None:
    """At most one for each image and annotator. One that already stands leaves no trace."""
    for part in chunks(opinions):
        ids = [opinion.image_id for opinion in part]
        standing = {Opinion(a.image_id, a.annotator, a.class_id) for a in connection.execute(_STANDING, {"ids": ids})}
        if new := [opinion for opinion in part if opinion not in standing]:
            event_ids = _append(connection, project, new, undo=False)
            rows = [{**vars(o), "event_id": event_ids[o.image_id, o.annotator]} for o in new]
            connection.execute(insert(answers), rows)
            connection.execute(_RELEASE, {"ids": ids})
            _derive(connection, project, ids)


def undo(connection: Connection, project: Project, which: ColumnElement[bool]) -> None:
    """Withdraw the standing answers that match."""
    found = connection.execute(select(answers.c.image_id, answers.c.annotator).where(which)).all()
    for part in chunks([Opinion(image_id, annotator, None) for image_id, annotator in found]):
        _append(connection, project, part, undo=True)
        _derive(connection, project, [opinion.image_id for opinion in part])


def of_image(connection: Connection, image_id: int) -> LabelHistory:
    events = connection.execute(select(label_events).where(label_events.c.image_id == image_id).order_by("id"))
    return LabelHistory(
        items=[
            LabelEvent(
                kind=e.kind,
                label=e.label,
                source="human",
                annotator=e.annotator or None,
                created_at=moment(e.created_at),
            )
            for e in events
        ]
    )


def last_event(connection: Connection, project_id: int) -> int:
    newest = select(func.max(label_events.c.id)).where(label_events.c.project_id == project_id)
    return connection.execute(newest).scalar() or 0


def _append(
    connection: Connection, project: Project, opinions: Sequence[Opinion], *, undo: bool
) -> dict[tuple[int, str], int]:
    """Write their events, and clear the answers that those supersede."""
    common = {"project_id": project.id, "round": project.revision, "created_at": time.time()}
    events: list[dict[str, Any]] = []
    for opinion in opinions:
        label = None if opinion.class_id is None else project.class_names[opinion.class_id]
        kind = "undo" if undo else "skip" if label is None else "label"
        events.append(
            {**common, "image_id": opinion.image_id, "annotator": opinion.annotator, "kind": kind, "label": label}
        )
        _EVENTS.labels(kind).inc()
    connection.execute(_WITHDRAW, [{"image": o.image_id, "who": o.annotator} for o in opinions])
    return {(event.image_id, event.annotator): event.id for event in connection.execute(_APPEND, events)}


def _derive(connection: Connection, project: Project, image_ids: Collection[int]) -> None:
    """An image's label is the newest standing one. A skip counts only where no label stands."""
    deciding = {row[0]: row[1:] for row in connection.execute(_DECIDING, {"ids": list(image_ids)})}
    rows = []
    for image_id, (_, class_id, event_id, arrived) in deciding.items():
        answer = Answer.NONE if event_id is None else Answer.SKIPPED if class_id is None else Answer.LABELED
        rows.append({"image": image_id, "answer": answer, "class_id": class_id, "event_id": event_id, "round": arrived})
    connection.execute(_DERIVE, rows)
    if any(before != after for before, after, _, _ in deciding.values()):
        records.revise(connection, project.id)
