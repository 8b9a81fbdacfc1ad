"""How far images lie from the centres of their classes."""

from dataclasses import dataclass

import numpy as np

from whichnext.services.model_training.neighbours import sums_by
from whichnext.shared.arrays import Array

_BORROWED = 10  # images' worth of the overall median in each class's


def kinds(scores: Array, *, tagged: bool) -> Array:
    """Each image's best class or tag. Having no tag is one more kind."""
    best = scores.argmax(axis=1)
    return np.asarray(np.where(scores.max(axis=1) < 0.5, scores.shape[1], best) if tagged else best)


def without_self(products: Array, lengths: Array, shares: Array | float) -> Array:
    """From a unit vector's product with a sum, and that sum's squared length: its cosine with the rest of the sum."""
    return np.asarray((products - shares) / np.sqrt(np.maximum(lengths - 2 * shares * products + shares**2, 1e-2)))


@dataclass(frozen=True)
class Centres:
    sums: Array  # [kinds, D] of unit vectors
    lengths: Array  # [kinds] of those, squared
    usual: Array  # [kinds] the median distance of the members

    def excess(self, points: Array, kind: Array, *, members: bool = False) -> Array:
        """How much further than usual each point is from its centre. `members` went into the sums."""
        products = np.einsum("ij,ij->i", points, self.sums[kind])
        return np.asarray(1 - without_self(products, self.lengths[kind], float(members)) - self.usual[kind])


def centres(points: Array, kind: Array, count: int) -> tuple[Centres, Array]:
    """With the excess of each of the points."""
    sums = sums_by(kind, points, count)
    lengths = (sums**2).sum(axis=1)
    distances = Centres(sums, lengths, np.zeros(count)).excess(points, kind, members=True)
    sizes, ranked = np.bincount(kind, minlength=count), distances[np.lexsort((distances, kind))]
    medians = ranked[np.minimum(np.cumsum(sizes) - (sizes + 1) // 2, len(ranked) - 1)]
    usual = (sizes * medians + _BORROWED * np.median(distances)) / (sizes + _BORROWED)
    return Centres(sums, lengths, usual), distances - usual[kind]
