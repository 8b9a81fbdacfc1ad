"""Reading request bodies, and describing them in the OpenAPI schema.

Several routes take more than one media type, which FastAPI's own body parameters cannot express.
"""

import codecs
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from whichnext.services.coordinator.api.multipart import Form
from whichnext.services.coordinator.images.admission import Upload
from whichnext.shared import limits, npz
from whichnext.shared.errors import Invalid, TooLarge
from whichnext.shared.options import explain

JSON = "application/json"
CSV = "text/csv"
MULTIPART = "multipart/form-data"
ANY_FILE = "application/octet-stream"

MODELS: dict[str, type[BaseModel]] = {}  # those that `takes` has named

T = TypeVar("T", bound=BaseModel)

_SPOOLED = (MULTIPART, npz.MEDIA_TYPE)
_LABEL_IMPORTS = re.compile(r"(/projects/[^/]+)?/label-imports")
_IN_MEMORY = 4 * limits.MIB  # a larger body goes to a temporary file
_FILE = {"type": "string", "format": "binary"}
_FILES = {
    "type": "object",
    "properties": {"files": {"type": "array", "items": _FILE, "minItems": 1, "maxItems": limits.FILES_PER_REQUEST}},
    "required": ["files"],
    "additionalProperties": False,
}
_REPLAYS = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string", "minLength": 1, "maxLength": limits.KEY_LENGTH},
    "description": "A repeat with the same key gets the first answer, and has no effect.",
}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def body_limit(path: str, content_type: str) -> int:
    spooled = media_type(content_type) in _SPOOLED or _LABEL_IMPORTS.fullmatch(path)
    return limits.UPLOAD_BYTES if spooled else limits.TEXT_BODY_BYTES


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
        try:
            return model.model_validate(_json(self.data))
        except ValidationError as error:
            raise Invalid(explain(error.errors(include_input=False, include_url=False))) from None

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


def _json(data: bytes) -> object:
    # A comma or an opening bracket stands before every value.
    if len(data) > limits.JSON_VALUES and sum(map(data.count, b",[{")) > limits.JSON_VALUES:
        raise TooLarge(
            f"The JSON holds more values than the limit of {limits.JSON_VALUES:,}. Split it, or send vectors as .npz."
        )
    try:
        return from_json(data.removeprefix(codecs.BOM_UTF8).strip() or b"{}")
    except ValueError as error:
        raise Invalid(f"body: Invalid JSON: {error}.") from None


async def _feed(request: Request, write: Callable[[bytes], object]) -> None:
    """In pieces that are worth the way to a thread. What is left over is not."""
    piece = bytearray()
    async for chunk in request.stream():
        piece += chunk
        if len(piece) >= limits.MIB:
            await run_in_threadpool(write, bytes(piece))
            piece.clear()
    write(bytes(piece))


async def _spooled(request: Request, spool: IO[bytes], field: str | None) -> list[Upload] | None:
    """Writes the body to `spool`. Of a form, that is the contents of its parts, which it also lists."""
    content_type = request.headers.get("content-type", "")
    form = Form(content_type, spool, field) if media_type(content_type) == MULTIPART else None
    await _feed(request, (form or spool).write)
    spool.seek(0)
    return form.files() if form else None


async def _one_file(request: Request) -> AsyncIterator[IO[bytes]]:
    """The body itself, whatever its media type says, or the one part of a form."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
        await _spooled(request, spool, None)
        yield spool


async def _received(request: Request) -> AsyncIterator[Received]:
    kind = media_type(request.headers.get("content-type", ""))
    if kind not in _SPOOLED:
        request.state.body = await request.body()
        yield Received(kind, request.state.body)
        return
    if kind not in (taken := request.scope["route"].openapi_extra["requestBody"]["content"]):
        raise Invalid(f"This route does not take {kind}. Send {' or '.join(taken)}.")
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
        files = await _spooled(request, spool, "files")
        yield Received(kind, files=files) if files else Received(kind, spool=spool)


def _read_or_nothing(file: Upload) -> bytes:
    try:
        return file.read()
    except Invalid:
        return b""


Body = Annotated[Received, Depends(_received)]
OneFile = Annotated[IO[bytes], Depends(_one_file)]
