"""What the process regresses on: centred one-hot labels, less what the class names already say."""

import numpy as np
from scipy.special import softmax

from whichnext.services.model_training.gp.kernel import whiten
from whichnext.services.model_training.learner import one_hot
from whichnext.shared.arrays import Array

_WEIGHTS = np.linspace(0, 1, 21)


def centred(probabilities: Array) -> Array:
    return probabilities - np.float32(1 / probabilities.shape[1])


def unseen_share(labels: Array) -> float:
    """The Good-Turing chance that the next label is of a class not seen yet."""
    return float((np.sum(np.bincount(labels) == 1) + 1) / (len(labels) + 1))


def name_weight(factor: Array, labels: Array, prior: Array | None) -> float:
    """The posterior mean of how far to trust the names, which are believed either useless or worth about 0.85."""
    if prior is None:
        return 0.0
    if not len(labels):
        return 1.0  # the first batch then goes where the names themselves are unsure
    wanted, said = whiten(factor, centred(one_hot(labels, prior.shape[1]))), whiten(factor, centred(prior))
    belief = np.exp(-0.5 * ((_WEIGHTS - 0.85) / 0.25) ** 2)
    belief *= 0.75 / belief.sum()
    belief[0] += 0.25
    misfit = np.sum(wanted**2) - 2 * _WEIGHTS * np.sum(wanted * said) + _WEIGHTS**2 * np.sum(said**2)
    return float(_WEIGHTS @ softmax(np.log(belief) - 2.5 * len(labels) * np.log(np.maximum(misfit, 1e-6))))


def residuals(labels: Array, classes: int, prior: Array | None, weight: float) -> Array:
    targets = centred(one_hot(labels, classes))
    return targets if prior is None else targets - np.float32(weight) * centred(prior)
