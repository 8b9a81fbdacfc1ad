"""The artifact store on S3."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path

from whichnext.shared.files import PARTIAL
from whichnext.shared.local_copies import LocalCopies
from whichnext.shared.s3 import S3Object, S3Path, side_by_side
from whichnext.shared.store import Store, checked, digest


class S3Store(Store):
    """Each call is one request, unless it says otherwise. Only what is mapped or opened as a file is kept on disk."""

    def __init__(self, prefix: S3Path, copies: LocalCopies, fresh_seconds: float = 60) -> None:
        """A file younger than `fresh_seconds`, which is small beside the grace period, needs no renewing."""
        prefix.connect()
        self.place = self._prefix = prefix
        self._copies = copies
        self._fresh_seconds = fresh_seconds
        self._later = ThreadPoolExecutor(2, "discard")

    def has(self, key: str) -> bool:
        return self._head(key) is not None

    def missing(self, keys: Sequence[str]) -> list[str]:
        return [key for key, there in zip(keys, side_by_side(self.has, keys), strict=True) if not there]

    def put(self, key: str, data: bytes | memoryview, *, durable: bool = True) -> None:
        self._object(key).write_bytes(data)

    def put_chunks(self, key: str, chunks: Iterable[bytes | memoryview], *, durable: bool = True) -> None:
        rest = iter(chunks)
        start = list(islice(rest, 2))
        if len(start) < 2:  # an upload in parts takes three requests
            self.put(key, b"".join(start))
        else:
            self._object(key).write_chunks(chain(start, rest))

    def renew(self, key: str) -> bool:
        """S3 can neither touch an object nor copy it onto itself, so the server copies it aside and back."""
        found = self._head(key)
        if found and found.written <= time.time() - self._fresh_seconds:
            aside = f"{key}.{uuid.uuid4().hex}{PARTIAL}"
            try:
                found.path.copy_to(self._object(aside))
                self._object(aside).copy_to(found.path)
            except FileNotFoundError:
                return False
            self.discard(aside)
        return found is not None

    def stream(self, key: str) -> tuple[int, Iterator[bytes]]:
        with self._reading(key):
            found, chunks = self._object(key).open()
        return found.size, chunks

    def local(self, key: str) -> Path:
        """One more request tells whether the copy is still whole."""
        with self._reading(key):
            if self._on_disk(key).stat().st_size != self._object(key).head().size:
                self.forget(key)
        return self._on_disk(key)

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        return ((found.path.below(self._prefix), found.size) for found in self._object(folder).walk())

    def older_than(self, folder: str, seconds: float) -> Iterator[str]:
        for found in self._object(folder).walk():
            if not seconds or found.written <= time.time() - seconds:
                key = found.path.below(self._prefix)
                if not key.endswith(PARTIAL):
                    yield key
                elif seconds:
                    self.delete(key)

    def delete(self, *keys: str, unless_newer_than: float = 0) -> None:
        if unless_newer_than:
            heads = zip(keys, side_by_side(self._head, keys), strict=True)
            keys = tuple(key for key, found in heads if found and found.written <= time.time() - unless_newer_than)
        if keys:
            self._prefix.delete([checked(key) for key in keys])
        for key in keys:
            self.forget(key)

    def discard(self, key: str) -> None:
        self._later.submit(self.delete, key)

    def delete_folder(self, folder: str) -> bool:
        found = self._object(folder).walk()
        while keys := [one.path.below(self._prefix) for one in islice(found, 1000)]:
            self._prefix.delete(keys)
        self.forget(folder)
        return next(self._object(folder).walk(), None) is None

    def forget(self, key: str) -> None:
        self._copies.forget(checked(key))

    def prune(self) -> None:
        """One listing for each folder that has copies."""
        copied = set(self._copies.keys())
        folders = {key.rpartition("/")[0] for key in copied}
        there = {one.path.below(self._prefix) for folder in folders for one in (self._prefix / folder).walk()}
        for key in copied - there:
            self.forget(key)

    def _read(self, key: str, most: int | None) -> bytes:
        return self._object(key).read_bytes(most)

    def _on_disk(self, key: str) -> Path:
        return self._copies.path(checked(key), lambda: self.stream(key)[1])

    def _object(self, key: str) -> S3Path:
        return self._prefix / checked(key)

    def _head(self, key: str) -> S3Object | None:
        with suppress(FileNotFoundError):
            return self._object(key).head()
        return None


@cache
def opened(url: str, cache_folder: Path, most_bytes: int) -> S3Store:
    """One for each process."""
    prefix = S3Path.parse(url)
    return S3Store(prefix, LocalCopies(cache_folder / "store" / digest(str(prefix).encode())[:16], most_bytes))
