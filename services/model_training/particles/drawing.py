"""Boxes and counts, drawn on their picture."""

import io

import numpy as np
from PIL import ImageDraw, ImageFont

from whichnext.shared import decoding
from whichnext.shared.arrays import Array

SIDE = 2048
_COLOURS = ("#00e676", "#ffea00", "#00b0ff", "#ff4081", "#ff9100", "#d500f9", "#18ffff", "#ffffff")


def drawn(data: bytes, size: tuple[int, int], boxes: Array, labels: Array, legend: list[tuple[str, int]]) -> bytes:
    """An upright JPEG of at most `SIDE` pixels a side. `legend` has each label's name and the number of its colour."""
    image = decoding.decode(data, SIDE * min(size) // max(size) + 1)
    image.thumbnail((SIDE, SIDE))
    image = image.convert("RGB")
    pen, line = ImageDraw.Draw(image), max(1, round(max(image.size) / 500))
    colours = [_COLOURS[number % len(_COLOURS)] for _, number in legend]
    for box, label in zip((boxes * np.tile(np.divide(image.size, size), 2)).tolist(), labels, strict=True):
        pen.rectangle(box, outline=colours[label], width=line)
    font = ImageFont.load_default(height := 8 + 4 * line)
    for label, (name, _) in enumerate(legend):
        text, place = f"{name}: {np.count_nonzero(labels == label)}", (4, 2 + label * (height + 4))
        pen.text(place, text, colours[label], font, stroke_width=2, stroke_fill="black")
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()
