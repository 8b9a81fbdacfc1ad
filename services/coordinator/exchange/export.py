"""Labels out: one snapshot of a project, streamed in any format."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from whichnext.services.coordinator import history, pool, records, sources
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import Answer, images, label_events
from whichnext.services.coordinator.exchange.formats import Format
from whichnext.services.coordinator.exchange.rows import HUMAN, Row, Snapshot
from whichnext.services.coordinator.links import Links
from whichnext.services.coordinator.records import Project, Record
from whichnext.services.coordinator.tags import TagReader
from whichnext.shared import decoding
from whichnext.shared.api.base import moment
from whichnext.shared.api.exchange import Include
from whichnext.shared.errors import BadImage

_CHUNK_BYTES = 256 * 1024
_JPEG = b"\xff\xd8"
_JPEG_HEADER_BYTES = 128 * 1024


def stream(backend: Backend, project: Project, links: Links, form: Format, include: Include) -> Iterator[bytes]:
    with backend.db.read() as connection:
        now = records.reload(connection, project.id)
        snapshot = Snapshot(
            now.name,
            list(now.classes),
            now.config.task == "multi",
            lambda: _rows(connection, _Files(backend, now, links), include),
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


@dataclass(frozen=True, slots=True)
class _Picture:
    files: _Files
    image: Record

    def url(self) -> str | None:
        return self.files.links.url(self.image)

    def size(self) -> tuple[int, int]:
        for read in (self._jpeg_header, self.read):
            with suppress(BadImage, OSError):
                return decoding.upright_size(read())
        return 0, 0

    def read(self) -> bytes:
        if self.image.digest is None:
            raise BadImage("Only a vector was sent for it.")
        found = sources.for_encoder(self.files.project, self.image)
        if isinstance(found, str) and not self.files.backend.store.has(found):
            raise BadImage("It was deleted during the export.")
        return self.files.backend.store.get(found) if isinstance(found, str) else found

    def _jpeg_header(self) -> bytes:
        """Spares reading every photo whole. Empty for another format, or for a file in place that was touched."""
        image, files = self.image, self.files
        if image.digest is None:
            return b""
        path = Path(image.path) if image.path else files.backend.store.path(files.project.image_key(image.digest))
        if image.path and ((state := path.stat()).st_size, state.st_mtime_ns) != (image.size, image.modified):
            return b""
        with path.open("rb") as file:
            start = file.read(_JPEG_HEADER_BYTES)
        return start if start.startswith(_JPEG) else b""


def _rows(connection: Connection, files: _Files, include: Include) -> Iterator[Row]:
    project, reader = files.project, TagReader(files.project)
    said = (*label_events.c["annotator", "created_at"], *images.c["name", "class_id", "tags"])
    query = (
        select(*said, *images.c["id", "digest", "path", "size", "modified"])
        .join_from(images, label_events, label_events.c.id == images.c.event_id)
        .where(pool.at(project.id, answer=Answer.LABELED))
        .order_by(images.c.name)
    )
    if include != "all":
        query = query.where(images.c.source == HUMAN if include == "human" else images.c.source != HUMAN)
    with connection.execute(query) as found:
        for image in found.yield_per(2000):
            who, when, name, class_id, stored = image[: len(said)]
            if stored is None:
                labels, unknown = [project.class_names[class_id]], []
            else:
                tags = reader.tags(stored)
                labels, unknown = reader.names(tags.present), reader.names(tags.unknown)
            source = history.source_of(who)
            annotator = who if source == HUMAN else ""
            yield Row(name, labels, unknown, source, annotator, moment(when).isoformat(), _Picture(files, image))
