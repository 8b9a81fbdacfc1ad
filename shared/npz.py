"""The .npz file of `ids` and `vectors` that the API and the command line exchange."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from whichnext.shared import limits
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid, TooLarge

MEDIA_TYPE = "application/x-npz"

_REMEDY = "Write it with numpy.savez(file, ids=list_of_strings, vectors=matrix_of_numbers)."


def read(file: IO[bytes]) -> tuple[list[str], Array]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [archive.getinfo(f"{name}.npy") for name in ("ids", "vectors")]
            if sum(member.file_size for member in members) > limits.UPLOAD_BYTES:
                raise TooLarge(
                    f"The arrays unpack to over the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB. Split them."
                )
            ids, vectors = (np.lib.format.read_array(archive.open(member), allow_pickle=False) for member in members)
        if ids.ndim != 1 or ids.dtype.kind not in "USiu" or vectors.ndim != 2 or vectors.dtype.kind not in "fiub":
            raise Invalid(f"`ids` is {ids.dtype}{ids.shape} and `vectors` is {vectors.dtype}{vectors.shape}. {_REMEDY}")
        if max(len(ids), len(vectors)) > limits.VECTORS_PER_REQUEST:
            raise TooLarge(f"The file holds more vectors than the limit of {limits.VECTORS_PER_REQUEST}. Split it.")
        return [name.decode() if isinstance(name, bytes) else str(name) for name in ids.tolist()], vectors
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, MemoryError, RuntimeError) as error:
        raise Invalid(f"This is not a readable .npz file ({error}). {_REMEDY}") from error


def write(file: IO[bytes], ids: Sequence[str], dimensions: int, blocks: Iterable[Array]) -> None:
    """`blocks` are the vectors in order; only one is in memory at a time."""
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("ids.npy", "w", force_zip64=True) as member:
            np.save(member, np.array(ids, dtype=str))
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(ids), dimensions)}
            np.lib.format.write_array_header_1_0(member, header)
            for block in blocks:
                member.write(block.astype("<f4").tobytes())
