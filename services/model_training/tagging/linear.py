"""One linear layer with a loss for each tag, fitted for all tags at once."""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.special import expit

from whichnext.services.model_training.learner import Points
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN

MOST_LABELS = 20_000

Loss = Callable[[Array], tuple[Array, Array]]  # from margins to losses, and how steeply they fall

_ROUNDED = 0.5  # the width over which the hinge's corner is rounded
_ITERATIONS = 40


def cross_entropy(margins: Array) -> tuple[Array, Array]:
    return np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins))), expit(-margins)


def hinge(margins: Array) -> tuple[Array, Array]:
    slope = np.clip((1 - margins) / _ROUNDED, 0, 1)
    return slope * (1 - margins - _ROUNDED / 2 * slope), slope


def inputs(points: Points) -> Array:
    """The whitened features, the plain embedding, and a constant."""
    plain = points.features[:, 2 * points.width :] * np.float32(0.5**0.5)
    return np.hstack([points.own, plain, np.ones((len(points), 1), np.float32)])


def fit_layer(features: Array, labels: Array, loss: Loss, cost: float, balance: float) -> Array:
    """[features, tags] weights that minimise cost · Σ loss + |w|² / 2 over the labels that are known.

    A tag's positives weigh (negatives / positives) ** balance.
    """
    positive, known = labels == 1, labels != UNKNOWN
    lift = (((labels == 0).sum(axis=0) + 1) / (positive.sum(axis=0) + 1)) ** balance
    weight, sign = (cost * np.where(positive, lift, known)).astype(np.float32), 2 * positive.astype(np.float32) - 1
    # In this basis the problem is nearly round, so that few steps suffice.
    spread, directions = (part[..., -len(features) :] for part in np.linalg.eigh(features.T @ features))
    penalty = 1 / (1 + np.float32(0.02 * cost) * np.maximum(spread, 0))
    basis = directions * np.sqrt(penalty)
    rounded, signed = features @ basis, weight * sign

    def objective(flat: Array) -> tuple[float, Array]:
        layer = flat.reshape(-1, labels.shape[1]).astype(np.float32)
        losses, slopes = loss(sign * (rounded @ layer))
        pull = penalty[:, None] * layer
        value = np.sum(weight * losses, dtype=np.float64) + np.sum(pull * layer, dtype=np.float64) / 2
        return float(value), (pull - rounded.T @ (signed * slopes)).ravel().astype(np.float64)

    start, options = np.zeros(len(penalty) * labels.shape[1]), {"maxiter": _ITERATIONS, "maxcor": 6}
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(basis @ found.x.reshape(-1, labels.shape[1]))
