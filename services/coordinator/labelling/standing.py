"""The answers that stand on some images, and the label that follows from them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from whichnext.services.coordinator.auditing import auto_labels, sample
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import Answer, answers, images, label_events
from whichnext.services.coordinator.images import tallies
from whichnext.services.coordinator.labelling.consensus import Opinion, decide, source_of
from whichnext.services.coordinator.labelling.tags import TagReader, Tags, answer_columns, index_tags

_DOUBTFUL_BELOW = 0.7

_LOAD = (
    select(
        *images.c["id", "rank", "stage", "answer", "class_id", "tags"],
        *answers.c["annotator", "class_id", "tags", "final", "event_id"],
        *label_events.c["round", "agreed", "confidence"],
    )
    .select_from(images.outerjoin(answers).outerjoin(label_events, label_events.c.id == answers.c.event_id))
    .where(images.c.id.in_(bindparam("ids", expanding=True)))
)
_SETTLE = update(images).where(images.c.id == bindparam("image"))


class Said(NamedTuple):
    """An opinion, and the event that gave it."""

    opinion: Opinion
    event_id: int
    round: int
    agreed: bool | None  # with the suggestion that came with the image, if one did
    confidence: float | None  # of that suggestion


@dataclass(slots=True)
class Image:
    id: int
    rank: int
    stage: int
    answer: int
    class_id: int | None
    tags: Any
    said: dict[str, Said] = field(default_factory=dict)  # by annotator


def load(connection: Connection, project: Project, image_ids: Collection[int]) -> dict[int, Image]:
    """Those that exist."""
    reader, found = TagReader(project), dict[int, Image]()
    for row in connection.execute(_LOAD, {"ids": list(image_ids)}).all():
        image = found.get(row[0]) or found.setdefault(row[0], Image(*row[:6]))
        annotator, class_id, tags, final, *event = row[6:]
        if annotator is not None:
            opinion = Opinion(image.id, annotator, class_id if tags is None else reader.tags(tags), bool(final))
            image.said[annotator] = Said(opinion, *event)
    return found


def settle(connection: Connection, project: Project, changed: Collection[Image]) -> None:
    """Give each image the label that follows from what is now `said` of it."""
    columns, voting = cache(lambda answer: answer_columns(project, answer)), project.config.opinions > 1
    rows, states, retagged, retrain = [], [], {}, False
    for image in changed:
        said = sorted(image.said.values(), key=attrgetter("event_id"))
        decision = decide([one.opinion for one in said], _opinions_wanted(project, image, said), voting=voting)
        by, label = None if decision.by is None else said[decision.by], columns(decision.answer)
        rows.append(
            {
                "image": image.id,
                "answer": int(decision.state),
                **label,
                "wants_opinion": decision.wants_opinion or None,
                "contested": decision.contested or None,
                "source": by and source_of(by.opinion.annotator),
                "event_id": by and by.event_id,
                "round": by and by.round,
            }
        )
        states.append(tallies.state(image.stage, decision.state, **label))
        if label["tags"] != image.tags:
            retagged[image.id] = decision.answer.present if isinstance(decision.answer, Tags) else ()
        trained_on = (image.class_id, image.tags) if image.answer == Answer.LABELED else (None, None)
        retrain |= trained_on != (label["class_id"], label["tags"])
    if not rows:
        return
    connection.execute(_SETTLE, rows)
    tallies.shift(
        connection, project.id, (tallies.state(i.stage, i.answer, i.class_id, i.tags) for i in changed), states
    )
    index_tags(connection, retagged)
    sample.answered(connection, project.id, [image.id for image in changed])
    auto_labels.restore(connection, project, [image.id for image in changed if not image.said])
    if retrain:
        records.revise(connection, project.id)


def _opinions_wanted(project: Project, image: Image, said: Iterable[Said]) -> int:
    """An image is doubtful if an answer differed from its suggestion, or that was unsure."""
    on = project.config.opinions_on
    if on == "doubtful":
        chosen = any(
            one.confidence is not None and (not one.agreed or one.confidence < _DOUBTFUL_BELOW) for one in said
        )
    else:
        chosen = on == "all" or image.rank % 10_000 < on * 10_000
    return project.config.opinions if chosen else 1
