"""One linear layer with a hinge loss for each class or tag."""

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet, one_hot
from whichnext.services.model_training.tagging import linear
from whichnext.services.model_training.tagging.sigmoids import Belief, fit_sigmoids, logits
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

_CALIBRATION = Belief(mean=(3, 0), common=(1, 1), own=(0.03, 0.05))
_FEWEST_TO_CALIBRATE = 30


class HingeOptions(NoOptions):
    c: float = Field(default=1, gt=0, le=1e6)
    balance: float = Field(default=0.4, ge=0, le=1)


def _fit(data: TrainingSet, options: HingeOptions) -> Fitted:
    """Decision values become logits by a curve fitted on a quarter of the labels, held out of a first fit."""
    data = data.at_most(linear.MOST_LABELS)
    features = linear.inputs(data.points())
    labels = data.labels if data.tagged else one_hot(data.labels, data.classes)

    def layer(which: Array | slice) -> Array:
        return linear.fit_layer(features[which], labels[which], linear.hinge, options.c, options.balance)

    weights = layer(slice(None))
    held = (np.random.default_rng(data.seed).permutation(len(data)) % 4 == 0) & (len(data) >= _FEWEST_TO_CALIBRATE)
    curves = fit_sigmoids(features[held] @ (layer(~held) if held.any() else weights), labels[held], _CALIBRATION)
    return Fitted({"weights": weights, "curves": curves})


def _logits(parameters: dict[str, Array], points: Points) -> Array:
    return logits(parameters["curves"], linear.inputs(points) @ parameters["weights"])


def _predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    return lambda points: softmax(-np.logaddexp(0, -_logits(parameters, points)), axis=1)


def _tag_predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    return lambda points: expit(_logits(parameters, points))


HINGE = Learner(
    "A linear layer with a hinge loss for each class or tag.",
    _fit,
    _predictor,
    HingeOptions,
    for_tags=Learner("", _fit, _tag_predictor, HingeOptions),
)
