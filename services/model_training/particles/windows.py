"""Every window of a picture, at several sizes, in tiles of bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from whichnext.services.model_training.particles import boxes, channels
from whichnext.services.model_training.particles.channels import CELL_PIXELS, OBJECT_CELLS, REACH, SPREAD
from whichnext.shared import decoding
from whichnext.shared.arrays import Array
from whichnext.shared.cache import lazy
from whichnext.shared.contracts.detection import SMALLEST
from whichnext.shared.errors import BadImage

MOST_WINDOWS = 50_000_000  # in one picture, for one label
STEP = 2 ** (1 / 3)
_TILE = 384  # cells


def shapes_for(examples: Array) -> Array:
    """[levels, 2] widths and heights to look for, smallest first: those of the boxes, and a little beyond."""
    logs = np.log(boxes.sides(examples))
    stretch, sizes = np.median(logs[:, 0] - logs[:, 1]) / 2, logs.mean(axis=1)
    low, high = (np.quantile(sizes, [0.02, 0.98]) - np.median(sizes)) / np.log(STEP)
    ladder = np.exp(np.median(sizes)) * STEP ** np.arange(np.floor(low - 0.01), np.ceil(high + 0.01) + 1)
    return np.outer(ladder[ladder >= SMALLEST / STEP], np.exp([stretch, -stretch]))


def count(size: tuple[int, int], shapes: Array) -> int:
    return int(_grid(size, shapes).prod(axis=1).sum())


@dataclass(frozen=True)
class Picture:
    pixels: Callable[[], Array]  # grey or RGB, perhaps shrunk; a call, so that training need not hold them all
    size: tuple[int, int]  # the upright file's width and height, in which boxes are given

    @classmethod
    def read(cls, data: bytes, shapes: list[Array]) -> Self:
        """Little larger than is needed to look for those shapes."""
        size = decoding.upright_size(data)
        if (most := max(count(size, one) for one in shapes)) > MOST_WINDOWS:
            raise BadImage(
                f"Objects this small make {most:,} windows in {size[0]:,} x {size[1]:,} pixels; "
                f"the limit is {MOST_WINDOWS:,}. Cut the image into parts."
            )
        needed = 1.5 * CELL_PIXELS * OBJECT_CELLS * min(size) / min(one.min() for one in shapes)
        pixels = np.asarray(decoding.decode(data, int(needed) + 1))
        return cls(lambda: pixels, size)


@dataclass(frozen=True)
class Tile:
    """A window is named by a cell: its column and row in the whole picture's grid at this level."""

    pixels: Array
    origin: Array  # the cell at which `pixels` starts; they reach beyond the tile's own cells
    start: Array
    end: Array
    cell: Array  # its width and height in the file's pixels

    @lazy
    def maps(self) -> Array:
        return channels.maps(self.pixels)

    def cells(self) -> Array:
        """[windows, 2], row by row."""
        return np.asarray(np.indices((self.end - self.start)[::-1].tolist()).reshape(2, -1)[::-1].T + self.start)

    def holds(self, cells: Array) -> Array:
        return np.asarray(((cells >= self.start) & (cells < self.end)).all(axis=-1))

    def boxes(self, cells: Array) -> Array:
        return boxes.around((cells + 0.5) * self.cell, OBJECT_CELLS * self.cell)

    def places(self, cells: Array) -> Array:
        return np.asarray((cells[:, 1] - self.origin[1]) * self.maps.shape[2] + cells[:, 0] - self.origin[0])

    def values(self, places: Array, features: Array) -> Array:
        """[features, windows]."""
        shifts = np.ravel_multi_index(tuple(features.T), self.maps.shape)
        return np.asarray(self.maps.take(shifts[:, None] + places, mode="clip"))

    def rows(self, cells: Array, features: Array) -> Array:
        """[windows, features]."""
        return self.values(self.places(cells), features).T


def tiles(picture: Picture, shapes: Array) -> Iterator[Tile]:
    import cv2  # slow to import, and most projects never need it

    finest = None
    for grid in _grid(picture.size, shapes):
        source = picture.pixels() if finest is None else finest
        shrinks = CELL_PIXELS * grid[0] < source.shape[1] or CELL_PIXELS * grid[1] < source.shape[0]
        method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        level = cv2.resize(source, (CELL_PIXELS * grid).tolist(), interpolation=method)
        if finest is None and shrinks:
            finest = level
        for start in map(np.array, product(range(0, grid[0], _TILE), range(0, grid[1], _TILE))):
            origin, end = np.maximum(start - REACH - SPREAD, 0), np.minimum(start + _TILE, grid)
            (left, top), (right, bottom) = CELL_PIXELS * origin, CELL_PIXELS * (end + REACH + SPREAD)
            yield Tile(level[top:bottom, left:right], origin, start, end, picture.size / grid)


def _grid(size: tuple[int, int], shapes: Array) -> Array:
    """[levels, 2] columns and rows of cells."""
    return np.asarray(np.maximum(np.rint(OBJECT_CELLS * np.array(size) / shapes), 1), np.int64)
