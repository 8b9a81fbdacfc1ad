"""One seed's view of a labelled set: the pool, the test images and the oracle's answers."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split

from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid


@dataclass(frozen=True)
class Trial:
    seed: int
    pool: Array  # positions in the set, ascending
    test: Array | None  # None: score whatever is still unlabelled in the pool
    start: Array  # labelled before the first batch
    answers: Array  # what the oracle says of every item in the set


def draw_trial(
    labels: Array,
    seed: int,
    *,
    test_share: float = 0.28,
    start_per_class: int = 0,
    noise: float = 0.0,
    test: Array | None = None,
) -> Trial:
    """Unless `test` is given, a split that keeps the class shares.

    For a `noise` share, the oracle gives a random other class, or gets one random tag wrong.
    """
    if test is None and test_share > 0:
        test = _held_out(labels, seed, test_share)
    pool = np.setdiff1d(np.arange(len(labels)), () if test is None else test)
    random, tagged = np.random.default_rng(seed), labels.ndim == 2
    members = labels if tagged else labels[:, None] == np.arange(labels.max() + 1)
    classes, wrong = members.shape[1], random.random(len(labels)) < noise
    if tagged:
        answers = labels ^ (wrong[:, None] & (random.integers(classes, size=(len(labels), 1)) == np.arange(classes)))
    else:
        answers = np.where(wrong, (labels + random.integers(1, classes, len(labels))) % classes, labels)
    shuffled = random.permutation(pool)
    start = [item for member in members[shuffled].T for item in shuffled[member][:start_per_class]]
    return Trial(seed, pool, test, np.array([*dict.fromkeys(start)], np.int64), answers)


def _held_out(labels: Array, seed: int, share: float) -> Array:
    groups = labels if labels.ndim == 1 else np.zeros(len(labels), np.int64)
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)  # a class of one can only be in the pool
    try:
        return np.sort(train_test_split(shared, test_size=share, stratify=groups[shared], random_state=seed)[1])
    except ValueError as error:
        raise Invalid(
            f"{len(labels)} items are too few to hold out {share:.0%} of every class. "
            "Use --test-share 0 to score the rest of the pool."
        ) from error
