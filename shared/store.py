"""The artifact store: files that all four services reach by key. One that a row names never changes."""

import hashlib
import io
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import safetensors.numpy

from whichnext.shared import limits
from whichnext.shared.arrays import Array
from whichnext.shared.errors import DiskFull, Invalid, Unavailable
from whichnext.shared.files import NO_ROOM, PARTIAL, whole_file
from whichnext.shared.s3 import SCHEME, S3Path
from whichnext.shared.settings import Settings

REPAIRED = ("vectors", "geometry", "names", "models")  # the folders of a project that the coordinator checks

_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", re.ASCII)
_UNMAPPED_BYTES = 256 * 1024  # a map holds its file open, and a trickle of uploads makes hundreds of small shards
_NOTES = "__notes__"
_UPLOADS = "/images/"  # in the key of a file that is named by its digest


def new_key(folder: str) -> str:
    return f"{folder}/{uuid.uuid4().hex}"


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


class Absent(Unavailable):
    """The store works, and has no such file."""


class Damaged(Absent):
    """It has the file, but not as that was written."""


def checked(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise Invalid(f"{key!r} is not a key in the store.")
    return key


def _remedy(key: str) -> str:
    if _UPLOADS in key:
        return "Upload the image again; its label is kept."
    if not any(f"/{kind}/" in key for kind in REPAIRED):
        return "Put it back from a backup, or repeat what made it."
    return (
        "Vectors and the latest model are derived again within a minute, so try again. "
        "For a pinned or older version, put the file back from a backup, or use the latest."
    )


class Store:
    """Kept in a folder. `S3Store` keeps the same promises on S3."""

    on_fault: Callable[[str], object] | None = None  # is told the key of a file that was found absent or damaged

    def __init__(self, root: Path) -> None:
        self.place: Path | S3Path = root
        self._root = root

    @staticmethod
    def of(settings: Settings) -> "Store":
        url = settings.store()
        if url.startswith(SCHEME):
            from whichnext.shared import s3_store

            return s3_store.opened(url, settings.cache, int(settings.store_cache_gb * 1e9))
        parts = urlsplit(url)
        if parts.scheme != "file" or parts.netloc not in ("", "localhost"):
            raise Invalid("The store URL is not supported. Give file:///absolute/path or s3://bucket/prefix.")
        return Store(Path(url2pathname(parts.path)))

    @staticmethod
    def at(url: str) -> "Store":
        return Store.of(Settings(store_url=url))

    def has(self, key: str) -> bool:
        return self._path(key).is_file()

    def missing(self, keys: Sequence[str]) -> list[str]:
        return [key for key in keys if not self.has(key)]

    def put(self, key: str, data: bytes | memoryview, *, durable: bool = True) -> None:
        self.put_chunks(key, [data], durable=durable)

    def put_chunks(self, key: str, chunks: Iterable[bytes | memoryview], *, durable: bool = True) -> None:
        """Nothing appears if `chunks` raises."""
        try:
            with whole_file(self._path(key), durable=durable) as file:
                file.writelines(chunks)
        except OSError as error:
            if error.errno in NO_ROOM:
                raise DiskFull.under("the store") from error
            raise

    def keep(self, key: str, data: bytes) -> None:
        """For a file that is named by its content: renew it, or write it if it is absent or damaged."""
        if not (self.renew(key) and self._holds(key, data)):
            self.put(key, data)

    def renew(self, key: str) -> bool:
        """Restart a file's grace period. False if there is no such file."""
        try:
            os.utime(self._path(key))
        except FileNotFoundError:
            return False
        return True

    def get(self, key: str, most: int | None = None) -> bytes:
        """With `most`, only so many of its first bytes."""
        with self._reading(key):
            data = self._read(key, most)
        if most is None and _UPLOADS in key and not key.endswith(digest(data)):
            raise self._damaged(key)
        return data

    def stream(self, key: str) -> tuple[int, Iterator[bytes]]:
        """A file's size, and its content a piece at a time."""

        def chunks() -> Iterator[bytes]:
            with self._reading(key), self._path(key).open("rb") as file:
                yield from iter(partial(file.read, limits.MIB), b"")

        with self._reading(key):
            return self._path(key).stat().st_size, chunks()

    def local(self, key: str) -> Path:
        """The file on this machine's disk. Open it at once, as a copy may have to make room for others."""
        return self._on_disk(key)

    def put_matrix(self, key: str, matrix: Array) -> None:
        """A block at a time, as it may be a mapped upload. A small one is a single chunk, so one request to S3."""
        header = io.BytesIO()
        described = np.lib.format.header_data_from_array_1_0(matrix) | {"fortran_order": False}
        np.lib.format.write_array_header_1_0(header, described)
        step = max(8 * limits.MIB // max(matrix[:1].nbytes, 1), 1)
        blocks = (matrix[start : start + step].tobytes() for start in range(0, len(matrix), step))
        self.put_chunks(key, chain([header.getvalue() + next(blocks, b"")], blocks))

    def map_matrix(self, key: str) -> Array:
        """Whoever keeps the map must ask `array_files.cut_short` before each use."""
        with suppress(ValueError):
            return self._mapped(key)
        self.forget(key)  # only this machine's copy may be damaged
        try:
            return self._mapped(key)
        except ValueError as error:
            raise self._damaged(key) from error

    def put_arrays(
        self, key: str, arrays: Mapping[str, Array], notes: Mapping[str, Any], *, durable: bool = True
    ) -> None:
        """Named arrays, and `notes` that JSON can hold."""
        whole = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        whole[_NOTES] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
        self.put(key, safetensors.numpy.save(whole), durable=durable)

    def get_arrays(self, key: str) -> tuple[dict[str, Array], dict[str, Any]]:
        try:
            arrays = safetensors.numpy.load(self.get(key))
        except safetensors.SafetensorError as error:
            raise self._damaged(key) from error
        return arrays, json.loads(arrays.pop(_NOTES).tobytes())

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        """Each key below `folder`, and its bytes."""
        for key in self.older_than(folder, 0):
            with suppress(FileNotFoundError):
                yield key, self._path(key).stat().st_size

    def older_than(self, folder: str, seconds: float) -> Iterator[str]:
        """Keys below `folder` that were last written or renewed that long ago, or with 0 all of them.

        Clears up writes that broke off that long ago.
        """
        for parent, _, names in os.walk(self._path(folder)):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    if seconds and path.stat().st_mtime > time.time() - seconds:
                        continue
                    if path.suffix != PARTIAL:
                        yield path.relative_to(self._root).as_posix()
                    elif seconds:
                        path.unlink()

    def delete(self, *keys: str, unless_newer_than: float = 0) -> None:
        for path in map(self._path, keys):
            # Windows refuses while a file is mapped; a later sweep takes it.
            with suppress(FileNotFoundError, PermissionError):
                if not unless_newer_than or path.stat().st_mtime <= time.time() - unless_newer_than:
                    path.unlink()

    def discard(self, key: str) -> None:
        """Delete a short-lived file, without waiting on a network. If that fails, a sweep takes it."""
        self.delete(key)

    def delete_folder(self, folder: str) -> bool:
        """True once all of it is gone."""
        shutil.rmtree(self._path(folder), ignore_errors=True)
        return not self._path(folder).exists()

    def forget(self, key: str) -> None:
        """Drop this machine's copies of a file or folder. A store in a folder makes none."""

    def prune(self) -> None:
        """Drop this machine's copies of what another process has deleted."""

    def _read(self, key: str, most: int | None) -> bytes:
        with self._path(key).open("rb") as file:
            return file.read(most)

    def _on_disk(self, key: str) -> Path:
        with self._reading(key):
            self._path(key).stat()
        return self._path(key)

    def _holds(self, key: str, data: bytes) -> bool:
        with suppress(FileNotFoundError):
            return self._read(key, None) == data
        return False

    def _mapped(self, key: str) -> Array:
        while True:
            with suppress(FileNotFoundError):  # the copy made room for another before it was opened
                mapped = np.lib.format.open_memmap(self._on_disk(key), mode="r")
                return np.array(mapped) if mapped.nbytes <= _UNMAPPED_BYTES else np.asarray(mapped)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            self._report(key)
            cause = f"The store has no file {key}. Check that every service has the same WHICHNEXT_STORE_URL."
            raise Absent(f"{cause} {_remedy(key)}") from error

    def _damaged(self, key: str) -> Damaged:
        self._report(key)
        return Damaged(f"The stored file {key} is damaged. {_remedy(key)}")

    def _report(self, key: str) -> None:
        if self.on_fault:
            self.on_fault(key)

    def _path(self, key: str) -> Path:
        return self._root / checked(key)
