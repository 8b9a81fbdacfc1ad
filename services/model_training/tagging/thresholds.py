"""The score from which each tag is given."""

import numpy as np

from whichnext.shared.arrays import Array

LOWEST = 0.2  # a tag that the model can hardly find would otherwise be given to everything


def thresholds(probabilities: Array) -> Array:
    """[tags] from the probabilities on a random sample of the pool, which actively chosen labels are not.

    F1 is highest at a threshold of half the best F1 that can be expected (Lipton, Elkan and Narayanaswamy, 2014).
    """
    found = np.cumsum(-np.sort(-probabilities, axis=0), axis=0)
    given = np.arange(1, len(found) + 1)[:, None]
    return np.asarray((found / (given + probabilities.sum(axis=0))).max(axis=0, initial=LOWEST))
