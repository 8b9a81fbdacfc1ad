"""Multinomial logistic regression."""

import warnings

import numpy as np
from pydantic import Field
from scipy.special import softmax

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions


class LogisticOptions(NoOptions):
    c: float = Field(default=100, gt=0, le=1e6)


def _fit(data: TrainingSet, options: LogisticOptions) -> Fitted:
    from sklearn.linear_model import LogisticRegression  # slow to import, and most projects never need it

    with warnings.catch_warnings(action="ignore"):  # stopping short of convergence does no harm here
        model = LogisticRegression(C=options.c, max_iter=200).fit(data.points().own, data.labels)
    weights, bias = np.zeros((data.classes, model.coef_.shape[1])), np.full(data.classes, -np.inf)
    bias[model.classes_] = 0
    # With two classes, scikit-learn gives only the second one's row.
    described = model.classes_[-len(model.coef_) :]
    weights[described], bias[described] = model.coef_, model.intercept_
    return Fitted({"weights": weights, "bias": bias})


def _predictor(parameters: dict[str, Array], _support: Points) -> Predictor:
    return lambda points: softmax(points.own @ parameters["weights"].T + parameters["bias"], axis=1)


LOGISTIC = Learner("Multinomial logistic regression.", _fit, _predictor, LogisticOptions)
