"""Fitting any learner on any labels, however few."""

import numpy as np

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

_SHARES = "class_shares"


def fit(learner: Learner, data: TrainingSet, options: NoOptions) -> Fitted:
    """Where the learner has nothing to tell apart, the model is the smoothed shares of the labels."""
    if learner.starts_cold or len(np.unique(data.labels)) > 1:
        return learner.fit(data, options)
    counts = np.bincount(data.labels, minlength=data.classes) + 1 / data.classes
    return Fitted({_SHARES: counts / counts.sum()})


def predictor(learner: Learner, fitted: Fitted, data: TrainingSet) -> Predictor:
    def constant(points: Points) -> Array:
        return np.tile(fitted.parameters[_SHARES], (len(points), 1))

    return (
        constant if _SHARES in fitted.parameters else learner.predictor(fitted.parameters, data.locate(fitted.support))
    )
