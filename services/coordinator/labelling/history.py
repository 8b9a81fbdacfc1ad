"""The append-only label history, and what is derived from it: standing answers and each image's label."""

import time
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from whichnext.services.coordinator.auditing import auto_labels, sample
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, answers, images, label_events, leases
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion, decide
from whichnext.services.coordinator.labelling.tags import TagReader, Tags, answer_columns, index_tags
from whichnext.shared import metrics
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import LabelEvent, LabelHistory
from whichnext.shared.api.pool import Source

WITH_OPINIONS = (Answer.LABELED, Answer.DISPUTED)

_DOUBTFUL_BELOW = 0.7
_EVENTS = metrics.counter("label_events", "Labels, skips and undos recorded.", "kind")

_IDS: Any = bindparam("ids", expanding=True)
_APPEND = insert(label_events).returning(label_events.c.id, label_events.c.image_id, label_events.c.annotator)
_WITHDRAW = delete(answers).where(answers.c.image_id == bindparam("image"), answers.c.annotator == bindparam("who"))
_STANDING = select(answers).where(answers.c.image_id.in_(_IDS))
_DERIVE = update(images).where(images.c.id == bindparam("image"))
_RELEASE = delete(leases).where(leases.c.image_id.in_(_IDS)).returning(leases)
_DECIDING = (
    select(
        *images.c["id", "rank"],
        *(column.label(f"old_{column.name}") for column in images.c["answer", "class_id", "tags"]),
        answers,
        *label_events.c["round", "agreed", "confidence"],
    )
    .select_from(images.outerjoin(answers).outerjoin(label_events, label_events.c.id == answers.c.event_id))
    .where(images.c.id.in_(_IDS))
    .order_by(images.c.id, answers.c.event_id)
)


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
            suggested = {lease.image_id: lease for lease in connection.execute(_RELEASE, {"ids": answered})}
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


def decide_again(connection: Connection, project: Project) -> None:
    """After a change to how many opinions are asked for."""
    answered = select(images.c.id).where(pool.at(project.id), images.c.answer.in_(WITH_OPINIONS))
    for part in chunks(connection.execute(answered).scalars().all()):
        _derive(connection, project, part)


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
    answer = row.class_id if row.tags is None else reader.tags(row.tags)
    return Opinion(row.image_id, row.annotator, answer, bool(row.final))


def _append(
    connection: Connection,
    project: Project,
    opinions: Sequence[Opinion],
    action: Literal["label", "merge", "undo"],
    suggested: dict[int, Record],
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
        said: dict[str, Any] = {"kind": kind, "label": label, "labels": labels, "agreed": None, "confidence": None}
        if kind == "label" and (lease := suggested.get(opinion.image_id)) and lease.suggested is not None:
            said["agreed"] = set(lease.suggested) == set([label] if labels is None else labels)
            said["confidence"] = lease.confidence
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
            **answer_columns(project, opinion.answer),
            "final": opinion.final,
            "event_id": event_ids[opinion.image_id, opinion.annotator],
        }
        for opinion in opinions
    ]
    connection.execute(insert(answers), rows)
    _derive(connection, project, [opinion.image_id for opinion in opinions])


def _derive(connection: Connection, project: Project, image_ids: Collection[int]) -> None:
    reader, rows, retagged, retrain = TagReader(project), [], {}, False
    for image_id, group in groupby(connection.execute(_DECIDING, {"ids": list(image_ids)}), lambda row: row.id):
        found = list(group)
        opinions = [_opinion(reader, row) for row in found if row.event_id]
        decision = decide(opinions, _opinions_wanted(project, found), voting=project.config.opinions > 1)
        by, old = found[decision.by or 0], found[0]
        label = answer_columns(project, decision.answer)
        flags = {"wants_opinion": decision.wants_opinion or None, "contested": decision.contested or None}
        origin = {"source": by.event_id and source_of(by.annotator), "event_id": by.event_id, "round": by.round}
        rows.append({"image": image_id, "answer": decision.state, **label, **flags, **origin})
        if label["tags"] != old.old_tags:
            retagged[image_id] = label["tags"][0] if label["tags"] else []
        trained_on = (old.old_class_id, old.old_tags) if old.old_answer == Answer.LABELED else (None, None)
        retrain |= trained_on != (label["class_id"], label["tags"])
    connection.execute(_DERIVE, rows)
    index_tags(connection, retagged)
    sample.answered(connection, project.id, image_ids)
    auto_labels.restore(connection, project, [row["image"] for row in rows if row["answer"] == Answer.NONE])
    if retrain:
        records.revise(connection, project.id)


def _opinions_wanted(project: Project, found: Sequence[Record]) -> int:
    """An image is doubtful if an answer differed from its suggestion, or that was unsure."""
    on = project.config.opinions_on
    if on == "doubtful":
        chosen = any(
            row.confidence is not None and (not row.agreed or row.confidence < _DOUBTFUL_BELOW) for row in found
        )
    else:
        chosen = on == "all" or found[0].rank % 10_000 < on * 10_000
    return project.config.opinions if chosen else 1
