"""Each learner's predictor: from `Inputs`, its parameters and its support to [N, classes] probabilities."""

import math
from collections.abc import Callable

import numpy as np

from whichnext.services.model_training import histograms
from whichnext.services.model_training.boosting import Stumps
from whichnext.services.model_training.gp.kernel import Kernel
from whichnext.services.model_training.graphs.placing import Inputs, snap
from whichnext.services.model_training.learner import Points
from whichnext.services.model_training.learners import svm
from whichnext.services.model_training.tagging.names import usual_logit
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.wire import Task
from whichnext.shared.graphs import Value, joined

Parameters = dict[str, Array]
Head = Callable[[Inputs, Parameters, Points], Value]

_NEVER = -1e30  # in place of minus infinity, which not every runtime's softmax takes

_KERNELS: dict[str, Callable[[Value, float, float], Value]] = {
    "rbf": lambda cosine, gamma, _: ((cosine.op("Min", 1) - 1) * (2 * gamma)).op("Exp"),
    "linear": lambda cosine, *_: cosine,
    "polynomial": lambda cosine, gamma, degree: (cosine * gamma + 1).op("Pow", degree),
    "sigmoid": lambda cosine, gamma, _: (cosine * gamma).op("Tanh"),
}


def _auto(inputs: Inputs, parameters: Parameters, support: Points) -> Value:
    _, name_weight, sharpness, labels = map(float, parameters["numbers"])
    scores, doubt = _regressed(inputs, parameters, support), 0.5 / (labels + 0.5)
    even: float = 1 / parameters["coefficients"].shape[1]
    said = (inputs.zeros(1) if inputs.prior is None else inputs.prior - even).cast(np.float64) * name_weight
    mixed = ((scores + said) * sharpness).op("Softmax") * (1 - doubt) + (said * 0.8 + even) * doubt
    return mixed / mixed.sum(1)


def _auto_tags(inputs: Inputs, parameters: Parameters, support: Points) -> Value:
    tags = parameters["trust"].shape[1]
    said = inputs.zeros(tags) if inputs.prior is None else inputs.prior - usual_logit(tags)
    prior = _logits(parameters["trust"], said).op("Sigmoid").cast(np.float64)
    scores = prior + (prior * (1 - prior) + 0.005).op("Sqrt").op("Sqrt") * _regressed(inputs, parameters, support)
    above, below = (side + (side * side + width**2).op("Sqrt") for side, width in ((scores, 0.03), (1 - scores, 0.3)))
    return _logits(parameters["calibration"], (above.op("Max", 1e-6) / below).cast(np.float32).op("Log")).op("Sigmoid")


def _regressed(inputs: Inputs, parameters: Parameters, support: Points) -> Value:
    if not len(support):
        return inputs.zeros(parameters["coefficients"].shape[1]).cast(np.float64)
    scaled, known = snap(inputs.features * parameters["scale"]), Kernel(parameters["scale"], 0).scaled(support.features)
    exponent: Value = scaled @ known.T - (scaled * scaled).sum(1) * 0.5 - 0.5 * np.einsum("ij,ij->i", known, known)
    return exponent.op("Exp").cast(np.float64) @ parameters["coefficients"]


def _logistic(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    return _softmax_layer(inputs.own, parameters["weights"], parameters["bias"])


def _logistic_tags(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    return _linear(inputs, parameters).op("Sigmoid")


def _hinge(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    return ((_logits(parameters["curves"], _linear(inputs, parameters)) * -1).op("Softplus") * -1).op("Softmax")


def _hinge_tags(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    return _logits(parameters["curves"], _linear(inputs, parameters)).op("Sigmoid")


def _svm(inputs: Inputs, parameters: Parameters, support: Points) -> Value:
    kind, gamma, degree, sharpness = parameters["numbers"][:4].tolist()
    if support.histograms is None:
        cosines = inputs.own @ support.own.T
    else:
        rounded = (inputs.vectors.unit() * histograms.LENGTH).op("Round")
        cosines = rounded @ support.histograms.rounded().T.astype(np.int16) / histograms.LENGTH**2
    similar = _KERNELS[list(svm.KERNELS)[int(kind)]](cosines, gamma, degree).cast(np.float64)
    return _softmax_layer(similar, sharpness * parameters["coefficients"].T, sharpness * parameters["bias"])


def _mlp(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    hidden = (inputs.objects or inputs.own * 4) @ parameters["hidden"] + parameters["hidden_bias"]
    return _softmax_layer(hidden.op("Sigmoid"), parameters["weights"], parameters["bias"])


def _gentleboost(inputs: Inputs, parameters: Parameters, _support: Points) -> Value:
    stumps, (sharpness, classes) = Stumps.among(parameters), parameters["numbers"].tolist()
    read = inputs.own.op("Gather", inputs.own.graph.constant(stumps.feature, np.int64), axis=1)
    scores = (read.above(stumps.threshold) * stumps.step).sum(2, keep=False) + stumps.base.sum(axis=1)
    chances: Value = (scores * sharpness).op("Softmax")
    return chances @ chances.like(np.eye(int(classes), dtype=np.uint8)[parameters["seen"]])


def _linear(inputs: Inputs, parameters: Parameters) -> Value:
    return joined([inputs.own, inputs.plain * math.sqrt(0.5), inputs.zeros(1) + 1]) @ parameters["weights"]


def _logits(curves: Array, values: Value) -> Value:
    slopes, intercepts = map(values.like, curves)
    return values * slopes + intercepts


def _softmax_layer(values: Value, weights: Array, bias: Array) -> Value:
    return (values @ weights.T + values.like(np.maximum(bias, _NEVER))).op("Softmax")


HEADS: dict[tuple[str, Task], Head] = {
    ("auto", "single"): _auto,
    ("auto", "multi"): _auto_tags,
    ("logistic", "single"): _logistic,
    ("logistic", "multi"): _logistic_tags,
    ("svm", "single"): _svm,
    ("hinge", "single"): _hinge,
    ("hinge", "multi"): _hinge_tags,
    ("mlp", "single"): _mlp,
    ("gentleboost", "single"): _gentleboost,
}
