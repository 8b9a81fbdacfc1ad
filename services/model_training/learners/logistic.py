"""Logistic regression: multinomial, or with a sigmoid for each tag."""

import warnings

from pydantic import Field
from scipy.special import expit, softmax

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet, softmax_layer
from whichnext.services.model_training.tagging import linear
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

_MOST_LABELS = 100_000
_MOST_PAIRS = 20_000_000  # of a label and a class


class LogisticOptions(NoOptions):
    c: float = Field(default=100, gt=0, le=1e6)


def _fit(data: TrainingSet, options: LogisticOptions) -> Fitted:
    from sklearn.linear_model import LogisticRegression  # slow to import, and most projects never need it

    data = data.at_most(min(_MOST_LABELS, _MOST_PAIRS // data.classes))
    with warnings.catch_warnings(action="ignore"):  # stopping short of convergence does no harm here
        model = LogisticRegression(C=options.c, max_iter=200).fit(data.points().own, data.labels)
    return Fitted(softmax_layer(data.classes, model.classes_, model.coef_, model.intercept_))


def _predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    return lambda points: softmax(points.own @ parameters["weights"].T + parameters["bias"], axis=1)


class TagOptions(NoOptions):
    c: float = Field(default=10, gt=0, le=1e6)
    balance: float = Field(default=0, ge=0, le=1)


def _fit_tags(data: TrainingSet, options: TagOptions) -> Fitted:
    data = data.at_most(linear.MOST_LABELS)
    features = linear.inputs(data.points())
    return Fitted(
        {"weights": linear.fit_layer(features, data.labels, linear.cross_entropy, options.c, options.balance)}
    )


def _tag_predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    return lambda points: expit(linear.inputs(points) @ parameters["weights"])


LOGISTIC = Learner(
    "Logistic regression.",
    _fit,
    _predictor,
    LogisticOptions,
    for_tags=Learner("", _fit_tags, _tag_predictor, TagOptions),
)
