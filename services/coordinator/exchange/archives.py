"""Zip files: written as a stream, under names that are safe to unpack anywhere."""

import re
import tempfile
import time
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO

from whichnext.shared import limits, zips
from whichnext.shared.errors import TooLarge

Member = tuple[str, bytes | Iterable[str]]  # a picture, or text

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_NAME_BYTES = 200


class _Sink:
    """It cannot seek, so `zipfile` writes each size behind its data."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def flush(self) -> None: ...

    def close(self) -> None: ...

    def drain(self) -> list[bytes]:
        pieces, self._pieces = self._pieces, []
        return pieces


def zipped(members: Iterable[Member]) -> Iterator[bytes]:
    sink, now = _Sink(), time.localtime()[:6]
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in members:
            info = zipfile.ZipInfo(name, now)
            # Readers that stream can find the end of a member only if it is deflated.
            info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
            if isinstance(content, bytes):
                archive.writestr(info, content, compresslevel=0)
            else:
                with archive.open(info, "w") as file:
                    for text in content:
                        file.write(text.encode())
                        yield from sink.drain()
            yield from sink.drain()
    yield from sink.drain()


class Names:
    """The names in one folder. They differ also where a file system ignores case and how accents are composed."""

    def __init__(self, *reserved: str) -> None:
        self._uses = dict.fromkeys(reserved, 1)

    def new(self, stem: str, suffix: str = "") -> str:
        stem = _FORBIDDEN.sub("_", stem.encode()[:_NAME_BYTES].decode(errors="ignore")) or "_"
        stem = f"_{stem}" if _DEVICE.match(stem) else stem
        name, first = stem + suffix, _key(stem + suffix)
        while _key(name) in self._uses:
            self._uses[first] += 1
            name = f"{stem}~{self._uses[first]}{suffix}"
        self._uses[_key(name)] = 1
        return name


def _key(name: str) -> str:
    return unicodedata.normalize("NFD", name).upper().casefold()


def find(archive: zipfile.ZipFile, name: str) -> IO[bytes] | None:
    """At the top, or in the one folder that everything was packed from."""
    paths = ((PurePosixPath(info.filename).parts, info) for info in archive.infolist())
    found = [(len(parts), info) for parts, info in paths if parts[-1:] == (name,) and len(parts) <= 2]
    tops = [info for depth, info in found if depth == 1] or [info for _, info in found]
    if len(tops) != 1:
        return None
    if tops[0].file_size > limits.UPLOAD_BYTES:
        raise TooLarge(f"{name} unpacks to more than the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB. Split it.")
    return zips.member(archive, tops[0])


def scratch() -> IO[str]:
    """In memory until it is large, so that labels can be exported from a full disk."""
    return tempfile.SpooledTemporaryFile(16 * limits.MIB, "w+", encoding="utf-8", newline="\n")
