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
    labels: Array, seed: int, *, test_share: float = 0.28, start_per_class: int = 0, noise: float = 0.0
) -> Trial:
    """A split that keeps the class shares. The oracle gives a random other class for a `noise` share."""
    pool, test = np.arange(len(labels)), None
    if test_share > 0:
        sizes = np.bincount(labels)
        shared = np.flatnonzero(sizes[labels] > 1)  # a class of one can only be in the pool
        try:
            _, test = train_test_split(shared, test_size=test_share, stratify=labels[shared], random_state=seed)
        except ValueError as error:
            raise Invalid(
                f"{len(labels)} items are too few to hold out {test_share:.0%} of every class. "
                "Use --test-share 0 to score the rest of the pool."
            ) from error
        pool, test = np.setdiff1d(pool, test), np.sort(test)
    random = np.random.default_rng(seed)
    classes = int(labels.max()) + 1
    wrong = random.random(len(labels)) < noise
    answers = np.where(wrong, (labels + random.integers(1, classes, len(labels))) % classes, labels)
    shuffled = random.permutation(pool)
    start = np.concatenate([shuffled[labels[shuffled] == c][:start_per_class] for c in range(classes)])
    return Trial(seed, pool, test, start, answers)
