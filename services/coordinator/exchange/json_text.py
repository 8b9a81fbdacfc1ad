"""Long JSON arrays, written and read an item at a time."""

import codecs
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import ijson

from whichnext.shared.errors import Invalid

dumps = json.JSONEncoder(ensure_ascii=False).encode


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
        yield from ijson.items(rewound(file), f"{key}.item" if key else "item", use_float=True)
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'").rstrip(".")
        raise Invalid(f"The file is not whole JSON in UTF-8 ({cause}). Export it again.") from None
