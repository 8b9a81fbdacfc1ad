"""Long JSON arrays, written and read an item at a time."""

import codecs
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import ijson
import numpy as np

from whichnext.services.coordinator.exchange.rationing import Rationed
from whichnext.shared import limits
from whichnext.shared.errors import Invalid, TooLarge

dumps = json.JSONEncoder(ensure_ascii=False).encode

_NO_MARK = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])


def array(items: Iterable[Any]) -> Iterator[str]:
    yield "["
    for number, item in enumerate(items):
        yield f"{',' * bool(number)}\n{dumps(item)}"
    yield "\n]"


def rewound(file: IO[bytes]) -> IO[bytes]:
    """At its start, or behind its byte-order mark."""
    file.seek(0)
    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)
    return file


def items(file: IO[bytes], key: str = "") -> Iterator[Any]:
    """Of the array that the file is, or that it holds under `key`."""
    try:
        yield from ijson.items(
            _Watched(rewound(file), 2 if key else 1), f"{key}.item" if key else "item", use_float=True
        )
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'").rstrip(".")
        raise Invalid(f"The file is not whole JSON in UTF-8 ({cause}). Export it again.") from None


class _Watched(Rationed[bytes]):
    """Follows the brackets, since ijson builds an item of any size, and takes memory by the square of the depth."""

    def __init__(self, file: IO[bytes], items_at: int) -> None:
        super().__init__(file, "item of the JSON")
        self._items_at = items_at
        self._depth, self._quoted, self._escape = 0, 0, b""

    def read(self, size: int = 2**16) -> bytes:
        piece = super().read(size)
        text = (self._escape + piece).replace(b"\\\\", b"")
        self._escape = b"\\" * text.endswith(b"\\")
        marks = np.frombuffer(text.replace(b'\\"', b"").translate(None, _NO_MARK), np.uint8)
        quotes = marks == ord('"')
        depths = self._depth + np.cumsum(_STEPS[marks[np.cumsum(quotes) % 2 == self._quoted]])
        self._quoted = (self._quoted + int(quotes.sum())) % 2
        if len(depths):
            if depths.max() > limits.RECORD_DEPTH:
                raise TooLarge(f"The JSON is nested deeper than the limit of {limits.RECORD_DEPTH}. Flatten it.")
            if depths.min() <= self._items_at:
                self.renew()
            self._depth = int(depths[-1])
        return piece
