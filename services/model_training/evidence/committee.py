"""Committees made by bagging or by boosting (Abe and Mamitsuka, 1998)."""

import numpy as np

from whichnext.services.model_training import training
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.learners import svm
from whichnext.services.model_training.registry import LEARNERS
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.evidence import CommitteeOptions

_MOST_LABELS = 1500


def committee(data: TrainingSet, candidates: Points, options: CommitteeOptions, seed: int) -> Array:
    """[members, candidates, classes]. Each member learns from a resample; boosting favours the labels got wrong."""
    learner, random = LEARNERS[options.learner], np.random.default_rng(seed)
    data = data.at_most(_MOST_LABELS)
    labelled, seen = data.points(), len(np.unique(data.labels))
    shared = svm.on_resamples(data, candidates) if learner is svm.SVM else None
    weights = np.full(len(data), 1 / len(data))
    members = np.empty((options.committee_size, len(candidates), data.classes), np.float32)
    for member in members:
        sample = np.sort(random.choice(len(data), len(data), p=weights))
        if shared and data[sample].varied():
            member[:], own = shared(sample)
        else:
            predict = training.predictor(learner, training.fit(learner, data[sample], learner.options()), data)
            member[:], own = predict(candidates), predict(labelled)
        if options.committee == "boosting":
            weights = _reweighted(weights, own.argmax(axis=1) != data.labels, seen)
    return members


def _reweighted(weights: Array, wrong: Array, classes: int) -> Array:
    """A step of SAMME (Zhu et al., 2009). A member that is perfect, or no better than chance, starts it afresh."""
    error = weights[wrong].sum()
    if not 0 < error < 1 - 1 / classes:
        return np.full(len(weights), 1 / len(weights))
    raised = np.where(wrong, weights * (classes - 1) * (1 - error) / error, weights)
    return np.asarray(raised / raised.sum())
