"""What the tags' names alone say about an image."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from whichnext.services.model_training.geometry import Geometry, Placed
from whichnext.shared.arrays import Array

_SLOPE = 1.4  # logits for each deviation of a name's cosine over the pool
_CENTRING = 0.8  # of a name's mean over the pool, and of an image's mean over the names, this much is mere bias
_LEAST_DEVIATION = 0.01


def usual_logit(tags: int) -> float:
    """Before any label, an image is taken to have one tag of 4, two of 20, and three of 150."""
    return float(logit((0.3 + 0.55 * np.log(tags)) / tags))


class TagPrior:
    def __init__(self, geometry: Geometry, names: Array) -> None:
        """`names` is [tags, size], of unit length."""
        self.text = names.astype(np.float64).T
        landmarks = geometry.arrays["meaning"] @ self.text
        cosines = landmarks if len(landmarks) else np.zeros((1, len(names)))
        # A tiny pool says little about a name's bias.
        self._offset = cosines.mean() + _CENTRING * (cosines - cosines.mean()).sum(axis=0) / (len(cosines) + 10)
        self._scale = _SLOPE / max(cosines.std(axis=0).mean(), _LEAST_DEVIATION)
        scores, usual = self.scores(cosines[:512]), expit(usual_logit(len(names)))
        reach = np.abs(scores).max() + 10
        self.level = brentq(lambda level: expit(scores + level).mean() - usual, -reach, reach)

    def of(self, placed: Placed) -> Array:
        """[N, tags] logits."""
        return np.asarray(self.scores(placed.meaning @ self.text) + self.level, np.float32)

    def scores(self, cosines: Array) -> Array:
        centred = cosines - self._offset
        # Among few tags, a high mean says that several are present.
        bias = _CENTRING * centred.sum(axis=1, keepdims=True) / (centred.shape[1] + 20)
        return np.asarray(self._scale * (centred - bias))
