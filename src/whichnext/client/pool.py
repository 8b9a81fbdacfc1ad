"""A project's images and vectors."""

import io
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from whichnext.client import files as reading
from whichnext.client.files import Files, Progress, StrPath
from whichnext.client.scope import Scope, body, in_order, parts
from whichnext.shared import limits, npz
from whichnext.shared.api.base import id_problem, printable
from whichnext.shared.api.labelling import BatchItem
from whichnext.shared.api.pool import ImageInfo, ImagePage, ImageState, Import, Job, Outcome, Outcomes
from whichnext.shared.api.projects import Status
from whichnext.shared.arrays import Array
from whichnext.shared.errors import BadImage, Invalid, NotFound, Unavailable

_SIGNED = "/signed/"
_POLL_SECONDS = 0.1
_CALL_NUMBERS = 8_000_000


class Pool(Scope):
    def upload(
        self, files: Files, *, id_prefix: str = "", replace: bool = False, progress: Progress | None = None
    ) -> list[Outcome]:
        """A folder, files, or a mapping from id to path or bytes. A bad file is `rejected` and stops no other."""
        query = {"id_prefix": id_prefix, "replace": replace}

        def send(call: list[tuple[str, bytes]]) -> list[Outcome]:
            return self._post(Outcomes, "/images", query=query, files=[("files", file) for file in call]).items

        def rejected(name: str, error: str) -> Outcome:
            return Outcome(id=printable(id_prefix + name), status="rejected", error=printable(error))

        entries = [(name, BadImage(why) if (why := id_problem(name)) else c) for name, c in reading.entries(files)]
        outcomes: list[Outcome] = []
        with reading.reporting("Uploading", progress) as report:
            for call in reading.calls(entries):
                outcomes += in_order(call, send, rejected)
                report(len(outcomes), len(entries))
        return outcomes

    def import_folder(
        self,
        source: StrPath,
        *,
        id_prefix: str = "",
        replace: bool = False,
        copy: bool = False,
        labels_from_folders: bool = False,
    ) -> Job:
        """Start reading a folder that lies below one of the service's allowed roots."""
        request = body(
            Import,
            source=str(source),
            id_prefix=id_prefix,
            replace=replace,
            copy=copy,
            labels_from_folders=labels_from_folders,
        )
        return self._post(Job, "/imports", request)

    def wait_for(self, job: Job, *, progress: Progress | None = None) -> Job:
        """Until it is `done` or `failed`."""
        with reading.reporting("Working", progress) as report:
            while (job := self._session.get(Job, f"/jobs/{job.id}")).state not in ("done", "failed"):
                report(job.done, job.total)
                time.sleep(_POLL_SECONDS)
            report(job.done, job.total)
        return job

    def wait_until_embedded(self, *, progress: Progress | None = None) -> Status:
        with reading.reporting("Embedding", progress) as report:
            while True:
                counts = (status := self.status()).counts
                report(counts.embedded + counts.failed, counts.images)
                if counts.embedded + counts.failed >= counts.images:
                    return status
                if status.problem:
                    raise Unavailable(status.problem)
                time.sleep(_POLL_SECONDS)

    def add_vectors(
        self,
        ids: Sequence[str],
        vectors: ArrayLike,
        *,
        id_prefix: str = "",
        replace: bool = False,
        encoder: str | None = None,
        progress: Progress | None = None,
    ) -> list[Outcome]:
        """For the encoder `external`; or from `whichnext embed`, with the identity that it printed as `encoder`."""
        rows = matrix(vectors, ids)
        request: dict[str, Any] = {
            "query": {"id_prefix": id_prefix, "replace": replace, "encoder": encoder},
            "headers": {"Content-Type": npz.MEDIA_TYPE},
        }
        outcomes: list[Outcome] = []
        with reading.reporting("Uploading", progress) as report:
            for part in parts(ids, min(limits.ITEMS_PER_REQUEST, _CALL_NUMBERS // rows.shape[1] + 1)):
                block = rows[len(outcomes) :][: len(part)]
                npz.write(file := io.BytesIO(), block.shape, [(part, block)])
                outcomes += self._post(Outcomes, "/vectors", content=file.getvalue(), **request).items
                report(len(outcomes), len(ids))
        return outcomes

    def vectors(self) -> tuple[list[str], Array]:
        with self._session.stream(self._path + "/vectors") as chunks, tempfile.TemporaryFile() as file:
            file.writelines(chunks)
            file.seek(0)
            arrays = np.load(file)
            return arrays["ids"].tolist(), arrays["vectors"]

    def images(self, *, state: ImageState | None = None, label: str | None = None) -> Iterator[ImageInfo]:
        """In order of id, fetched a page at a time."""
        cursor: str | None = ""
        while cursor is not None:
            page = self._get(ImagePage, "/images", state=state, label=label, limit=limits.PAGE, cursor=cursor or None)
            yield from page.items
            cursor = page.next_cursor

    def picture(self, image: BatchItem | ImageInfo, *, size: int | None = None) -> bytes:
        """Upright, in a format that browsers show; with `size`, a JPEG no larger than that."""
        if image.url is None:
            raise NotFound(f"{image.id!r} is only a vector. Upload its file under the same id.")
        # The URL may start with a public address that cannot be reached from here.
        return self._session.send("GET", _SIGNED + image.url.rpartition(_SIGNED)[2], query={"size": size}).content

    def remove_image(self, image_id: str) -> None:
        self._delete("/images", id=image_id)


def matrix(vectors: ArrayLike, ids: Sequence[str] | None) -> Array:
    try:
        rows = np.asarray(vectors)
    except ValueError:
        raise Invalid("The vectors differ in length. Give a matrix with one row for each image.") from None
    if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind not in "fiub":
        raise Invalid(f"The vectors are {rows.dtype}{rows.shape}. Give a matrix of numbers, one row for each image.")
    if ids is not None and len(ids) != len(rows):
        raise Invalid(f"There are {len(ids)} ids for {len(rows)} vectors. Give one for each.")
    return rows
