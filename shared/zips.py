"""Opening a zip file that somebody sent, in bounded memory."""

import io
import struct
import zipfile
import zlib
from typing import IO

from whichnext.shared import limits
from whichnext.shared.errors import Invalid, TooLarge

# What `zipfile` raises for a damaged file. The last is how it refuses a password, or a feature that it lacks.
DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

_END_WITHIN = 2**16 + 128  # the closing records, and a comment behind them
_DIRECTORY_SIZE = {b"PK\x05\x06": struct.Struct("<12xI"), b"PK\x06\x06": struct.Struct("<40xQ")}


def opened(file: IO[bytes]) -> zipfile.ZipFile:
    """`zipfile` holds the whole directory, at ten times its size."""
    if _directory_bytes(file) > limits.ZIP_DIRECTORY_BYTES:
        most = limits.ZIP_DIRECTORY_BYTES // limits.MIB
        raise TooLarge(f"The zip's list of files is over the limit of {most} MiB. Split it.")
    return zipfile.ZipFile(file)


def member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """It gives no more than its `file_size`. `zipfile` would unpack bzip2 and LZMA without any bound."""
    if not 0 <= info.header_offset < archive.start_dir:
        raise zipfile.BadZipFile(f"{info.filename} lies outside the file")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Invalid(f"{info.filename} is packed by another method than deflate. Pack it as a plain zip.")
    return archive.open(info)


def _directory_bytes(file: IO[bytes]) -> int:
    """The most that a closing record claims, as far as the file could hold it. Zip64 fills the older one with ones."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - _END_WITHIN, 0))
    end = file.read()
    claims = [
        layout.unpack_from(end, start)[0]
        for signature, layout in _DIRECTORY_SIZE.items()
        if 0 <= (start := end.rfind(signature)) <= len(end) - layout.size
    ]
    return max((claim for claim in claims if claim <= size), default=0)
