"""A network with one small hidden layer, on the detector's scores where there are any."""

import warnings

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet, softmax_layer
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

MOST_LABELS = 20_000


class MlpOptions(NoOptions):
    hidden: int | None = Field(default=None, ge=1, le=1024)  # by default two for each class, and at least 16
    epochs: int = Field(default=100, ge=1, le=2000)
    learning_rate: float | None = Field(default=None, gt=0, le=10)  # for stochastic gradient descent; else L-BFGS
    penalty: float = Field(default=0.02, ge=0, le=1e4)


def _inputs(points: Points) -> Array:
    """Unit-length features are scaled up, or logistic units would stay in their linear range."""
    return np.asarray(4 * points.own if points.objects is None else points.objects, np.float64)


def _fit(data: TrainingSet, options: MlpOptions) -> Fitted:
    from sklearn.neural_network import MLPClassifier  # slow to import, and most projects never need it

    data = data.at_most(MOST_LABELS)
    network = MLPClassifier(
        [options.hidden or min(max(16, 2 * data.classes), 256)],
        activation="logistic",
        solver="lbfgs",
        alpha=options.penalty,
        max_iter=options.epochs,
        random_state=data.seed,
    )
    if options.learning_rate:
        batch = min(len(data), max(8, len(data) // 100))
        descent = {"learning_rate_init": options.learning_rate, "batch_size": batch, "n_iter_no_change": options.epochs}
        # scikit-learn divides the penalty by the size of a batch, not of the set.
        network.set_params(solver="sgd", alpha=options.penalty * batch / len(data), **descent)
    with warnings.catch_warnings(action="ignore"):  # the epochs are a budget, so stopping short is no fault
        network.fit(_inputs(data.points()), data.labels)
    output = softmax_layer(data.classes, network.classes_, network.coefs_[1].T, network.intercepts_[1])
    return Fitted({"hidden": network.coefs_[0], "hidden_bias": network.intercepts_[0], **output})


def _predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    def predict(points: Points) -> Array:
        hidden = expit(_inputs(points) @ parameters["hidden"] + parameters["hidden_bias"])
        return np.asarray(softmax(hidden @ parameters["weights"].T + parameters["bias"], axis=1))

    return predict


MLP = Learner(
    "A small network of logistic units; the second stage of the `objects` encoder.", _fit, _predictor, MlpOptions
)
