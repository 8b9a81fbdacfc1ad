"""One function for each kind of evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whichnext.services.model_training.evidence.committee import committee
from whichnext.services.model_training.evidence.posterior import Posterior, Scene, posterior, tag_posterior
from whichnext.services.model_training.learner import Points, Predictor, TrainingSet
from whichnext.services.model_training.learners import svm
from whichnext.services.model_training.model import Model
from whichnext.services.model_training.quality.survey import Survey
from whichnext.shared.arrays import Array, unit
from whichnext.shared.cache import lazy
from whichnext.shared.contracts.evidence import CommitteeOptions, Evidence, Need
from whichnext.shared.contracts.training import EvidenceRequest

_LABELLED_FEATURES = 4096
_COMMITTEE_NUMBERS = 16_000_000
_DROPOUT_PASSES = 3
_DROPOUT_SHARE = 0.75


@dataclass
class Inquiry:
    request: EvidenceRequest
    model: Model
    data: TrainingSet
    predict: Predictor
    named: bool
    survey: Callable[[], Survey]
    landmarks_near: Callable[[Array], tuple[Array, Array]]  # from rows to their nearest landmarks, with weights

    @lazy
    def rows(self) -> Array:
        """Shuffled by the seed."""
        return np.random.default_rng(self.request.seed).permutation(self.request.candidates)

    @lazy
    def points(self) -> Points:
        return self.data.recurring("candidates", self.rows)

    @lazy
    def posterior(self) -> Posterior:
        gather = tag_posterior if self.data.tagged else posterior
        held, survey = self.data.locate(self.request.held), self.survey()
        apart = survey.apart_at(*self.landmarks_near(self.rows))
        return gather(self.data, Scene(self.points, held, self.request.count, survey.near, apart))

    @lazy
    def scores(self) -> Array:
        """For every candidate, from whichever model has been run on them anyway."""
        return self.posterior.all_scores if "posterior" in self.request.needs else self.predict(self.points)

    @lazy
    def kept(self) -> Array | slice:
        """The candidates that the evidence describes."""
        if "posterior" in self.request.needs:
            return self.posterior.shortlist
        if "committee" in self.request.needs:
            members = _committee_options(self).committee_size
            return slice(max(self.request.count, _COMMITTEE_NUMBERS // (members * self.data.classes)))
        return slice(None)

    def evidence(self) -> Evidence:
        parts = {name: value for need in self.request.needs for name, value in _GATHERERS[need](self).items()}
        rounds = np.unique(self.model.rounds, return_inverse=True)[1]
        labels = self.data.labels
        if self.data.tagged:
            labels, parts["tag_counts"] = np.empty(0, np.int64), self.data.counts()
        return Evidence(self.model.classes, self.named, self.rows[self.kept], labels, rounds, **parts)


def offered(data: TrainingSet, named: bool) -> list[Need]:
    offers: list[Need] = ["features", "posterior"]
    varied = data.varied()
    if varied or (named and (data.tagged or data.classes > 1)):
        offers += ["probabilities"] if data.tagged else ["probabilities", "dropout"]
    return [*offers, "decisions", "committee", "two_classes"] if varied and not data.tagged else offers


def _probabilities(inquiry: Inquiry) -> dict[str, Any]:
    narrowed = "posterior" in inquiry.request.needs
    values = inquiry.predict(inquiry.points[inquiry.kept]) if narrowed else inquiry.scores[inquiry.kept]
    return {"probabilities": values}


def _features(inquiry: Inquiry) -> dict[str, Any]:
    labelled = inquiry.data.at_most(_LABELLED_FEATURES)
    return {
        "features": inquiry.points.own[inquiry.kept],
        "labelled_features": labelled.points().own,
        "labelled_classes": np.empty(0, np.int64) if labelled.tagged else labelled.labels,
        "held_features": inquiry.data.locate(inquiry.request.held).own,
    }


def _posterior(inquiry: Inquiry) -> dict[str, Any]:
    found = inquiry.posterior
    parts = {name: value for name, value in vars(found).items() if name not in ("all_scores", "shortlist")}
    shown = {"scores": found.all_scores[found.shortlist], "features": inquiry.points.own[found.shortlist]}
    return {**parts, **shown, "near": inquiry.survey().near}


def _decisions(inquiry: Inquiry) -> dict[str, Any]:
    fitted = inquiry.model.fitted
    if inquiry.model.learner != "svm":
        fitted = svm.SVM.fit(inquiry.data.at_most(2000), svm.SvmOptions(cross_validate=False))
    return {
        "decisions": svm.decider(fitted.parameters, inquiry.data.locate(fitted.support))(inquiry.points[inquiry.kept])
    }


def _committee_options(inquiry: Inquiry) -> CommitteeOptions:
    given = inquiry.request.options
    return CommitteeOptions.model_validate(
        {name: given[name] for name in CommitteeOptions.model_fields if name in given}
    )


def _committee(inquiry: Inquiry) -> dict[str, Any]:
    options = _committee_options(inquiry)
    return {"committee": committee(inquiry.data, inquiry.points[inquiry.kept], options, inquiry.request.seed)}


def _dropout(inquiry: Inquiry) -> dict[str, Any]:
    points, random = inquiry.points[inquiry.kept], np.random.default_rng(inquiry.request.seed)
    predicted, changed = inquiry.predict(points).argmax(axis=1), np.zeros(len(points))
    for _ in range(_DROPOUT_PASSES):
        left = random.random(points.features.shape, np.float32) >= _DROPOUT_SHARE
        features = np.hstack([*map(unit, np.hsplit(points.features * left, [points.width, 2 * points.width]))])
        objects = points.objects
        if objects is not None:
            objects = objects * (random.random(objects.shape) >= _DROPOUT_SHARE)
        changed += inquiry.predict(Points(features, points.width, points.prior, objects)).argmax(axis=1) != predicted
    return {"dropout": changed / _DROPOUT_PASSES}


_GATHERERS: dict[Need, Callable[[Inquiry], dict[str, Any]]] = {
    "probabilities": _probabilities,
    "features": _features,
    "posterior": _posterior,
    "decisions": _decisions,
    "committee": _committee,
    "dropout": _dropout,
    "two_classes": lambda _: {},
}
