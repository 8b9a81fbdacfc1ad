"""Cropping and tiling, for targets too small to survive scaling the whole picture down."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Encoder, started
from whichnext.shared.arrays import Array, unit
from whichnext.shared.contracts.extraction import EncoderInfo, Framing, View
from whichnext.shared.decoding import decode

_WHOLE_SIDE = 672  # three times what the encoders see, so that the decoder's coarse shrinking does not show
_TILE_SIDE = 336
_OVERLAP = 0.1  # of a tile, on each side, so that a target on a border is whole in one of them


class Framed:
    """The cropped picture's vector and, with tiles, the mean of theirs, which is the same wherever a target is.

    Objects get no second view: each has its highest score in the picture or any tile.
    """

    def __init__(self, encoder: Encoder, framing: Framing) -> None:
        self._encoder = encoder
        self._framing = framing
        identity, views = encoder.info.identity, list(encoder.info.views)
        if framing.crop:
            identity += ".crop" + "_".join(map(repr, framing.crop))
        if framing.tiles:
            identity += ".tiles{}x{}".format(*framing.tiles)
            views += [
                View(name=f"{view.name}.tiles", size=view.size, kind=view.kind if view.kind == "histogram" else "tiles")
                for view in encoder.info.views
                if view.kind != "objects"
            ]
        self.info = EncoderInfo(identity=identity, views=views)

    def start(self, data: bytes) -> Callable[[], Array]:
        vectors = [started(self._encoder, picture) for picture in pictures(data, self._framing)]
        return lambda: self._joined(*(vector() for vector in vectors))

    def _joined(self, whole: Array, *tiles: Array) -> Array:
        if not tiles:
            return whole
        views = self._encoder.info.views
        ends = np.cumsum([view.size for view in views])[:-1]
        own, added = [], []
        for view, rows in zip(views, np.split(np.stack([whole, *tiles]), ends, axis=1), strict=True):
            own.append(rows.max(axis=0) if view.kind == "objects" else rows[0])
            if view.kind != "objects":
                mean = rows[1:].mean(axis=0)
                added.append(unit(mean) if view.kind == "histogram" else mean)
        return np.concatenate(own + added)


def pictures(data: bytes, framing: Framing) -> Iterator[Image.Image]:
    """What an encoder sees of a file: the cropped picture, then its tiles."""
    image = decode(data, decoded_side(framing))
    if framing.crop:
        image = _part(image, *framing.crop)
    yield image
    yield from (_part(image, *box) for box in tile_boxes(framing))


def decoded_side(framing: Framing) -> int:
    """The pixels that each side of a picture keeps, at least, when it is shrunk."""
    left, top, right, bottom = framing.crop or (0, 0, 1, 1)
    side = max(_WHOLE_SIDE, _TILE_SIDE * max(framing.tiles or (1,)))
    return round(side / min(right - left, bottom - top))


def tile_boxes(framing: Framing) -> Iterator[tuple[float, float, float, float]]:
    columns, rows = framing.tiles or (0, 0)
    for y, x in product(range(rows), range(columns)):
        (left, right), (top, bottom) = _span(x, columns), _span(y, rows)
        yield left, top, right, bottom


def _span(index: int, count: int) -> tuple[float, float]:
    return max(0, (index - _OVERLAP) / count), min(1, (index + 1 + _OVERLAP) / count)


def _part(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    x, y = int(left * image.width), int(top * image.height)
    return image.crop((x, y, max(x + 1, round(right * image.width)), max(y + 1, round(bottom * image.height))))
