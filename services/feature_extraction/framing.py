"""Cropping and tiling, for targets too small to survive scaling the whole picture down."""

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Encoder
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo, Framing, View

_WHOLE_SIDE = 672  # three times what the encoders see, so that the decoder's coarse shrinking does not show
_TILE_SIDE = 336
_OVERLAP = 0.1  # of a tile, on each side, so that a target on a border is whole in one of them


class Framed:
    """The cropped picture's vector and, with tiles, the mean of theirs, which is the same wherever a target is."""

    def __init__(self, encoder: Encoder, framing: Framing) -> None:
        self._encoder = encoder
        self._framing = framing
        identity, views = encoder.info.identity, list(encoder.info.views)
        if framing.crop:
            identity += ".crop" + "_".join(map(repr, framing.crop))
        if framing.tiles:
            identity += ".tiles{}x{}".format(*framing.tiles)
            views += [View(name=f"{view.name}.tiles", size=view.size, kind="tiles") for view in encoder.info.views]
        self.info = EncoderInfo(identity=identity, views=views)

    @property
    def min_side(self) -> int:
        """The pixels along each side of the whole picture below which detail would be lost."""
        left, top, right, bottom = self._framing.crop or (0, 0, 1, 1)
        side = max(_WHOLE_SIDE, _TILE_SIDE * max(self._framing.tiles or (1,)))
        return round(side / min(right - left, bottom - top))

    def encode(self, image: Image.Image) -> Array:
        if self._framing.crop:
            image = _part(image, *self._framing.crop)
        whole = self._encoder.encode(image)
        if not self._framing.tiles:
            return whole
        columns, rows = self._framing.tiles
        boxes = [(*_span(x, columns), *_span(y, rows)) for y in range(rows) for x in range(columns)]
        tiles = np.stack([self._encoder.encode(_part(image, x0, y0, x1, y1)) for x0, x1, y0, y1 in boxes])
        return np.concatenate([whole, tiles.mean(axis=0)])


def _span(index: int, count: int) -> tuple[float, float]:
    return max(0, (index - _OVERLAP) / count), min(1, (index + 1 + _OVERLAP) / count)


def _part(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    x, y = int(left * image.width), int(top * image.height)
    return image.crop((x, y, max(x + 1, round(right * image.width)), max(y + 1, round(bottom * image.height))))
