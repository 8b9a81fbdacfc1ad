"""The append-only label history. Each event also changes the standing answers, and so the image's label."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, answers, label_events, leases
from whichnext.services.coordinator.labelling import standing
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion, source_of
from whichnext.services.coordinator.labelling.standing import Image, Said
from whichnext.services.coordinator.labelling.tags import TagReader, Tags, answer_columns
from whichnext.shared import metrics
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import LabelEvent, LabelHistory

WITH_OPINIONS = (Answer.LABELED, Answer.DISPUTED)

_EVENTS = metrics.counter("label_events", "Labels, skips and undos recorded.", "kind")

_APPEND = insert(label_events)
# Writes are serial, so these are the ones just appended. Asking for them afterwards is quicker than RETURNING.
_NEWEST = select(label_events.c.id).where(label_events.c.project_id == bindparam("project"))
_NEWEST = _NEWEST.order_by(label_events.c.id.desc()).limit(bindparam("count"))
_LAST = select(func.max(label_events.c.id)).where(label_events.c.project_id == bindparam("project"))
_STAND = insert(answers)
_WITHDRAW = delete(answers).where(answers.c.image_id == bindparam("image"), answers.c.annotator == bindparam("who"))
_RELEASE = (
    delete(leases)
    .where(leases.c.image_id.in_(bindparam("ids", expanding=True)))
    .returning(*leases.c["image_id", "suggested", "confidence"])
)


def record(connection: Connection, project: Project, opinions: Sequence[Opinion]) -> None:
    """At most one for each image and annotator. One that already stands, or whose image has gone, leaves no trace."""
    for part in chunks(opinions):
        found = standing.load(connection, project, {opinion.image_id for opinion in part})
        already = {said.opinion for image in found.values() for said in image.said.values()}
        if new := [opinion for opinion in part if opinion not in already and opinion.image_id in found]:
            answered = [opinion.image_id for opinion in new if opinion.annotator != RULE]
            offered = {lease.image_id: lease for lease in connection.execute(_RELEASE, {"ids": answered})}
            _replace(connection, project, found, new, _append(connection, project, new, "label", offered))


def rewrite(
    connection: Connection, project: Project, image_ids: Sequence[int], change: Callable[[Any], int | Tags | None]
) -> None:
    """Put what `change` makes of them in place of these images' answers, after a merge. Each keeps its age."""
    for part in chunks(image_ids):
        found = standing.load(connection, project, part)
        moved = [
            said._replace(opinion=said.opinion._replace(answer=now))
            for image in found.values()
            for said in image.said.values()
            if (now := change(said.opinion.answer)) != said.opinion.answer
        ]
        if opinions := [said.opinion for said in moved]:
            _append(connection, project, opinions, "merge", {})
            _replace(connection, project, found, opinions, moved)


def undo(
    connection: Connection, project: Project, image_ids: Sequence[int], which: Callable[[Image, Opinion], bool]
) -> None:
    """Withdraw those of these images' answers that `which` picks."""
    for part in chunks(image_ids):
        found = standing.load(connection, project, part)
        if undone := [
            Opinion(image.id, annotator, None)
            for image in found.values()
            for annotator, said in image.said.items()
            if which(image, said.opinion)
        ]:
            _append(connection, project, undone, "undo", {})
            _replace(connection, project, found, undone, [])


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
    return connection.scalar(_LAST, {"project": project_id}) or 0


def touched_since(connection: Connection, project_id: int, event_id: int) -> set[int]:
    """The images that have a later event."""
    later = select(label_events.c.image_id).where(label_events.c.project_id == project_id, label_events.c.id > event_id)
    return set(connection.scalars(later))


def _append(
    connection: Connection,
    project: Project,
    opinions: Sequence[Opinion],
    action: Literal["label", "merge", "undo"],
    offered: Mapping[int, Record],
) -> list[Said]:
    """Write their events. `offered` are the leases under which the images were shown."""
    reader, now = TagReader(project), time.time()

    @cache
    def columns(answer: int | Tags | None) -> dict[str, Any]:
        return {
            "project_id": project.id,
            "kind": "skip" if action == "label" and answer is None else action,
            "label": project.class_names[answer] if isinstance(answer, int) else None,
            "labels": reader.names(answer.present) if isinstance(answer, Tags) else None,
            "agreed": None,
            "confidence": None,
            "round": project.revision,
            "created_at": now,
        }

    events = [{**columns(one.answer), "image_id": one.image_id, "annotator": one.annotator} for one in opinions]
    for event in events:
        if (lease := offered.get(event["image_id"])) and lease.suggested is not None and event["kind"] == "label":
            names = [event["label"]] if event["labels"] is None else event["labels"]
            event |= {"agreed": set(lease.suggested) == set(names), "confidence": lease.confidence}
    connection.execute(_APPEND, events)
    for kind, count in Counter(event["kind"] for event in events).items():
        _EVENTS.labels(kind).inc(count)
    ids = connection.scalars(_NEWEST, {"project": project.id, "count": len(events)}).all()
    return [
        Said(opinion, event_id, project.revision, event["agreed"], event["confidence"])
        for opinion, event, event_id in zip(opinions, events, reversed(ids), strict=True)
    ]


def _replace(
    connection: Connection, project: Project, found: Mapping[int, Image], old: Sequence[Opinion], new: Sequence[Said]
) -> None:
    """Clear what the annotators of `old` had said of those images, let `new` stand, and settle the labels."""
    superseded = [one for one in old if found[one.image_id].said.pop(one.annotator, None)]
    if superseded:
        connection.execute(_WITHDRAW, [{"image": one.image_id, "who": one.annotator} for one in superseded])
    columns, rows = cache(lambda answer: answer_columns(project, answer)), []
    for said in new:
        image_id, annotator, answer, final = said.opinion
        found[image_id].said[annotator] = said
        rows.append(
            {"image_id": image_id, "annotator": annotator, **columns(answer), "final": final, "event_id": said.event_id}
        )
    if rows:
        connection.execute(_STAND, rows)
    standing.settle(connection, project, [found[image_id] for image_id in dict.fromkeys(one.image_id for one in old)])
