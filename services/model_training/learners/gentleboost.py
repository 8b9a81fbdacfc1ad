"""One-vs-rest GentleBoost."""

import numpy as np
from pydantic import Field
from scipy.special import softmax

from whichnext.services.model_training.boosting import Stumps, boost
from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet, log_losses
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

_MOST_LABELS = 20_000
_MOST_PAIRS = 400_000  # of a label and a class
_FOLDS = 4
_ENOUGH_HELD = 100
_SHARPNESS = np.geomspace(0.5, 64, 36)
_USUAL_SHARPNESS = 6.0


class GentleBoostOptions(NoOptions):
    stumps: int = Field(default=200, ge=1, le=2000)  # for each class
    features: int = Field(default=32, ge=1, le=1024)  # that a round tries


def _fit(data: TrainingSet, options: GentleBoostOptions) -> Fitted:
    data = data.at_most(min(_MOST_LABELS, max(_MOST_PAIRS // data.classes, 5 * data.classes)))
    own, random = data.points().own, np.random.default_rng(data.seed)
    seen, labels = np.unique(data.labels, return_inverse=True)

    def boosted(rows: Array | slice) -> tuple[Stumps, float]:
        """The sums grow with every round, so they come with a unit: the mean lead of a label's own class."""
        positive = labels[rows, None] == np.arange(len(seen))
        stumps = boost(own[rows], positive, options.stumps, options.features, random)
        scores = stumps.scores(own[rows])
        return stumps, max(float(scores[positive].mean() - scores[~positive].mean()), 1.0)

    # A class's first label is never held out, so every fold's model knows every class.
    order = np.argsort(labels, kind="stable")
    spare = order[1:][np.diff(labels[order]) == 0]
    losses, scored = np.log(_SHARPNESS / _USUAL_SHARPNESS) ** 2, 0
    for held in (spare[fold::_FOLDS] for fold in range(min(_FOLDS, len(spare)))):
        stumps, lead = boosted(np.delete(np.arange(len(labels)), held))
        losses = losses + log_losses(_SHARPNESS, stumps.scores(own[held]) / lead, labels[held])
        if (scored := scored + len(held)) >= _ENOUGH_HELD:
            break
    stumps, lead = boosted(slice(None))
    numbers = np.array([_SHARPNESS[losses.argmin()] / lead, data.classes])
    return Fitted({**vars(stumps), "seen": seen, "numbers": numbers})


def _predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    stumps, (sharpness, classes) = Stumps.among(parameters), parameters["numbers"]

    def predict(points: Points) -> Array:
        probabilities = np.zeros((len(points), int(classes)))
        probabilities[:, parameters["seen"]] = softmax(sharpness * stumps.scores(points.own), axis=1)
        return probabilities

    return predict


GENTLEBOOST = Learner("One-vs-rest GentleBoost: sums of regression stumps.", _fit, _predictor, GentleBoostOptions)
