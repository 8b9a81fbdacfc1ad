"""What the landmarks say about a pool's structure: how near a near duplicate is, and where small groups lie apart."""

from dataclasses import dataclass

import numpy as np

from whichnext.services.model_training.geometry import Geometry
from whichnext.shared.arrays import Array, unit

_COMPARED = 1400  # landmarks, which come in a random order
_FEWEST = 50
_NEAR_SHARE = 0.12
_NEAR_BOUNDS = (0.01, 0.12)


@dataclass(frozen=True)
class Survey:
    near: float  # the squared distance between `own` features within which images are near duplicates
    apart: Array  # [landmarks] high where one belongs to a group of about 1% of the pool that lies apart from the rest

    def apart_at(self, index: Array, weights: Array) -> Array:
        """For images with these nearest landmarks."""
        return np.asarray((self.apart[index] * weights).sum(axis=1) / weights.sum(axis=1).clip(1e-9))


def survey(geometry: Geometry) -> Survey:
    """Features are centred on the pool, so even the frames of a fixed camera spread out, and few are near."""
    own, smoothed = geometry.arrays["own"], unit(geometry.arrays["smoothed"])
    count = min(len(own), _COMPARED)
    if count < 8:
        return Survey(_NEAR_BOUNDS[0], np.zeros(len(own)))
    few, many = max(2, count // 250), max(5, count // 45)
    cosines = _cosines(own, count)
    reach = np.partition(cosines, -many, axis=1)[:, -many]
    near = float(np.clip(_NEAR_SHARE * np.median(2 - 2 * reach), *_NEAR_BOUNDS))
    if count < _FEWEST:
        return Survey(near, np.zeros(len(own)))
    # Like a local outlier factor (Breunig et al., 2000): it must reach further for so many neighbours than they do.
    around = (cosines >= reach[:, None]).astype(np.float32)
    sparser = around @ reach[:count] / around.sum(axis=1) - reach
    ranked = np.sort(_cosines(smoothed, count), axis=1)[:, ::-1]
    cliff = ranked[:, :few].mean(axis=1) - ranked[:, 2 * many // 3 : 4 * many // 3].mean(axis=1)
    return Survey(near, Ruler.of(sparser)(sparser) + Ruler.of(cliff)(cliff))


def _cosines(points: Array, count: int) -> Array:
    cosines: Array = points @ points[:count].T
    np.fill_diagonal(cosines, -1)
    return cosines


@dataclass(frozen=True)
class Ruler:
    """Gives 0 at a sample's median and 1 at its 90th percentile."""

    median: float
    step: float

    @classmethod
    def of(cls, sample: Array) -> "Ruler":
        median, high = np.quantile(sample, [0.5, 0.9]) if len(sample) else (0, 1)
        return cls(float(median), max(float(high - median), 0.01))

    def __call__(self, values: Array) -> Array:
        return (values - self.median) / self.step
