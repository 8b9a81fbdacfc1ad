"""A picture as maps of colour, contrast and edges on a grid of cells, after Dollár et al., 2014.

A window is 13 x 13 cells, with its object on the middle 8 x 8. A feature is one map's value at one of those cells,
so every window of a picture shares the work.
"""

import numpy as np

from whichnext.shared.arrays import Array

OBJECT_CELLS = 8
REACH = 6  # cells from a window's middle to its edge
CELL_PIXELS = 2
SPREAD = 12  # how many cells away a pixel can still change a map

_MAPS = 23
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)

# Rows of map, row and column.
_CELLS = np.indices((_MAPS, 2 * REACH + 1, 2 * REACH + 1)).reshape(3, -1).T
PATCH = _CELLS[_CELLS[:, 0] < 3]  # the plain colours
# The other maps are blurred, so a chessboard's worth of cells holds what they have to say.
FEATURES = _CELLS[(_CELLS[:, 0] >= 3) & (_CELLS[:, 1:].sum(axis=1) % 2 == 0)]


def maps(pixels: Array) -> Array:
    """Grey or RGB pixels, two to a cell's side, to [maps, rows + 12, columns + 12], with the edges repeated.

    No map among the features holds plain brightness, so uneven lighting does not matter.
    """
    import cv2  # slow to import, and most projects never need it

    def pooled(values: Array) -> Array:
        return np.asarray(
            cv2.resize(values, None, fx=1 / CELL_PIXELS, fy=1 / CELL_PIXELS, interpolation=cv2.INTER_AREA)
        )

    def blurred(values: Array, deviation: float) -> Array:
        return np.asarray(cv2.GaussianBlur(values, (2 * round(2.5 * deviation) + 1,) * 2, deviation))

    def slopes(values: Array) -> tuple[Array, Array]:
        return cv2.Sobel(values, cv2.CV_32F, 1, 0), cv2.Sobel(values, cv2.CV_32F, 0, 1)

    def surround(values: Array) -> Array:
        return np.asarray(cv2.blur(values, (2 * REACH + 1,) * 2))

    rgb = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels
    colours = cv2.split(cv2.transform(rgb.astype(np.float32), _OPPONENT))
    fine = [pooled(colour) for colour in colours]
    soft, wide = [blurred(one, 1) for one in fine], [surround(one) for one in fine]
    contrast = [a - b for a, b in zip(soft, wide, strict=True)]
    across, down = slopes(colours[0])
    found = [
        *fine,
        *soft[1:],
        *contrast,
        *(a - b for a, b in zip(fine, soft, strict=True)),
        *(a - blurred(b, 2.4) for a, b in zip(soft, fine, strict=True)),
        contrast[0] / (surround(np.abs(contrast[0])) + 1),
        blurred(contrast[0], 2),
        *slopes(soft[0]),
        *(blurred(pooled(np.abs(slope)), 0.8) for slope in (across, down, across + down, across - down)),
        blurred(np.abs(slopes(fine[1] + fine[2])).sum(axis=0), 0.8),
    ]
    return np.stack([cv2.copyMakeBorder(one, REACH, REACH, REACH, REACH, cv2.BORDER_REPLICATE) for one in found])
