"""How large an audit should be."""

import numpy as np

from whichnext.services.coordinator.auditing import bounds
from whichnext.shared import limits
from whichnext.shared.arrays import Array

_CAUTION = 1.0  # standard deviations of errors beyond the expected


def best_size(confidence: Array, population: int, max_error: float) -> tuple[int, int]:
    """The draw that should leave people the least work, and how many images they would then label in all.

    `confidence` is the model's own on a random sample, which is taken at its word.
    """
    thresholds, sizes = bounds.thresholds_of(confidence)
    rates = np.array([1 - confidence[confidence >= threshold].mean() for threshold in thresholds])
    sizes = sizes * population // len(confidence)
    plans = [(population, population)]
    for drawn in _sizes(0, population):
        if drawn < min(plans)[0] and (at := _certified(sizes, drawn, rates, max_error, bounds.RISKS[0])) is not None:
            plans.append((population - int(sizes[at]) * (population - drawn) // population, drawn))
    work, drawn = min(plans)
    return drawn, work


def size_to_certify(sizes: Array, rates: Array, beyond: int, max_error: float, risk: float) -> int | None:
    """The smallest draw over `beyond` that should certify anything, at these error rates."""
    tried = _sizes(beyond, int(sizes[-1]))
    return next((drawn for drawn in tried if _certified(sizes, drawn, rates, max_error, risk) is not None), None)


def _certified(sizes: Array, drawn: int, rates: Array, max_error: float, risk: float) -> int | None:
    counts = np.maximum(sizes * drawn / sizes[-1], 1)
    cautious = np.minimum(rates + _CAUTION * np.sqrt(rates / counts), 1)
    return bounds.certified(bounds.expected(sizes, drawn, cautious), max_error, risk)


def _sizes(beyond: int, population: int) -> list[int]:
    sizes = np.unique(np.round(np.geomspace(10, limits.AUDIT_IMAGES, 50), -1).astype(int)) + beyond
    return [size for size in sizes.tolist() if size < population]
