"""One label's detector: slide, keep the peaks, fit each box to its object, suppress the overlaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from whichnext.services.model_training.particles import boxes
from whichnext.services.model_training.particles.channels import FEATURES
from whichnext.services.model_training.particles.scorers import Scorer, scorer_of
from whichnext.services.model_training.particles.windows import Picture, Tile, tiles
from whichnext.shared.arrays import Array, largest
from whichnext.shared.errors import BadImage

MOST_PEAKS = 300_000  # in one picture, for one label
OUTLINE = np.flatnonzero(FEATURES[:, 1] % 2 == 0)  # the features from which a box is fitted


@dataclass(frozen=True)
class Detector:
    shapes: Array  # [levels, 2]
    scorer: Scorer
    fitter: Array  # [outline + 1, 4], to `boxes.offsets`
    threshold: float = 0  # the raw score that is reported as one half
    softness: float = 1  # raw score for each unit of log odds

    def arrays(self) -> dict[str, Array]:
        numbers = np.array([self.threshold, self.softness])
        return {"shapes": self.shapes, "fitter": self.fitter, "numbers": numbers, **self.scorer.arrays()}

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["shapes"], scorer_of(arrays), arrays["fitter"], *arrays["numbers"].tolist())

    def detect(self, picture: Picture, least: float = 0.5, magnification: float = 1) -> tuple[Array, Array]:
        """Boxes and their scores from 0 to 1, best first."""
        found, raw = self.search(picture, self.threshold + self.softness * logit(least), magnification)
        return found, expit((raw - self.threshold) / self.softness)

    def search(
        self, picture: Picture, floor: float, magnification: float = 1, most: int | None = None
    ) -> tuple[Array, Array]:
        """Boxes with raw scores from `floor`, best first. With `most`, only so many peaks compete."""
        found, scores = [], []
        for tile in tiles(picture, magnification * self.shapes):
            cells, raw = peaks(tile, self.scorer, floor, most)
            scores.append(raw)
            if most is None and sum(map(len, scores)) > MOST_PEAKS:
                raise BadImage(f"There are over {MOST_PEAKS:,} candidates. Raise `threshold`, or cut the image up.")
            found += [self._fitted(tile, part) for part in np.array_split(cells, len(cells) // 4096 + 1)]
        inside, raw = np.vstack(found).clip(0, 2 * picture.size), np.concatenate(scores).astype(np.float64)
        solid = np.flatnonzero(boxes.sides(inside).min(axis=1) > 0)
        solid = solid[largest(raw[solid], most or len(solid))]
        kept = solid[boxes.suppress(inside[solid], raw[solid])]
        return inside[kept], raw[kept]

    def _fitted(self, tile: Tile, cells: Array) -> Array:
        offsets = tile.rows(cells, FEATURES[OUTLINE]) @ self.fitter[:-1] + self.fitter[-1]
        return boxes.moved(tile.boxes(cells), offsets)


def peaks(tile: Tile, scorer: Scorer, floor: float, most: int | None = None) -> tuple[Array, Array]:
    """The cells that score at least `floor` and as much as their neighbours, best first, and their scores."""
    import cv2  # slow to import, and most projects never need it

    cells = tile.cells()
    scores = scorer.scores(tile, cells)
    highest = cv2.dilate(scores.reshape((tile.end - tile.start)[::-1]), np.ones((3, 3), np.uint8)).ravel()
    tops = np.flatnonzero((scores >= floor) & (scores >= highest) & np.isfinite(scores))
    tops = tops[largest(scores[tops], most or len(tops))]
    return cells[tops], scores[tops]
