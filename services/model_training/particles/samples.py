"""Drawing training windows from pictures with boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from whichnext.services.model_training.particles import boxes, windows
from whichnext.services.model_training.particles.channels import FEATURES
from whichnext.services.model_training.particles.detector import OUTLINE, peaks
from whichnext.services.model_training.particles.scorers import Scorer
from whichnext.services.model_training.particles.windows import Picture, Tile
from whichnext.shared.arrays import Array, largest
from whichnext.shared.errors import Invalid

ON_OBJECT = 0.7  # overlaps of a window with a box of the window's shape
NEAR_OBJECT = 0.45
BACKGROUND = 0.3

_OBJECTS = 4000  # roughly, of each kind
_BACKGROUND = 3000  # in one round
_ROUND_WINDOWS = 8_000_000
_ROUND_PICTURES = 400
_GAIN = 2  # decoding can scale two 16-bit pictures of one camera this differently
_VIEWS = 8  # of each picture, at most
_HARD = -1.0
_NEIGHBOURS = np.array([*product((-1, 0, 1), repeat=2)])


@dataclass(frozen=True)
class Example:
    picture: Picture
    boxes: Array  # of one label
    difficult: Array

    @property
    def plain(self) -> Array:
        return np.asarray(self.boxes[~self.difficult])

    def mirrored(self, across: bool, down: bool) -> "Example":
        def pixels() -> Array:
            return self.picture.pixels()[:: -1 if down else 1, :: -1 if across else 1]

        middle = np.where([across, down], self.picture.size - boxes.centres(self.boxes), boxes.centres(self.boxes))
        return Example(
            replace(self.picture, pixels=pixels), boxes.around(middle, boxes.sides(self.boxes)), self.difficult
        )


@dataclass(frozen=True)
class Sampler:
    examples: Sequence[Example]
    shapes: Array
    mirror: bool
    random: np.random.Generator

    def objects(self, features: Array) -> tuple[Array, Array, Array]:
        """`features` of windows on the objects; and of windows near them, the outline and the offsets to the box."""
        total = sum(len(example.plain) for example in self.examples)
        views = int(np.clip(_OBJECTS // (5 * total), 1, _VIEWS))
        share = _OBJECTS / (total * views)
        on, outlines, offsets = [], [], []
        for example in self._views([one for one in self.examples if len(one.plain)], views):
            for tile in self._tiles(example):
                cells = (boxes.centres(example.plain) // tile.cell).astype(int)[:, None] + _NEIGHBOURS
                fit = boxes.overlap(tile.boxes(cells), self._reshaped(example.plain)[:, None]) * tile.holds(cells)
                luck = self.random.random(fit.shape)
                near = (fit >= NEAR_OBJECT) & (luck < share / 12)
                if (chosen := (fit >= ON_OBJECT) & (luck < share / 4)).any() or near.any():
                    on.append(tile.rows(cells[chosen], features))
                    outlines.append(tile.rows(cells[near], FEATURES[OUTLINE]))
                    offsets.append(boxes.offsets(tile.boxes(cells[near]), example.plain[np.nonzero(near)[0]]))
        if sum(map(len, on)) < 2:
            raise Invalid("No window fits its boxes. Box whole objects, on images that are larger than they are.")
        return np.vstack(on), np.vstack(outlines), np.vstack(offsets)

    def background(self, scorer: Scorer | None) -> Array:
        """Features of windows off the objects: those that `scorer` likes best, or without one, any."""
        views, budget = [], _ROUND_WINDOWS // (1 if scorer else 4)
        for example in islice(self._views(self.examples, _VIEWS // 2), _ROUND_PICTURES):
            views.append(example)
            if (budget := budget - windows.count(example.picture.size, self.shapes)) < 0:
                break
        total = sum(windows.count(example.picture.size, self.shapes) for example in views)
        rows, scores = [np.empty((0, len(FEATURES)), np.float32)], [np.empty(0)]
        for example in views:
            for tile in self._tiles(example):
                quota = int(np.ceil(_BACKGROUND * (tile.end - tile.start).prod() / total))
                if scorer:
                    cells, raw = peaks(tile, scorer, _HARD, _BACKGROUND)
                else:
                    cells, raw = (
                        self.random.integers(tile.start, tile.end, (2 * quota, 2)),
                        self.random.random(2 * quota),
                    )
                clear = np.flatnonzero(self.is_background(tile.boxes(cells), example))[: 4 * quota + 4]
                rows.append(tile.rows(cells[clear], FEATURES))
                scores.append(raw[clear])
                if sum(map(len, scores)) > 2 * _BACKGROUND:
                    rows, scores = _hardest(rows, scores)
        return _hardest(rows, scores)[0][0]

    def is_background(self, candidates: Array, example: Example) -> Array:
        clear = np.ones(len(candidates), bool)
        if len(candidates):
            region = np.append(candidates[:, :2].min(axis=0), candidates[:, 2:].max(axis=0))
            objects = self._reshaped(example.boxes)
            objects = objects[boxes.overlap(objects, region) > 0]
            for start in range(0, len(objects), 64):
                clear &= (boxes.overlap(candidates[:, None], objects[start : start + 64]) < BACKGROUND).all(axis=1)
        return clear

    def _reshaped(self, examples: Array) -> Array:
        """With the same middle and area, in the windows' shape."""
        scale = np.sqrt(boxes.sides(examples).prod(axis=1, keepdims=True) / self.shapes[0].prod())
        return boxes.around(boxes.centres(examples), scale * self.shapes[0])

    def _views(self, examples: Sequence[Example], times: int) -> Iterator[Example]:
        first = self.random.integers(4, size=len(examples))
        for turn in range(times):
            for index in self.random.permutation(len(examples)):
                flips = (first[index] + turn) % 4 if self.mirror else 0
                yield examples[index].mirrored(flips % 2 == 1, flips >= 2)

    def _tiles(self, example: Example) -> Iterator[Tile]:
        """On a grid of a slightly different size each time, and under another exposure."""
        stretch, gain = windows.STEP ** self.random.uniform(-0.5, 0.5), np.float32(_GAIN ** self.random.uniform(-1, 1))
        for tile in windows.tiles(example.picture, stretch * self.shapes):
            yield replace(tile, pixels=gain * tile.pixels)


def _hardest(rows: list[Array], scores: list[Array]) -> tuple[list[Array], list[Array]]:
    best = largest(np.concatenate(scores), _BACKGROUND)
    return [np.vstack(rows)[best]], [np.concatenate(scores)[best]]
