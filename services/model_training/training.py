"""Fitting any learner on any labels, however few."""

import numpy as np

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN
from whichnext.shared.options import NoOptions

SHARES = "class_shares"


def fit(learner: Learner, data: TrainingSet, options: NoOptions) -> Fitted:
    """Where the learner has nothing to tell apart, the model is the smoothed shares of the labels."""
    if learner.starts_cold or data.varied():
        return learner.fit(data, options)
    counts = data.counts() + 1 / max(data.classes, 2)
    totals = np.count_nonzero(data.labels != UNKNOWN, axis=0) + 1 if data.tagged else counts.sum()
    return Fitted({SHARES: counts / totals})


def predictor(learner: Learner, fitted: Fitted, data: TrainingSet) -> Predictor:
    def constant(points: Points) -> Array:
        return np.tile(fitted.parameters[SHARES], (len(points), 1))

    return (
        constant if SHARES in fitted.parameters else learner.predictor(fitted.parameters, data.locate(fitted.support))
    )
