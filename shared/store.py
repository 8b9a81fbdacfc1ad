"""The artifact store: immutable files that all four services reach by key."""

import hashlib
import io
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import safetensors.numpy

from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid, Unavailable
from whichnext.shared.files import whole_file

_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", re.ASCII)
_NOTES = "__notes__"


def new_key(folder: str) -> str:
    return f"{folder}/{uuid.uuid4().hex}"


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def at(cls, url: str) -> "Store":
        parts = urlsplit(url)
        if parts.scheme != "file" or parts.netloc not in ("", "localhost"):
            raise Invalid(f"The store URL {url!r} is not supported. Give a folder, as file:///absolute/path.")
        return cls(Path(url2pathname(parts.path)))

    def path(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise Invalid(f"{key!r} is not a key in the store.")
        return self.root / key

    def has(self, key: str) -> bool:
        return self.path(key).is_file()

    def put(self, key: str, data: bytes | memoryview, *, durable: bool = True) -> None:
        with whole_file(self.path(key), durable=durable) as file:
            file.write(data)

    def renew(self, key: str) -> bool:
        """Restart a file's grace period. False if there is no such file."""
        try:
            os.utime(self.path(key))
        except FileNotFoundError:
            return False
        return True

    def get(self, key: str) -> bytes:
        return self._present(key).read_bytes()

    def put_matrix(self, key: str, matrix: Array) -> None:
        buffer = io.BytesIO()
        np.save(buffer, matrix, allow_pickle=False)
        self.put(key, buffer.getbuffer())

    def map_matrix(self, key: str) -> Array:
        return np.asarray(np.load(self._present(key), mmap_mode="r", allow_pickle=False))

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
            raise Unavailable(f"The stored file {key} is damaged. Restore it from a backup.") from error
        return arrays, json.loads(arrays.pop(_NOTES).tobytes())

    def older_than(self, folder: str, seconds: float) -> Iterator[str]:
        """Keys below `folder` that were last written or renewed that long ago. Clears up broken-off writes."""
        for parent, _, names in os.walk(self.path(folder)):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime > time.time() - seconds:
                        continue
                    if path.suffix == ".partial":
                        path.unlink()
                    else:
                        yield path.relative_to(self.root).as_posix()

    def delete(self, key: str, *, unless_newer_than: float = 0) -> None:
        # Windows refuses while a file is mapped; a later sweep takes it.
        with suppress(FileNotFoundError, PermissionError):
            if not unless_newer_than or self.path(key).stat().st_mtime <= time.time() - unless_newer_than:
                self.path(key).unlink()

    def delete_folder(self, folder: str) -> bool:
        """True once all of it is gone."""
        shutil.rmtree(self.path(folder), ignore_errors=True)
        return not self.path(folder).exists()

    def _present(self, key: str) -> Path:
        if not self.has(key):
            raise Unavailable(f"The store has no file {key}. Give every service the same WHICHNEXT_STORE_URL.")
        return self.path(key)
