"""Two ways to score every window of a tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whichnext.services.model_training.boosting import Stumps, boost
from whichnext.services.model_training.particles.channels import FEATURES, PATCH
from whichnext.services.model_training.particles.windows import Tile
from whichnext.shared.arrays import Array

TRIED = 128  # features in a round of boosting
_FIRST_STAGE = 8
_SLACK = 1.0
_NUMBERS = 2_000_000  # read at once


@dataclass(frozen=True)
class Boosted:
    """A soft cascade (Bourdev and Brandt, 2005): a window is dropped once it trails nearly every example."""

    stumps: Stumps
    floors: Array  # for the sum after each stage

    @classmethod
    def fit(cls, objects: Array, background: Array, rounds: int, random: np.random.Generator) -> Self:
        positive = np.arange(len(objects) + len(background)) < len(objects)
        stumps = boost(np.vstack([objects, background]), positive[:, None], rounds, TRIED, random)
        stages = [stumps[stage].total(objects[:, stumps.feature[0, stage]].T) for stage in _stages(rounds)]
        return cls(stumps, np.minimum(np.quantile(np.cumsum(stages, axis=0), 0.01, axis=1), -2) - _SLACK)

    def arrays(self) -> dict[str, Array]:
        return {**vars(self.stumps), "floors": self.floors}

    def scores(self, tile: Tile, cells: Array) -> Array:
        """Minus infinity for a window that was dropped."""
        places, alive, sums = tile.places(cells), np.arange(len(cells)), np.zeros(len(cells), np.float32)
        for stage, floor in zip(_stages(self.stumps.feature.shape[1]), self.floors, strict=True):
            stumps = self.stumps[stage]
            for part in _parts(len(alive), stumps.feature.size):
                sums[part] += stumps.total(tile.values(places[alive[part]], FEATURES[stumps.feature[0]]))
            alive, sums = alive[sums > floor], sums[sums > floor]
        scores = np.full(len(cells), -np.inf, np.float32)
        scores[alive] = sums
        return scores


@dataclass(frozen=True)
class Subspace:
    """The baseline: how well the principal components of the objects' patches rebuild a patch."""

    mean: Array
    basis: Array  # [components, values]

    @classmethod
    def fit(cls, patches: Array, components: int) -> Self:
        centred = (patches - patches.mean(axis=0)).astype(np.float64)
        directions = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
        return cls(patches.mean(axis=0), directions[: min(components, len(patches) - 1)].astype(np.float32))

    def arrays(self) -> dict[str, Array]:
        return vars(self)

    def scores(self, tile: Tile, cells: Array) -> Array:
        """Minus the log of the squared reconstruction error."""
        places, errors = tile.places(cells), np.empty(len(cells), np.float32)
        for part in _parts(len(cells), 8 * len(PATCH)):
            centred = tile.values(places[part], PATCH) - self.mean[:, None]
            errors[part] = np.einsum("ij,ij->j", centred, centred) - np.square(self.basis @ centred).sum(axis=0)
        return np.asarray(-np.log(np.maximum(errors, 1)))


Scorer = Boosted | Subspace


def scorer_of(arrays: dict[str, Array]) -> Scorer:
    if "basis" in arrays:
        return Subspace(arrays["mean"], arrays["basis"])
    return Boosted(Stumps.among(arrays), arrays["floors"])


def _stages(rounds: int) -> list[slice]:
    ends = [_FIRST_STAGE]
    while ends[-1] < rounds:
        ends.append(2 * ends[-1])
    return [*map(slice, [0, *ends], ends)]


def _parts(windows: int, features: int) -> list[slice]:
    step = _NUMBERS // features
    return [slice(start, start + step) for start in range(0, windows, step)]
