"""From regression scores to probabilities that mean what they say."""

import numpy as np
from scipy.special import softmax

from whichnext.services.model_training.gp import targets
from whichnext.services.model_training.gp.kernel import inverted
from whichnext.services.model_training.learner import log_losses, one_hot
from whichnext.shared.arrays import Array

_SHIFTS = np.linspace(-0.9, 0.9, 19)
_MOST_SCORES = 100_000


def sharpness(factor: Array, coefficients: Array, labels: Array) -> float:
    """The softmax factor that best explains the leave-one-out scores, held near one that grows with the classes."""
    classes = coefficients.shape[1]
    candidates = (3.5 + 1.6 * np.log(classes)) * np.exp(_SHIFTS)
    losses = np.zeros(len(candidates))
    if len(labels):
        inverse = inverted(factor)
        left_out = one_hot(labels, classes) - coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]
        newest = slice(-(_MOST_SCORES // classes), None)
        losses = log_losses(candidates, left_out[newest], labels[newest])
    return float(candidates @ softmax(-losses - 0.5 * (_SHIFTS / 0.2) ** 2))


def probabilities(scores: Array, prior: Array | None, name_weight: float, factor: float, labels: int) -> Array:
    """Half a label's worth of belief stays with what was known before any label."""
    before = 1 / scores.shape[1] + (0 if prior is None else 0.8 * name_weight * targets.centred(prior))
    doubt = 0.5 / (labels + 0.5)
    mixed = (1 - doubt) * softmax(factor * scores, axis=1) + doubt * before
    return np.asarray(mixed / mixed.sum(axis=1, keepdims=True))
