"""What the class names alone say about an image."""

import numpy as np
from scipy.special import softmax

from whichnext.services.model_training import neighbours
from whichnext.services.model_training.geometry import Geometry, Placed
from whichnext.shared.arrays import Array

LOGIT_SCALE = 100
LARGEST_BIAS = 1.5
DIFFUSION = 0.6


class NamePrior:
    def __init__(self, geometry: Geometry, names: Array) -> None:
        """`names` is [classes, size], of unit length."""
        landmarks = geometry.arrays
        self.text = LOGIT_SCALE * names.astype(np.float64).T
        logits = landmarks["meaning"] @ self.text
        # Some names score high on everything, so each loses its mean over the pool. A tiny pool says little
        # about that, and a large mean says that the class is common, not that its name is biased.
        mean = logits.sum(axis=0) / (len(logits) + 10)
        self.offset = np.clip(mean - mean.mean(), -LARGEST_BIAS, LARGEST_BIAS)
        own = softmax(logits - self.offset, axis=1).astype(np.float32)
        self.smoothed = neighbours.diffuse(own, landmarks["index"], landmarks["weights"], DIFFUSION)

    def of(self, placed: Placed) -> Array:
        """[N, classes] probabilities."""
        own = softmax(placed.meaning @ self.text - self.offset, axis=1).astype(np.float32)
        return neighbours.step(own, placed.index, placed.weights, self.smoothed, DIFFUSION)
