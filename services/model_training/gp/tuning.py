"""Choosing the weight of each view, and so the kernel's width, and its noise, by marginal likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from whichnext.services.model_training.gp.kernel import Kernel, cholesky
from whichnext.services.model_training.learner import TrainingSet
from whichnext.shared.arrays import Array, squared_distances
from whichnext.shared.cache import PerProject, bytes_in

MOST_LABELS = 400

_tuned: PerProject[Kernel] = PerProject(32, 32, bytes_in)


@dataclass(frozen=True)
class Recipe:
    first: float  # the weight of the first part, which shares it with its unwhitened copy
    other: float
    smoothed: float
    unwhitened: float
    noise: float
    # From the labels and the kernel's factor: the targets, and how many independent columns they are worth.
    targets: Callable[[TrainingSet, Array], tuple[Array, float]]


def kernel_for(data: TrainingSet, recipe: Recipe) -> Kernel:
    """From the first labels only, and from more of them each time their count has grown by a quarter."""
    count, step = 0, 8
    while step <= min(len(data), MOST_LABELS):
        count, step = step, math.ceil(step * 1.25)
    first = data[:count]
    return _tuned.get((first.key, recipe), lambda: _tune(first, recipe))


def _tune(data: TrainingSet, recipe: Recipe) -> Kernel:
    others = [recipe.other] * (len(data.blocks) - 3)
    start = np.array([recipe.first, *others, recipe.smoothed, recipe.unwhitened, recipe.noise])
    best = _most_likely(data, start, recipe) if data.varied() else start
    return Kernel(np.repeat(np.sqrt(best[:-1]), data.blocks).astype(np.float32), float(best[-1]))


def _most_likely(data: TrainingSet, start: Array, recipe: Recipe) -> Array:
    """Under a log-normal belief around `start`, with the signal's amplitude profiled out."""
    count = len(data)
    blocks = np.split(data.points().features.astype(np.float64), np.cumsum(data.blocks)[:-1], axis=1)
    closeness = np.stack([-0.5 * squared_distances(block, block) for block in blocks])
    wanted, columns = recipe.targets(data, cholesky(np.exp(np.tensordot(start[:-1], closeness, 1)), start[-1]))
    strength = columns / 2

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
