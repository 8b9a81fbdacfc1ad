"""Choosing the weight of each view, and so the kernel's width, and its noise, by marginal likelihood."""

import math

import numpy as np
from scipy import linalg, optimize

from whichnext.services.model_training.gp import targets
from whichnext.services.model_training.gp.kernel import Kernel, cholesky
from whichnext.services.model_training.learner import TrainingSet
from whichnext.shared.arrays import Array, squared_distances
from whichnext.shared.cache import Recent

# The first part shares its weight with its unwhitened copy.
FIRST_WEIGHT = 0.3
OTHER_WEIGHT = 0.54
SMOOTHED_WEIGHT = 0.33
UNWHITENED_WEIGHT = 0.15
NOISE = 0.03
MOST_LABELS = 400

_tuned: Recent[Kernel] = Recent(32)


def kernel_for(data: TrainingSet) -> Kernel:
    """From the first labels only, and from more of them each time their count has grown by a quarter."""
    count, step = 0, 8
    while step <= min(len(data), MOST_LABELS):
        count, step = step, math.ceil(step * 1.25)
    first = data[:count]
    return _tuned.get(first.key, lambda: _tune(first))


def _tune(data: TrainingSet) -> Kernel:
    start = np.array(
        [FIRST_WEIGHT, *[OTHER_WEIGHT] * (len(data.blocks) - 3), SMOOTHED_WEIGHT, UNWHITENED_WEIGHT, NOISE]
    )
    best = start if len(np.unique(data.labels)) < 2 else _most_likely(data, start)
    return Kernel(np.repeat(np.sqrt(best[:-1]), data.blocks).astype(np.float32), float(best[-1]))


def _most_likely(data: TrainingSet, start: Array) -> Array:
    """Under a log-normal belief around `start`, with the signal's amplitude profiled out."""
    points, count = data.points(), len(data)
    blocks = np.split(points.features.astype(np.float64), np.cumsum(data.blocks)[:-1], axis=1)
    closeness = np.stack([-0.5 * squared_distances(block, block) for block in blocks])
    weight = targets.name_weight(
        cholesky(np.exp(np.tensordot(start[:-1], closeness, 1)), start[-1]), data.labels, points.prior
    )
    wanted = targets.residuals(data.labels, data.classes, points.prior, weight)
    # One-hot columns are far from independent, and a class seen once says nothing of what its members share.
    strength = min(len(np.unique(data.labels)) - 1, 8) * (1 - targets.unseen_share(data.labels)) / 2

    def loss(shift: Array) -> tuple[float, Array]:
        settings = start * np.exp(shift)
        gram = np.exp(np.tensordot(settings[:-1], closeness, 1))
        factor = cholesky(gram, settings[-1])
        inverse = linalg.cho_solve((factor, True), np.eye(count), check_finite=False)
        coefficients = inverse @ wanted
        misfit = np.sum(coefficients * wanted) + 1e-9
        slope = inverse - count / misfit * coefficients @ coefficients.T
        gradient = settings * np.append(np.tensordot(closeness, slope * gram, 2), np.trace(slope))
        value = count * np.log(misfit) + 2 * np.log(np.diag(factor)).sum()
        return strength * value + shift @ shift / 2, strength * gradient + shift

    options = {"maxfun": 12, "ftol": 1e-4}
    found = optimize.minimize(loss, np.zeros(len(start)), jac=True, bounds=[(-3, 3)] * len(start), options=options)
    return np.asarray(start * np.exp(found.x))
