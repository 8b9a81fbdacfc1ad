"""One-vs-rest C-SVC (Cortes and Vapnik, 1995), worked from the Gram matrix."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import softmax

from whichnext.services.model_training.learner import Fitted, Learner, Points, Predictor, TrainingSet, log_losses
from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions

MOST_LABELS = 6000
_TUNING_LABELS = 600
_COSTS = (10.0, 1.0, 100.0)  # the first wins a tie, and is used without cross-validation
_SHARPNESS = np.geomspace(0.5, 16, 21)
_USUAL_SHARPNESS = 4.0

# From the cosine, as all points are of length one.
KERNELS: dict[str, Callable[[Array, float, float], Array]] = {
    "rbf": lambda cosine, gamma, _: np.exp(2 * gamma * (np.minimum(cosine, 1) - 1)),
    "linear": lambda cosine, *_: cosine,
    "polynomial": lambda cosine, gamma, degree: (gamma * cosine + 1) ** degree,
    "sigmoid": lambda cosine, gamma, _: np.tanh(gamma * cosine),
}


class SvmOptions(NoOptions):
    kernel: Literal["rbf", "linear", "polynomial", "sigmoid"] = "rbf"
    gamma: float = Field(default=0.5, gt=0, le=100)
    degree: int = Field(default=3, ge=1, le=8)
    c: float | None = Field(default=None, gt=0, le=1e4)
    cross_validate: bool = True  # to choose `c` if that is not given, and to scale the probabilities


def _fit(data: TrainingSet, options: SvmOptions) -> Fitted:
    def gram(part: TrainingSet) -> Array:
        points = part.points()
        return _kernel(options, points, points)

    machines = partial(_one_vs_rest, level=data[:0].points().histograms is not None)
    costs = _COSTS if options.c is None else (options.c,)
    cost, sharpness = costs[0], _USUAL_SHARPNESS
    if options.cross_validate:
        sample = data.at_most(_TUNING_LABELS)
        cost, sharpness = _tuned(machines, gram(sample), sample, costs)
    data = data.at_most(MOST_LABELS)
    coefficients, bias = machines(gram(data), data.labels, data.classes, cost)
    used = coefficients.any(axis=1)
    numbers = np.array([list(KERNELS).index(options.kernel), options.gamma, options.degree, sharpness, cost])
    return Fitted({"coefficients": coefficients[used], "bias": bias, "numbers": numbers}, data.rows[used])


def decider(parameters: dict[str, Array], support: Points) -> Predictor:
    """Decision values in place of probabilities; minus infinity for a class without labels."""
    kind, gamma, degree = parameters["numbers"][:3].tolist()
    kernel = list(KERNELS.values())[int(kind)]
    return lambda points: (
        kernel(points.cosines(support), gamma, degree) @ parameters["coefficients"] + parameters["bias"]
    )


def _predictor(parameters: dict[str, Array], support: Points) -> Predictor:
    decide = decider(parameters, support)
    return lambda points: softmax(parameters["numbers"][3] * decide(points), axis=1)


def on_resamples(data: TrainingSet, candidates: Points) -> Callable[[Array], tuple[Array, Array]]:
    """From positions in `data` to what a fit on those makes of the candidates, and of `data` itself.

    The fits have the default options and no cross-validation, and share their kernel values.
    """
    kernel, labelled = partial(_kernel, SvmOptions()), data.points()
    gram, across = kernel(labelled, labelled), kernel(candidates, labelled)

    def judged(sample: Array) -> tuple[Array, Array]:
        level, coefficients = labelled.histograms is not None, np.zeros((len(data), data.classes))
        found, bias = _one_vs_rest(
            gram[np.ix_(sample, sample)], data.labels[sample], data.classes, _COSTS[0], level=level
        )
        np.add.at(coefficients, sample, found)
        return softmax(_USUAL_SHARPNESS * (across @ coefficients + bias), axis=1), gram @ coefficients + bias

    return judged


def _kernel(options: SvmOptions, a: Points, b: Points) -> Array:
    return KERNELS[options.kernel](a.cosines(b).astype(np.float64), options.gamma, options.degree)


def _one_vs_rest(gram: Array, labels: Array, classes: int, cost: float, *, level: bool) -> tuple[Array, Array]:
    """With `level`, every class has the same mean decision value on images that it did not learn from.

    Among nearly orthogonal vectors the intercepts outweigh all else, and the most labelled class would always win.
    """
    from sklearn import config_context  # slow to import, and most projects never need it
    from sklearn.svm import SVC

    coefficients, bias = np.zeros((len(labels), classes)), np.full(classes, -np.inf)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for label in np.unique(labels):
            machine = SVC(C=cost, kernel="precomputed").fit(gram, labels == label)
            coefficients[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    if level:
        seen = np.isfinite(bias)
        usual = ((gram.sum(axis=0) - np.diag(gram)) / (len(gram) - 1) @ coefficients + bias)[seen]
        bias[seen] += usual.mean() - usual
    return coefficients, bias


def _tuned(
    machines: Callable[..., tuple[Array, Array]], gram: Array, data: TrainingSet, costs: tuple[float, ...]
) -> tuple[float, float]:
    """The cost, and the factor from decision values to logits, with the least three-fold log loss."""
    folds = np.empty(len(data), int)
    folds[np.argsort(data.labels, kind="stable")] = np.arange(len(data)) % 3
    folds[np.bincount(data.labels)[data.labels] == 1] = -1  # a class's only label is never held out
    held = np.flatnonzero(folds >= 0)
    if len(held) < 6:
        return costs[0], _USUAL_SHARPNESS
    # Actively chosen labels are the hard ones, so a weak pull keeps a few of them from flattening the scale.
    losses = np.tile(np.log(_SHARPNESS / _USUAL_SHARPNESS) ** 2, (len(costs), 1))
    for index, cost in enumerate(costs):
        for fold in np.unique(folds[held]):
            test, train = folds == fold, folds != fold
            coefficients, bias = machines(gram[np.ix_(train, train)], data.labels[train], data.classes, cost)
            decisions = gram[np.ix_(test, train)] @ coefficients + bias
            losses[index] += log_losses(_SHARPNESS, decisions, data.labels[test])
    best_cost, best_sharpness = np.unravel_index(losses.argmin(), losses.shape)
    return costs[best_cost], float(_SHARPNESS[best_sharpness])


SVM = Learner("One-vs-rest support vector machines, with C by cross-validation.", _fit, _predictor, SvmOptions)
