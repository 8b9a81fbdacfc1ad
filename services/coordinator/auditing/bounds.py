"""Exact bounds from a sample drawn without replacement."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whichnext.shared.arrays import Array

# Of the first draw and of each extension. They add up to 5%, so stopping at whichever looks best is safe.
RISKS = (0.04, 0.006, 0.0025, 0.001, 0.0005)

_STEPS = 40
_ROOM = 0.7  # the first threshold should leave some of the population out, as the errors gather there


@dataclass(frozen=True)
class Tally:
    """Counts at each threshold of confidence, from strict to loose."""

    population: Array
    drawn: Array  # at random
    errors: Array  # [thresholds, kinds] among those; each kind is bounded by itself
    labelled: Array  # all that people have answered, the drawn among them
    known_errors: Array  # [thresholds, kinds] among those


def thresholds_of(confidence: Array) -> tuple[Array, Array]:
    """Quantiles from strict to loose, and how many images reach each."""
    ordered = np.sort(confidence)
    thresholds = np.unique(ordered[np.arange(_STEPS) * len(ordered) // _STEPS])[::-1]
    return thresholds, len(ordered) - np.searchsorted(ordered, thresholds)


def chance_of_so_few(found: Array | int, population: Array | int, total: Array | int, drawn: Array | int) -> Array:
    """That a draw holds at most `found`, if the population holds `total`."""
    from scipy.stats import hypergeom  # slow to import

    chance = hypergeom.cdf(found, np.maximum(population, 1), np.minimum(total, population), drawn)
    return np.where(total > np.asarray(population), 0, chance)


def load() -> None:
    """Import what the bounds need, which takes too long to do inside a write."""
    chance_of_so_few(0, 1, 0, 1)


def most(population: int, drawn: int, found: int, risk: float) -> int:
    """The upper confidence bound on how many the whole population holds."""
    totals = range(found, population - (drawn - found) + 1)
    return totals[
        bisect_left(totals, True, key=lambda total: bool(chance_of_so_few(found, population, total, drawn) <= risk)) - 1
    ]


def fewest(population: int, drawn: int, found: int, risk: float) -> int:
    return population - most(population, drawn, drawn - found, risk)


def certified(tally: Tally, max_error: float, risk: float) -> int | None:
    """The loosest threshold from which the images that nobody answered have at most that share of errors.

    Thresholds are tested in an order fixed beforehand, up to the first failure, so they share one risk.
    """
    start = _start(tally.population, int(tally.drawn[-1]), max_error, risk)
    passed = np.append(passes(tally, max_error, risk)[start:], False)
    return start + int(passed.argmin()) - 1 if passed[0] else None


def expected(population: Array, drawn: int, error_rates: Array | float) -> Tally:
    """What a draw of that size would find on average."""
    counts = population * drawn // max(int(population[-1]), 1)
    errors = np.round(counts * error_rates).astype(np.int64)[:, None]
    return Tally(population, counts, errors, counts, errors)


@lru_cache(256)
def fewest_to_certify(population: int, max_error: float, risk: float) -> int:
    """The smallest draw that certifies anything, if it finds no error."""
    whole = np.array([population])
    return bisect_left(range(population), True, key=lambda n: bool(passes(expected(whole, n, 0), max_error, risk)[0]))


def passes(tally: Tally, max_error: float, risk: float) -> Array:
    """For each threshold by itself."""
    allowed = np.floor(max_error * (tally.population - tally.labelled) + 1e-9).astype(np.int64)[:, None]
    too_many = allowed + tally.known_errors + 1
    chances = chance_of_so_few(tally.errors, tally.population[:, None], too_many, tally.drawn[:, None])
    return np.asarray((chances <= risk).all(axis=1))


def _start(population: Array, drawn: int, max_error: float, risk: float) -> int:
    """Where the expected sample first tolerates two errors; for a small one, one or none.

    A large sample starts later still, or a few early errors would waste it.
    """
    counts = expected(population, drawn, 0).drawn
    # With no error tolerated, a sample just short of the expected one must still pass.
    for tolerated, sure in ((2, counts), (1, counts), (0, counts * 0.85)):
        sure = sure.astype(np.int64)
        errors = np.minimum(sure, tolerated)[:, None]
        usable = passes(Tally(population, sure, errors, sure, errors), max_error, risk)
        if usable.any() and (population[usable.argmax()] <= _ROOM * population[-1] or not tolerated):
            least = counts[usable.argmax()]
            return int(np.searchsorted(counts, max(least, 0.8 * (least * drawn) ** 0.5 if tolerated == 2 else 0)))
    return len(population) - 1
