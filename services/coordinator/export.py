"""Labels out, streamed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlalchemy import select

from whichnext.services.coordinator import pool
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import Answer, classes, images, label_events
from whichnext.services.coordinator.records import Project
from whichnext.shared import spreadsheet
from whichnext.shared.api.base import moment
from whichnext.shared.registry import Registry

COLUMNS = ("id", "label", "source", "annotator", "labeled_at")

Rows = list[tuple[str, ...]]


@dataclass(frozen=True)
class Format:
    media_type: str
    suffix: str
    write: Callable[[Iterator[Rows]], Iterator[str]]


def _csv(pages: Iterator[Rows]) -> Iterator[str]:
    yield spreadsheet.lines([COLUMNS])
    yield from map(spreadsheet.lines, pages)


def _jsonl(pages: Iterator[Rows]) -> Iterator[str]:
    for page in pages:
        yield "".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in page)


FORMATS = Registry(
    "export format",
    "whichnext.export_formats",
    {"csv": Format("text/csv", "csv", _csv), "jsonl": Format("application/x-ndjson", "jsonl", _jsonl)},
)


def human_labels(backend: Backend, project: Project) -> Iterator[Rows]:
    """From one snapshot, by id."""
    query = (
        select(images.c.name, classes.c.name, label_events.c.annotator, label_events.c.created_at)
        .join_from(images, classes, classes.c.id == images.c.class_id)
        .join(label_events, label_events.c.id == images.c.event_id)
        .where(pool.at(project.id, answer=Answer.LABELED))
        .order_by(images.c.name)
    )
    with backend.db.read() as connection:
        for page in connection.execute(query).partitions(2000):
            yield [(name, label, "human", who, moment(when).isoformat()) for name, label, who, when in page]
