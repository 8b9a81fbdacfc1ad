"""Telling whether a file of arrays is all there, without reading it."""

import io
import json
import math
import mmap
from collections.abc import Callable

import numpy as np
from numpy.lib import format as npy

from whichnext.shared.arrays import Array

_START = 4096


def is_whole(size: int, start: Callable[[int], bytes]) -> bool:
    """Whether a .npy or safetensors file is as long as its header says. `start` reads so many of its first bytes."""
    head = start(_START) if size else b""
    try:
        if head.startswith(npy.MAGIC_PREFIX):
            npy.read_magic(file := io.BytesIO(head))
            shape, _, dtype = npy.read_array_header_1_0(file)
            return size == file.tell() + math.prod(shape) * dtype.itemsize
        if (end := 8 + int.from_bytes(head[:8], "little")) > size:
            return False
        arrays = json.loads((head if end <= _START else start(end))[8:end])
        return bool(size == end + max(array["data_offsets"][1] for array in arrays.values()))
    except (ValueError, KeyError):
        return False


def cut_short(mapped: Array) -> bool:
    """Whether its file has shrunk since it was mapped. Reading what is gone would end the process with SIGBUS."""
    base: object = mapped
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, mmap.mmap) and base.size() < len(base)
