"""A multipart body, as stretches of one file.

Starlette's reader gives each part a file of its own, and keeps its first MiB in memory: for many photos, that is the
whole upload and more files than a process may open.
"""

import re
import threading
from dataclasses import dataclass
from functools import partial
from typing import IO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from whichnext.services.coordinator.images.admission import Upload
from whichnext.shared import decoding, limits
from whichnext.shared.errors import Invalid, Malformed, TooLarge

_REMEDY = "Let your HTTP library write the form and its Content-Type, as `curl -F files=@cat.jpg` does."
_FILE_NAME = re.compile(rb";\s*filename=", re.IGNORECASE)


@dataclass
class _Part:
    name: str
    start: int
    size: int = 0


class Form:
    """Takes the body in pieces, and writes the parts' contents to `spool`. Without `field`, it takes a single file."""

    def __init__(self, content_type: str, spool: IO[bytes], field: str | None) -> None:
        self._spool, self._field = spool, field
        self._parts: list[_Part] = []
        self._header, self._disposition, self._whole = b"", b"", False
        self._reading = threading.Lock()
        boundary = parse_options_header(content_type)[1].get(b"boundary", b"")
        if not 0 < len(boundary) <= 256:
            raise Malformed(f"The Content-Type names no usable boundary. {_REMEDY}")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_end": self._on_end,
            },
        )

    def write(self, piece: bytes) -> None:
        try:
            self._parser.write(piece)
        except FormParserError as error:
            raise Malformed(f"The multipart body cannot be read ({error}). {_REMEDY}") from None

    def files(self) -> list[Upload]:
        """Once all is written."""
        if not self._whole:
            raise Malformed("The multipart body ends before its last boundary, so nothing was taken. Send it again.")
        if not self._parts:
            raise self._misfit()
        return [Upload(part.name, partial(self._read, part)) for part in self._parts]

    def _read(self, part: _Part) -> bytes:
        decoding.check_size(part.size)
        with self._reading:
            self._spool.seek(part.start)
            return self._spool.read(part.size)

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower().startswith(b"content-disposition"):
            self._disposition = self._header
        self._header = b""

    def _on_part(self) -> None:
        # Under its own key, the library would cut a name such as C:\a\1.png down to its last step.
        options = parse_options_header(_FILE_NAME.sub(b"; id=", self._disposition, count=1))[1]
        self._disposition = b""
        fits = options.get(b"name") == self._field.encode() if self._field else not self._parts
        if not fits or b"id" not in options:
            raise self._misfit()
        if len(self._parts) == limits.FILES_PER_REQUEST:
            raise TooLarge(f"There are more files than the limit of {limits.FILES_PER_REQUEST}. Split them.")
        self._parts.append(_Part(_file_name(options[b"id"]), self._spool.tell()))

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._parts[-1].size += self._spool.write(data[start:end])

    def _on_end(self) -> None:
        self._whole = True

    def _misfit(self) -> Invalid:
        if self._field:
            return Invalid(
                f"Send each file as a part named `{self._field}`, with a file name. Options go in the query."
            )
        return Invalid("Send one file, as the body or as the only part of a form. Options go in the query.")


def _file_name(given: bytes) -> str:
    """Browsers and curl write a quote as %22, as the HTML standard tells them to."""
    try:
        name = given.decode()
    except UnicodeDecodeError:
        name = given.decode("latin-1")
    return name.replace("%22", '"')
