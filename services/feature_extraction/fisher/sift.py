"""SIFT descriptors (Lowe, 2004) at Harris-Laplace keypoints (Mikolajczyk and Schmid, 2004), or on a grid."""

from itertools import product

import cv2
import numpy as np
from PIL import Image

from whichnext.shared.arrays import Array

SIZE = 128

_LONG_SIDES = (128, 400)  # a picture is scaled into this range, which bounds the work
_LEAST_SIDE = 32
# Far below OpenCV's 0.01, for twice the points: a Fisher vector gains from faint ones too.
_LEAST_CORNER = 1e-5
_LEAST_BLOB = 2e-4
_FEW_KEYPOINTS = 100
_GRID_SCALES = (1.6, 2.26, 3.2)  # in pixels; a descriptor spans 12 of them
_GRID_STEP = 4  # in scales
_BASE_SCALE = 1.6  # of SIFT's pyramid
_LAYERS = 3  # in each of its octaves


def descriptors(image: Image.Image, *, dense: bool) -> Array:
    """[count, 128] in uint8, upright. Flat patches give none, so a blank picture has no descriptors at all."""
    pixels = _grey(image)
    places = np.empty((0, 3)) if dense else _corners(pixels)
    if len(places) < _FEW_KEYPOINTS:
        places = np.vstack([places, _grid(*pixels.shape)])
    found: Array = cv2.SIFT.create().compute(pixels, _keypoints(places))[1].astype(np.uint8)
    return np.asarray(found[found.any(axis=1)])


def _grey(image: Image.Image) -> Array:
    factor = np.clip(max(image.size), *_LONG_SIDES) / max(image.size)
    width, height = (max(_LEAST_SIDE, round(side * factor)) for side in image.size)
    return np.asarray(image.convert("L").resize((width, height), Image.Resampling.BICUBIC))


def _corners(pixels: Array) -> Array:
    """Rows of x, y and scale. OpenCV gives these points a diameter of six scales."""
    detector = cv2.xfeatures2d.HarrisLaplaceFeatureDetector.create(corn_thresh=_LEAST_CORNER, DOG_thresh=_LEAST_BLOB)
    return np.array([(*point.pt, point.size / 6) for point in detector.detect(pixels)]).reshape(-1, 3)


def _grid(height: int, width: int) -> Array:
    def along(side: int, scale: float) -> Array:
        return np.arange(_GRID_STEP * scale, side - _GRID_STEP * scale, _GRID_STEP * scale)

    return np.array(
        [(*at, scale) for scale in _GRID_SCALES for at in product(along(width, scale), along(height, scale))]
    )


def _keypoints(places: Array) -> list[cv2.KeyPoint]:
    """SIFT reads from `octave` which level of its pyramid to describe a point on, and takes `size` as two scales."""
    levels = np.maximum(0, np.rint(_LAYERS * np.log2(places[:, 2] / _BASE_SCALE))).astype(int)
    packed = levels // _LAYERS | (levels % _LAYERS) << 8
    return [
        cv2.KeyPoint(x, y, 2 * scale, 0, 0, octave)
        for (x, y, scale), octave in zip(places.tolist(), packed.tolist(), strict=True)
    ]
