"""Reading request bodies, and describing them in the OpenAPI schema.

Several routes take more than one media type, which FastAPI's own body parameters cannot express.
"""

import codecs
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from whichnext.services.coordinator.images.admission import Upload
from whichnext.shared import decoding, limits, npz
from whichnext.shared.errors import Invalid, TooLarge
from whichnext.shared.options import explain

JSON = "application/json"
CSV = "text/csv"
MULTIPART = "multipart/form-data"
ANY_FILE = "application/octet-stream"

MODELS: dict[str, type[BaseModel]] = {}  # those that `takes` has named

T = TypeVar("T", bound=BaseModel)

_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "object", "properties": {"files": {"type": "array", "items": _FILE}}, "required": ["files"]}
_REPLAYS = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "A repeat with the same key gets the first answer, and has no effect.",
}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def body_limit(path: str, content_type: str) -> int:
    spooled = media_type(content_type) == MULTIPART or (
        media_type(content_type) == npz.MEDIA_TYPE and path.endswith("/vectors")
    )
    return limits.UPLOAD_BYTES if spooled or path.endswith("/label-imports") else limits.TEXT_BODY_BYTES


def takes(model: type[BaseModel] | None = None, *others: str, required: bool = True) -> dict[str, Any]:
    """A route's `openapi_extra`, for a JSON body and for other media types."""
    content: dict[str, Any] = {}
    if model:
        MODELS[model.__name__] = model
        content[JSON] = {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}
    content |= {other: {"schema": _FILES if other == MULTIPART else _FILE} for other in others}
    return {
        "parameters": [_REPLAYS],
        **({"requestBody": {"required": required, "content": content}} if content else {}),
    }


@dataclass(frozen=True)
class Received:
    media_type: str
    data: bytes = b""
    files: list[Upload] | None = None  # of a multipart body
    spool: IO[bytes] | None = None  # of an .npz body

    def parse(self, model: type[T]) -> T:
        """As JSON, whatever the media type says, since curl sends a form's by default."""
        if self.files is not None or self.spool:
            raise Invalid(f"This route does not take {self.media_type}. Send JSON.")
        try:
            return model.model_validate_json(self.data.removeprefix(codecs.BOM_UTF8).strip() or b"{}")
        except ValidationError as error:
            raise Invalid(explain(error.errors(include_input=False))) from None

    def content(self) -> Iterator[bytes]:
        """What makes two bodies the same, which a multipart boundary does not."""
        yield self.data
        for file in self.files or ():
            yield file.name.encode(errors="replace")
            yield _read_or_nothing(file)
        if self.spool:
            yield from content_of(self.spool)


def content_of(file: IO[bytes]) -> Iterator[bytes]:
    yield from iter(partial(file.read, limits.MIB), b"")
    file.seek(0)


@asynccontextmanager
async def _spooled(request: Request) -> AsyncIterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(16 * limits.MIB) as spool:
        async for chunk in request.stream():
            await run_in_threadpool(spool.write, chunk)
        spool.seek(0)
        yield spool


async def _one_file(request: Request) -> AsyncIterator[IO[bytes]]:
    """The body itself, whatever its media type says, or the one part of a form."""
    if media_type(request.headers.get("content-type", "")) != MULTIPART:
        async with _spooled(request) as spool:
            yield spool
        return
    async with request.form(max_files=2, max_fields=10) as form:
        parts = [part for _, part in form.multi_items()]
        if len(parts) != 1 or not isinstance(parts[0], UploadFile):
            raise Invalid("Send one file, as the body or as the only part of a form. Options go in the query.")
        yield parts[0].file


async def _received(request: Request) -> AsyncIterator[Received]:
    kind = media_type(request.headers.get("content-type", ""))
    if kind == MULTIPART:
        try:
            form = await request.form(max_files=limits.FILES_PER_REQUEST, max_fields=10)
        except HTTPException as error:
            if error.detail.startswith("Too many files"):
                raise TooLarge(
                    f"There are more files than the limit of {limits.FILES_PER_REQUEST}. Split them."
                ) from None
            raise
        try:
            parts = form.multi_items()
            files = [_upload(part) for name, part in parts if name == "files" and isinstance(part, UploadFile)]
            if not files or len(files) < len(parts):
                raise Invalid("Send each image as a part named `files`, with a file name. Options go in the query.")
            yield Received(kind, files=files)
        finally:
            await form.close()
    elif kind == npz.MEDIA_TYPE:
        async with _spooled(request) as spool:
            yield Received(kind, spool=spool)
    else:
        request.state.body = await request.body()
        yield Received(kind, request.state.body)


def _upload(part: UploadFile) -> Upload:
    def read() -> bytes:
        decoding.check_size(part.size or 0)
        part.file.seek(0)
        return part.file.read()

    # Browsers and curl write a quote in a file name as %22, as the HTML standard tells them to.
    return Upload((part.filename or "").replace("%22", '"'), read)


def _read_or_nothing(file: Upload) -> bytes:
    try:
        return file.read()
    except Invalid:
        return b""


Body = Annotated[Received, Depends(_received)]
OneFile = Annotated[IO[bytes], Depends(_one_file)]
