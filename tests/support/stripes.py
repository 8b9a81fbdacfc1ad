"""Grey pictures that differ only in the direction of their stripes."""

import numpy as np
from PIL import Image

from tests.support.palette import encoded

_DIRECTIONS = {"upright": (1, 0), "level": (0, 1)}


def striped(direction, seed, size=(128, 48)):
    random = np.random.default_rng(seed)
    along = np.tensordot(_DIRECTIONS[direction], np.meshgrid(*map(np.arange, size)), 1)
    pixels = 128 + 70 * np.sin(along * random.uniform(0.4, 0.7)) + random.normal(0, 15, along.shape)
    return encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))


def stripes(each, start=0):
    return {f"{name}/{index}.png": striped(name, index) for name in _DIRECTIONS for index in range(start, start + each)}
