"""One logistic curve for each tag, all drawn towards a common one, so that rare tags borrow from the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN

_LARGEST_STEP = 1.5


@dataclass(frozen=True)
class Belief:
    """Each is a slope and an intercept."""

    mean: tuple[float, float]
    common: tuple[float, float]  # the deviation of the common curve from `mean`
    own: tuple[float, float]  # the deviation of a tag's curve from the common one


def fit_sigmoids(inputs: Array, labels: Array, belief: Belief) -> Array:
    """[2, tags] the likeliest slopes and intercepts, by Newton's method. Both arguments are [images, tags]."""
    own, common = (np.diag(np.array(deviation) ** -2.0) for deviation in (belief.own, belief.common))
    curves, known = np.tile(np.array(belief.mean, float), (labels.shape[1], 1)), labels != UNKNOWN
    for _ in range(20):
        chance = expit(logits(curves.T.astype(np.float32), inputs))
        error, weight = (labels - chance) * known, chance * (1 - chance) * known
        mixed = np.einsum("it,it->t", weight, inputs)
        curvature = np.stack(
            [np.einsum("it,it,it->t", weight, inputs, inputs), mixed, mixed, weight.sum(axis=0)], axis=1
        )
        curvature = curvature.reshape(-1, 2, 2)
        pull = np.matvec(curvature, curves) + np.stack(
            [np.einsum("it,it->t", error, inputs), error.sum(axis=0)], axis=1
        )
        spread = np.linalg.inv(curvature + own)
        centre = np.linalg.solve(
            common + (own - own @ spread @ own).sum(axis=0),
            common @ belief.mean + np.matvec(own @ spread, pull).sum(axis=0),
        )
        step = np.matvec(spread, pull + own @ centre) - curves
        size = np.abs(step).max(initial=0)
        curves += step * min(1, _LARGEST_STEP / max(size, 1e-9))
        if size < 0.01:
            break
    return np.asarray(curves.T, np.float32)


def logits(curves: Array, inputs: Array) -> Array:
    return np.asarray(inputs * curves[0] + curves[1])
