"""Labels out: one snapshot of a project, streamed in any format."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from sqlalchemy import Connection, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import audits, auto_labels, sample, settling
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer, images, label_events
from whichnext.services.coordinator.exchange.formats import Format
from whichnext.services.coordinator.exchange.rows import HUMAN, Row, Snapshot
from whichnext.services.coordinator.images import pool, sources
from whichnext.services.coordinator.labelling.consensus import source_of
from whichnext.services.coordinator.labelling.tags import TagReader, Tags
from whichnext.shared import decoding
from whichnext.shared.api.base import moment
from whichnext.shared.api.exchange import Include
from whichnext.shared.errors import BadImage
from whichnext.shared.store import Absent

_CHUNK_BYTES = 256 * 1024
_JPEG = b"\xff\xd8"
_JPEG_HEADER_BYTES = 128 * 1024


def stream(
    backend: Backend, project: Project, links: Links, form: Format, include: Include, audit_id: int | None = None
) -> Iterator[bytes]:
    """The model's labels are those of one audit, by default the newest. An unknown one is refused at once."""
    if include != "human":
        settling.settle(backend, project)
    if audit_id is not None:
        with backend.db.read() as connection:
            audits.one(connection, project, audit_id)
    return _chunks(backend, project, links, form, include, audit_id)


def _chunks(
    backend: Backend, project: Project, links: Links, form: Format, include: Include, audit_id: int | None
) -> Iterator[bytes]:
    with backend.db.read() as connection:
        now, audit = records.reload(connection, project.id), None
        if include != "human":
            audit = audits.one(connection, now, audit_id) if audit_id else sample.newest(connection, now.id)
        snapshot = Snapshot(
            now.name,
            list(now.classes),
            now.config.task == "multi",
            audit is not None,
            lambda: _rows(connection, _Files(backend, now, links), include, audit),
        )
        chunk = bytearray()
        for piece in form.write(snapshot):
            chunk += piece.encode() if isinstance(piece, str) else piece
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


@dataclass(frozen=True)
class _Files:
    backend: Backend
    project: Project
    links: Links


@dataclass(slots=True)
class _Picture:
    files: _Files
    image: Record

    def url(self) -> str | None:
        return self.files.links.url(self.image)

    def size(self) -> tuple[int, int]:
        for read in (self._jpeg_header, self.read) if self.image.digest else ():
            with suppress(BadImage, OSError, Absent):
                return decoding.upright_size(read())
        return 0, 0

    def read(self) -> bytes:
        if self.image.digest is None:
            raise BadImage("Only a vector was sent for it.")
        found = sources.for_encoder(self.files.project, self.image)
        try:
            return self.files.backend.store.get(found) if isinstance(found, str) else found
        except Absent as error:
            raise BadImage("It was deleted during the export.") from error

    def _jpeg_header(self) -> bytes:
        """Spares reading every photo whole. Empty for another format, or for a file in place that was touched."""
        image, files = self.image, self.files
        start = sources.start(files.backend, files.project, image, _JPEG_HEADER_BYTES)
        return start if start.startswith(_JPEG) else b""


_FILE = images.c["id", "digest", "path", "size", "modified"]


def _rows(connection: Connection, files: _Files, include: Include, audit: Record | None) -> Iterator[Row]:
    answered = _answered(connection, files, include)
    # Python and the database both order text by code point.
    return heapq.merge(answered, _automatic(connection, files, audit), key=lambda row: row.id) if audit else answered


def _answered(connection: Connection, files: _Files, include: Include) -> Iterator[Row]:
    project, reader = files.project, TagReader(files.project)
    said = (*label_events.c["annotator", "created_at"], *images.c["name", "class_id", "tags"])
    # By id, so that the tables are read in their own order and then sorted. In order of name, each row is a seek.
    labelled = select(images.c.id).where(pool.at(project.id, answer=Answer.LABELED)).correlate(None)
    query = (
        select(*said, *_FILE)
        .join_from(images, label_events, label_events.c.id == images.c.event_id)
        .where(images.c.id.in_(labelled))
        .order_by(images.c.name)
    )
    if include != "all":
        query = query.where(images.c.source == HUMAN if include == "human" else images.c.source != HUMAN)
    with connection.execute(query.execution_options(yield_per=2000)) as found:
        for image in chain.from_iterable(found.partitions()):
            who, when, name, class_id, stored = image[: len(said)]
            names, source = _names(project, reader, class_id or reader.tags(stored)), source_of(who)
            yield Row(name, *names, source, who if source == HUMAN else "", _written(when), _Picture(files, image))


def _automatic(connection: Connection, files: _Files, audit: Record) -> Iterator[Row]:
    project, reader = files.project, TagReader(files.project)
    bound, when = audits.guarantee(audit), _written(audit.created_at)
    query = auto_labels.certified(audit, images.c.name, *_FILE).order_by(images.c.name)
    with connection.execute(query.execution_options(yield_per=2000)) as found:
        for image in found:
            if (answer := auto_labels.answer_of(project, audit, image.given)) is not None:
                yield Row(image.name, *_names(project, reader, answer), "auto", "", when, _Picture(files, image), bound)


@lru_cache(1024)  # the labels of one request share their time
def _written(seconds: float) -> str:
    return moment(seconds).isoformat()


def _names(project: Project, reader: TagReader, answer: int | Tags) -> tuple[list[str], list[str]]:
    """Of the class or the tags, and of the tags that were not judged."""
    if isinstance(answer, Tags):
        return reader.names(answer.present), reader.names(answer.unknown)
    return [project.class_names[answer]], []
