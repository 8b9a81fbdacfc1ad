"""Damage at random, and image files of every accepted format that have it."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageCms

from tests.support.files import scene, turned_jpeg
from tests.support.palette import encoded
from whichnext.shared.decoding import FORMATS

_LIES = (0, 1, 0x7F, 0xFF, 0x3FFF, 0x7FFF, 0xFFFF, 0x10000, 0x7FFFFFFF, 0xFFFFFFFF)


def whole_files():
    """By format, with its less usual kinds."""
    picture, profile = scene(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    deep, frames = (
        Image.fromarray(np.asarray(picture.convert("L"), np.uint16) * 16),
        [picture.rotate(9).convert("RGBA")],
    )
    files = {kind: [encoded(picture, kind)] for kind in FORMATS}
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"):
        files[kind] += [turned_jpeg(6, kind), encoded(picture, kind, icc_profile=profile)]
    for kind in ("PNG", "WEBP", "TIFF", "GIF", "AVIF"):
        files[kind].append(encoded(picture.convert("RGBA"), kind, save_all=True, append_images=frames))
    for kind in ("PNG", "TIFF", "PPM", "JPEG2000"):
        files[kind].append(encoded(deep, kind))
    for kind in ("PNG", "TIFF", "BMP"):
        files[kind].append(encoded(picture.convert("P"), kind))
    files["JPEG"] += [encoded(picture, "JPEG", progressive=True), encoded(picture.convert("CMYK"), "JPEG")]
    files["TIFF"] += [encoded(picture, "TIFF", compression=way) for way in ("tiff_lzw", "jpeg", "packbits")]
    files["TIFF"].append(encoded(picture.convert("F"), "TIFF"))
    return files


def damaged(count, seed):
    """By a name that says how: `cut` short, with bits `flipped`, or with a header that is `lying`."""
    chance, whole, files = np.random.default_rng(seed), whole_files(), {}
    for index in range(count):
        kind, way = FORMATS[index % len(FORMATS)], (cut, flipped, lying)[index % 3]
        data = way(bytearray(whole[kind][chance.integers(len(whole[kind]))]), chance)
        files[f"{way.__name__}/{index}-{kind}.jpg"] = bytes(_with_checksums(data) if kind == "PNG" else data)
    return files


def cut(data, chance):
    return data[: chance.integers(len(data))]


def flipped(data, chance):
    for place in chance.integers(len(data), size=chance.integers(1, 9)):
        data[place] ^= 1 << int(chance.integers(8))
    return data


def lying(data, chance):
    """In place of the picture's width or height, or of anything else near the start."""
    layout = struct.Struct(str(chance.choice([">H", "<H", ">I", "<I"])))
    sides = [data.find(layout.pack(side), 0, 1200) for side in scene().size]
    places = sides if min(sides) >= 0 and chance.random() < 0.6 else [chance.integers(min(len(data) - 4, 300))]
    for place in places:
        layout.pack_into(data, place, int(chance.choice(_LIES)) % 256**layout.size)
    return data


def _with_checksums(png):
    """Or most damage would get no further than those."""
    start = 8
    while (end := start + 8 + int.from_bytes(png[start : start + 4])) + 4 <= len(png):
        struct.pack_into(">I", png, end, zlib.crc32(png[start + 4 : end]))
        start = end + 4
    return png
