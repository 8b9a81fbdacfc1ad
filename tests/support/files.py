"""Awkward image files."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw

from tests.support.palette import encoded, picture

_UNDONE_BY = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation to the transposition that it undoes


def scene():
    """No turn or mirroring leaves it the same."""
    image = Image.new("RGB", (120, 80), (70, 130, 220))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 55, 120, 80), (20, 110, 30))
    pen.ellipse((8, 6, 38, 36), (255, 245, 90))
    pen.rectangle((80, 30, 105, 62), (120, 0, 0))
    return image


def turned_jpeg(orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = scene().transpose(_UNDONE_BY[orientation]) if orientation > 1 else scene()
    return encoded(stored, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 95}))


def png(width, height, depth, colour_type, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def bad_among_good():
    whole = encoded(Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)), "JPEG")
    return {
        "red.png": picture("red"),
        "half.jpg": whole[: len(whole) // 2],
        "empty.jpg": b"",
        "vast.png": png(16000, 16000, 8, 0, []),
        "blue.png": picture("blue"),
    }


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
