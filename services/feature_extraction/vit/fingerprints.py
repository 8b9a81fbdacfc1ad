"""Telling a file from another, and from a damaged copy of itself."""

import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from whichnext.shared.files import whole_file

_CHUNK = 1 << 18


def checksum(path: Path) -> str:
    """CRC-32, which finds damage in a sixth of the time that SHA-256 takes."""
    total = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            total = zlib.crc32(chunk, total)
    return f"{total:08x}"


def file_checksum(path: Path, cache: Path) -> str:
    return _remembered(checksum, path, cache / "fingerprints" / "crc32")


def file_digest(path: Path, cache: Path) -> str:
    return _remembered(_digest, path, cache / "fingerprints" / "sha256")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _remembered(fingerprint: Callable[[Path], str], path: Path, notes: Path) -> str:
    """Until the file changes, since reading a checkpoint takes seconds."""
    state = path.stat()
    note = notes / hashlib.sha256(repr((path.resolve(), state.st_size, state.st_mtime_ns)).encode()).hexdigest()
    with suppress(OSError, ValueError):
        found, *whole = note.read_text().split()
        if whole == [found]:  # written twice, so that a damaged note cannot pass for another file's
            return found
    found = fingerprint(path)
    with suppress(OSError), whole_file(note) as file:  # a full disk only costs the time to read it again
        file.write(f"{found} {found}".encode())
    return found
