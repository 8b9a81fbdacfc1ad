"""Copies of stored files on this machine's disk, bounded in bytes. Several processes may share the folder."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from whichnext.shared.errors import DiskFull, Unavailable
from whichnext.shared.files import NO_ROOM, PARTIAL, whole_file

_BROKEN_OFF_SECONDS = 3600


class LocalCopies:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder = folder
        self._most_bytes = most_bytes

    def path(self, key: str, fetch: Callable[[], Iterable[bytes]]) -> Path:
        """Those used longest ago make room. The one asked for stays, even if it alone is over the bound."""
        path = self._folder / key
        with suppress(FileNotFoundError):
            os.utime(path)
            return path
        chunks = fetch()
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with whole_file(path) as file:
                file.writelines(chunks)
        except OSError as error:
            if not path.is_file():  # Windows does not replace a copy that another thread made and mapped meanwhile.
                remedy = "Make room, or set WHICHNEXT_CACHE to another folder."
                kind = DiskFull if error.errno in NO_ROOM else Unavailable
                raise kind(f"{self._folder} cannot be written ({error.strerror}). {remedy}") from error
        self._trim(but=path)
        return path

    def keys(self) -> list[str]:
        return [path.relative_to(self._folder).as_posix() for path, _ in self._files()]

    def forget(self, key: str) -> None:
        """A file, or a folder with all below it."""
        shutil.rmtree(self._folder / key, ignore_errors=True)
        _remove(self._folder / key)

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for parent, _, names in os.walk(self._folder):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    state = path.stat()
                    if path.suffix != PARTIAL:
                        yield path, state
                    elif state.st_mtime < time.time() - _BROKEN_OFF_SECONDS:
                        _remove(path)

    def _trim(self, but: Path) -> None:
        files = sorted(self._files(), key=lambda file: file[1].st_mtime_ns)
        excess = sum(state.st_size for _, state in files) - self._most_bytes
        for path, state in files:
            if excess > 0 and path != but:
                _remove(path)
                excess -= state.st_size


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while a file is mapped; a later pass takes it.
        path.unlink()
