"""The default learner: a Gaussian process around a prior from the class names."""

import numpy as np

from whichnext.services.model_training.gp import calibration
from whichnext.services.model_training.gp.kernel import Kernel
from whichnext.services.model_training.gp.process import Mean, process_for
from whichnext.services.model_training.gp.support import Support
from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet
from whichnext.services.model_training.tagging.process import TagModel, tag_process_for
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions


def _fit(data: TrainingSet, _options: NoOptions) -> Fitted:
    process = process_for(data)
    mean = process.mean
    numbers = np.array([mean.support.kernel.noise, mean.name_weight, process.sharpness, len(data)])
    parameters = {"scale": mean.support.kernel.scale, "coefficients": mean.coefficients, "numbers": numbers}
    return Fitted(parameters, data.rows[: len(mean.support)])


def _predictor(parameters: dict[str, Array], support: Points) -> Predictor:
    noise, name_weight, sharpness, labels = parameters["numbers"].tolist()
    kernel = Kernel(parameters["scale"], noise)
    # Double precision keeps a score the same whatever else is in the request.
    mean = Mean(Support.of(kernel, support), parameters["coefficients"].astype(np.float64), name_weight)

    def predict(points: Points) -> Array:
        scores = mean.scores(points, mean.support.similar(points))
        return calibration.probabilities(scores, points.prior, name_weight, sharpness, labels)

    return predict


def _fit_tags(data: TrainingSet, _options: NoOptions) -> Fitted:
    process = tag_process_for(data)
    parameters = {name: getattr(process.model, name) for name in ("coefficients", "trust", "calibration")}
    return Fitted({**parameters, "scale": process.model.support.kernel.scale}, process.rows)


def _tag_predictor(parameters: dict[str, Array], support: Points) -> Predictor:
    kernel, coefficients = Kernel(parameters["scale"], 0), parameters["coefficients"].astype(np.float64)
    model = TagModel(Support.of(kernel, support), coefficients, parameters["trust"], parameters["calibration"])
    return lambda points: model.probabilities(points, model.support.similar(points))


AUTO = Learner(
    "The default: a Gaussian process that uses the class names and the unlabelled pool.",
    _fit,
    _predictor,
    starts_cold=True,
    for_tags=Learner("", _fit_tags, _tag_predictor, starts_cold=True),
)
