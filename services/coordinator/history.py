"""The append-only label history, and what is derived from it: standing answers and each image's label."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from whichnext.services.coordinator import records
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, answers, image_tags, images, label_events, leases
from whichnext.services.coordinator.records import Project, Record
from whichnext.services.coordinator.tags import TagReader, Tags
from whichnext.shared import metrics
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import LabelEvent, LabelHistory
from whichnext.shared.api.pool import Source

RULE = " rule"  # the annotator of the project's rules. No person's name starts with a space.

_EVENTS = metrics.counter("label_events", "Labels, skips and undos recorded.", "kind")

_IDS: Any = bindparam("ids", expanding=True)
_APPEND = insert(label_events).returning(label_events.c.id, label_events.c.image_id, label_events.c.annotator)
_WITHDRAW = delete(answers).where(answers.c.image_id == bindparam("image"), answers.c.annotator == bindparam("who"))
_STANDING = select(answers).where(answers.c.image_id.in_(_IDS))
_DERIVE = update(images).where(images.c.id == bindparam("image"))
_RELEASE = delete(leases).where(leases.c.image_id.in_(_IDS)).returning(leases.c.image_id, leases.c.suggested)
_UNTAG = delete(image_tags).where(image_tags.c.image_id.in_(_IDS))
_DECIDING = (
    select(
        images.c.id,
        images.c.class_id.label("old_class_id"),
        images.c.tags.label("old_tags"),
        *answers.c["class_id", "tags", "annotator", "event_id"],
        label_events.c.round,
    )
    .select_from(images.outerjoin(answers).outerjoin(label_events, label_events.c.id == answers.c.event_id))
    .where(images.c.id.in_(_IDS))
    .order_by(
        answers.c.annotator != RULE, answers.c.class_id.is_not(None) | answers.c.tags.is_not(None), answers.c.event_id
    )
)


@dataclass(frozen=True)
class Opinion:
    image_id: int
    annotator: str
    answer: int | Tags | None  # a class id, tags, or None for a skip


def source_of(annotator: str) -> Source:
    return "rule" if annotator == RULE else "human"


def standing(connection: Connection, project: Project, which: ColumnElement[bool]) -> list[Opinion]:
    reader = TagReader(project)
    return [_opinion(reader, row) for row in connection.execute(select(answers).where(which).order_by("event_id"))]


def record(connection: Connection, project: Project, opinions: Sequence[Opinion]) -> None:
    """At most one for each image and annotator. One that already stands leaves no trace."""
    reader = TagReader(project)
    for part in chunks(opinions):
        found = connection.execute(_STANDING, {"ids": [opinion.image_id for opinion in part]})
        already = {_opinion(reader, row) for row in found}
        if new := [opinion for opinion in part if opinion not in already]:
            answered = [opinion.image_id for opinion in new if opinion.annotator != RULE]
            suggested = dict(connection.execute(_RELEASE, {"ids": answered}).all())
            _stand(connection, project, new, _append(connection, project, new, "label", suggested))


def rewrite(connection: Connection, project: Project, opinions: Sequence[Opinion]) -> None:
    """Put these in place of standing answers whose class was merged into another. Each keeps its age."""
    for part in chunks(opinions):
        found = connection.execute(_STANDING, {"ids": [opinion.image_id for opinion in part]})
        event_ids = {(row.image_id, row.annotator): row.event_id for row in found}
        _append(connection, project, part, "merge", {})
        _stand(connection, project, part, event_ids)


def undo(connection: Connection, project: Project, which: ColumnElement[bool]) -> None:
    """Withdraw the standing answers that match."""
    found = connection.execute(select(answers.c.image_id, answers.c.annotator).where(which)).all()
    for part in chunks([Opinion(image_id, annotator, None) for image_id, annotator in found]):
        _append(connection, project, part, "undo", {})
        _derive(connection, project, [opinion.image_id for opinion in part])


def of_image(connection: Connection, image_id: int) -> LabelHistory:
    events = connection.execute(select(label_events).where(label_events.c.image_id == image_id).order_by("id"))
    return LabelHistory(
        items=[
            LabelEvent(
                kind=event.kind,
                label=event.label,
                labels=event.labels,
                source=source_of(event.annotator),
                annotator=None if event.annotator in ("", RULE) else event.annotator,
                created_at=moment(event.created_at),
            )
            for event in events
        ]
    )


def last_event(connection: Connection, project_id: int) -> int:
    newest = select(func.max(label_events.c.id)).where(label_events.c.project_id == project_id)
    return connection.execute(newest).scalar() or 0


def _opinion(reader: TagReader, row: Record) -> Opinion:
    return Opinion(row.image_id, row.annotator, row.class_id if row.tags is None else reader.tags(row.tags))


def _append(
    connection: Connection,
    project: Project,
    opinions: Sequence[Opinion],
    action: Literal["label", "merge", "undo"],
    suggested: dict[int, list[str] | None],
) -> dict[tuple[int, str], int]:
    """Write their events, and clear the answers that those supersede."""
    common, reader = (
        {"project_id": project.id, "round": project.revision, "created_at": time.time()},
        TagReader(project),
    )
    events: list[dict[str, Any]] = []
    for opinion in opinions:
        label = project.class_names[opinion.answer] if isinstance(opinion.answer, int) else None
        labels = reader.names(opinion.answer.present) if isinstance(opinion.answer, Tags) else None
        kind = "skip" if action == "label" and opinion.answer is None else action
        shown = suggested.get(opinion.image_id) if kind == "label" else None
        agreed = None if shown is None else set(shown) == set([label] if labels is None else labels)
        said = {"kind": kind, "label": label, "labels": labels, "agreed": agreed}
        events.append({**common, "image_id": opinion.image_id, "annotator": opinion.annotator, **said})
        _EVENTS.labels(kind).inc()
    connection.execute(_WITHDRAW, [{"image": o.image_id, "who": o.annotator} for o in opinions])
    return {(event.image_id, event.annotator): event.id for event in connection.execute(_APPEND, events)}


def _stand(
    connection: Connection, project: Project, opinions: Sequence[Opinion], event_ids: dict[tuple[int, str], int]
) -> None:
    rows = [
        {
            "image_id": opinion.image_id,
            "annotator": opinion.annotator,
            "class_id": opinion.answer if isinstance(opinion.answer, int) else None,
            "tags": opinion.answer.stored(project) if isinstance(opinion.answer, Tags) else None,
            "event_id": event_ids[opinion.image_id, opinion.annotator],
        }
        for opinion in opinions
    ]
    connection.execute(insert(answers), rows)
    _derive(connection, project, [opinion.image_id for opinion in opinions])


def _derive(connection: Connection, project: Project, image_ids: Collection[int]) -> None:
    """An image's label is a person's newest. Failing that a skip counts, and failing that a rule."""
    deciding = {row.id: row for row in connection.execute(_DECIDING, {"ids": list(image_ids)})}.values()
    rows = []
    for row in deciding:
        labelled = row.class_id is not None or row.tags is not None
        answer = Answer.LABELED if labelled else Answer.NONE if row.event_id is None else Answer.SKIPPED
        said = {"class_id": row.class_id, "tags": row.tags, "event_id": row.event_id, "round": row.round}
        rows.append({"image": row.id, "answer": answer, "source": row.event_id and source_of(row.annotator), **said})
    connection.execute(_DERIVE, rows)
    if retagged := [row for row in deciding if row.tags != row.old_tags]:
        connection.execute(_UNTAG, {"ids": [row.id for row in retagged]})
        if pairs := [{"image_id": row.id, "class_id": tag} for row in retagged if row.tags for tag in row.tags[0]]:
            connection.execute(insert(image_tags), pairs)
    if retagged or any(row.class_id != row.old_class_id for row in deciding):
        records.revise(connection, project.id)
