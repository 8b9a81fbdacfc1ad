"""How large an audit should be."""

import numpy as np

from whichnext.services.coordinator.auditing import bounds
from whichnext.shared import limits
from whichnext.shared.arrays import Array


def best_size(confidence: Array, population: int, max_error: float) -> tuple[int, int]:
    """The draw that should leave people the least work, and how many images they would then label in all.

    `confidence` is the model's own on a random sample, which is taken at its word.
    """
    thresholds, sizes = bounds.thresholds_of(confidence)
    rates = np.array([1 - confidence[confidence >= threshold].mean() for threshold in thresholds])
    sizes = sizes * population // len(confidence)
    plans, risk = [(population, population)], bounds.RISKS[0]
    # A model can be sure and wrong, so the draw must survive a few errors whatever it says.
    for drawn in _sizes(2 * bounds.fewest_to_certify(population, max_error, risk), population):
        if drawn < min(plans)[0] and (passed := bounds.passes(_cautious(sizes, drawn, rates), max_error, risk)).any():
            plans.append((population - int(sizes[passed].max()) * (population - drawn) // population, drawn))
    work, drawn = min(plans)
    return drawn, work


def size_to_certify(sizes: Array, rates: Array, beyond: int, max_error: float, risk: float) -> int | None:
    """The smallest draw over `beyond` that should certify anything, at these error rates."""
    tried = _sizes(beyond, int(sizes[-1]))
    return next(
        (drawn for drawn in tried if bounds.certified(_cautious(sizes, drawn, rates), max_error, risk) is not None),
        None,
    )


def _cautious(sizes: Array, drawn: int, rates: Array) -> bounds.Tally:
    """With a standard deviation more errors than expected."""
    counts = np.maximum(sizes * drawn / sizes[-1], 1)
    return bounds.expected(sizes, drawn, np.minimum(rates + np.sqrt(rates / counts), 1))


def _sizes(beyond: int, population: int) -> list[int]:
    sizes = np.unique(np.round(beyond + np.geomspace(10, limits.AUDIT_IMAGES, 50), -1).astype(int))
    return [size for size in sizes.tolist() if size < population and size <= limits.AUDIT_IMAGES]
