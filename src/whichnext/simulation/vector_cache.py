"""A folder's vectors, kept between runs by the digest of each file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from whichnext.shared.arrays import Array
from whichnext.shared.files import whole_file
from whichnext.shared.store import digest


@contextmanager
def cached_vectors(cache: Path, folder: Path, identity: str) -> Iterator[dict[str, Array]]:
    """What is added to the mapping is kept, even if the run is interrupted."""
    path = cache / "simulation" / f"{digest(repr((folder.resolve(), identity)).encode())[:24]}.npz"
    known: dict[str, Array] = {}
    if path.exists():
        with np.load(path) as stored:
            known.update(zip(stored["digests"].tolist(), stored["vectors"], strict=True))
    before = len(known)
    try:
        yield known
    finally:
        if len(known) > before:
            with whole_file(path) as file:
                np.savez(file, digests=list(known), vectors=np.stack(list(known.values())))
