"""The .npz file of `ids` and `vectors` that the API and the command line exchange."""

import io
import json
import math
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np

from whichnext.shared import limits, zips
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid, TooLarge

MEDIA_TYPE = "application/x-npz"

_HEADER_BYTES = 4096
_MOST = f"{limits.UPLOAD_BYTES // limits.MIB} MiB"
_REMEDY = "Write it with numpy.savez(file, ids=list_of_strings, vectors=matrix_of_numbers)."


@dataclass(frozen=True)
class _Stored:
    """An array of which only the header has been read."""

    data: IO[bytes]
    shape: tuple[int, ...]
    by_columns: bool
    dtype: np.dtype[Any]

    def blocks(self) -> Iterator[Array]:
        """Its elements in the order of the file."""
        count, step = math.prod(self.shape), max(limits.MIB // self.dtype.itemsize, 1)
        for start in range(0, count, step):
            size = min(step, count - start)
            yield np.frombuffer(self.data.read(size * self.dtype.itemsize), self.dtype, size)


def read(file: IO[bytes]) -> tuple[list[str], Array]:
    """The vectors are in single precision, and mapped from a temporary file. Limits are checked on the headers."""
    try:
        with zips.opened(file) as archive:
            members = [archive.getinfo(f"{name}.npy") for name in ("ids", "vectors")]
            if sum(member.file_size for member in members) > limits.UPLOAD_BYTES:
                raise TooLarge(f"The arrays unpack to over the limit of {_MOST}. Split them.")
            ids, vectors = (_stored(zips.member(archive, member)) for member in members)
            _check(ids, vectors)
            names = [name for block in ids.blocks() for name in block.tolist()]
            return [name.decode() if isinstance(name, bytes) else str(name) for name in names], _mapped(vectors)
    # A code point beyond Unicode among the ids makes numpy raise SystemError.
    except (*zips.DAMAGED, KeyError, ValueError, SystemError) as error:
        raise Invalid(f"This is not a readable .npz file ({error}). {_REMEDY}") from error


def _stored(member: IO[bytes]) -> _Stored:
    start = io.BytesIO(member.read(_HEADER_BYTES))
    old = np.lib.format.read_magic(start) == (1, 0)
    try:
        header = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(start)
    except Exception as error:  # it is Python source, and its parser raises many kinds
        raise ValueError("an array's header is damaged") from error
    member.seek(start.tell())
    return _Stored(member, *header)


def _check(ids: _Stored, vectors: _Stored) -> None:
    plain = ids.dtype.kind in "USiu" and ids.dtype.itemsize and vectors.dtype.kind in "fiub"
    if not plain or (len(ids.shape), len(vectors.shape)) != (1, 2) or min(*ids.shape, *vectors.shape) < 0:
        raise Invalid(f"`ids` is {ids.dtype}{ids.shape} and `vectors` is {vectors.dtype}{vectors.shape}. {_REMEDY}")
    if max(ids.shape[0], vectors.shape[0]) > limits.VECTORS_PER_REQUEST:
        raise TooLarge(f"The file holds more vectors than the limit of {limits.VECTORS_PER_REQUEST}. Split it.")
    if math.prod(vectors.shape) * max(vectors.dtype.itemsize, 2) > limits.UPLOAD_BYTES:
        raise TooLarge(f"Vectors of the shape {vectors.shape} pass the limit of {_MOST}. Split them.")
    if ids.dtype.itemsize > limits.MIB or ids.shape[0] * ids.dtype.itemsize > limits.UPLOAD_BYTES:
        raise TooLarge(f"`ids` is {ids.dtype}, far over the limit of {limits.ID_LENGTH:,} characters. Shorten them.")


def _mapped(vectors: _Stored) -> Array:
    if not math.prod(vectors.shape):
        return np.empty(vectors.shape, np.float32)
    with tempfile.TemporaryFile() as file, np.errstate(over="ignore", invalid="ignore"):
        for block in vectors.blocks():
            file.write(block.astype(np.float32, copy=False).data)
        file.flush()
        order: Literal["C", "F"] = "F" if vectors.by_columns else "C"
        return np.asarray(np.memmap(file, np.float32, "r", shape=vectors.shape, order=order))


def write(file: IO[bytes], shape: tuple[int, int], pages: Iterable[tuple[Sequence[str], Array]]) -> None:
    """Each page has some ids and their vectors; together they fill `shape`. Only one is in memory at a time."""
    with zipfile.ZipFile(file, "w") as archive, tempfile.SpooledTemporaryFile(limits.MIB, "w+") as waiting:
        longest = 1
        with _begun(archive, "vectors", "<f4", shape) as member:
            for ids, vectors in pages:
                member.write(vectors.astype("<f4").tobytes())
                names = [*map(str, ids)]
                longest = max([longest, *map(len, names)])
                waiting.write(json.dumps(names) + "\n")
        waiting.seek(0)
        with _begun(archive, "ids", f"<U{longest}", shape[:1]) as member:
            for line in waiting:
                member.write(np.array(json.loads(line), f"<U{longest}").tobytes())


def _begun(archive: zipfile.ZipFile, name: str, dtype: str, shape: tuple[int, ...]) -> IO[bytes]:
    member = archive.open(f"{name}.npy", "w", force_zip64=True)
    np.lib.format.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
    return member
