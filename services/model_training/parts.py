"""Splitting raw vectors into the parts that geometry treats separately."""

from dataclasses import dataclass

import numpy as np

from whichnext.shared.arrays import Array, unit
from whichnext.shared.contracts.extraction import View

CLIP = 6
LIFT = 0.4


@dataclass(frozen=True)
class Part:
    """Either the direction of some views, or their values standardised by dimension."""

    spans: list[tuple[int, int]]
    standardised: bool
    keeps_length: bool = False

    def columns(self, vectors: Array) -> Array:
        views = [vectors[:, start:end] for start, end in self.spans]
        return np.hstack(views if self.standardised else [unit(view) for view in views])

    def statistics(self, columns: Array) -> tuple[Array, Array]:
        """The mean, and the factor that standardises; zero for a dimension that never varies."""
        count = max(len(columns), 1)
        mean = columns.sum(axis=0, dtype=np.float64) / count
        spread = columns - mean.astype(columns.dtype)
        deviation = np.sqrt(np.einsum("ij,ij->j", spread, spread, dtype=np.float64) / count)
        return mean, np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 1e-6 * np.abs(mean))

    def centred(self, columns: Array, mean: Array, factor: Array) -> Array:
        result: Array = columns - mean.astype(columns.dtype)
        if not self.standardised:
            return result
        result *= factor.astype(columns.dtype)
        np.clip(result, -CLIP, CLIP, out=result)
        result /= len(mean) ** 0.5
        return result

    def on_sphere(self, reduced: Array) -> Array:
        """One constant coordinate turns a length that matters into an angle."""
        lift = np.full((len(reduced), int(self.keeps_length)), LIFT, reduced.dtype)
        return unit(np.hstack([reduced, lift]))


def spans_of(views: list[View]) -> list[tuple[View, tuple[int, int]]]:
    ends = np.cumsum([view.size for view in views]).tolist()
    return [(view, (end - view.size, end)) for view, end in zip(views, ends, strict=True)]


def parts_of(views: list[View]) -> list[Part]:
    """A plain view enters twice, by direction and by value, and the labels decide which counts."""

    def spans(*kinds: str) -> list[tuple[int, int]]:
        return [span for view, span in spans_of(views) if view.kind in kinds]

    parts = [
        Part(spans("meaning", "histogram", "objects", "plain"), standardised=False),
        Part(spans("objects", "plain"), standardised=True, keeps_length=True),
        Part(spans("texture"), standardised=True),
        Part(spans("tiles"), standardised=True),
    ]
    return [part for part in parts if part.spans]
