"""The model-training service. It holds caches and nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from whichnext.services.model_training import training
from whichnext.services.model_training.evidence import carry
from whichnext.services.model_training.evidence.gather import Inquiry, offered
from whichnext.services.model_training.geometry import Geometry, fit_geometry
from whichnext.services.model_training.histograms import Gram, Histograms
from whichnext.services.model_training.learner import Points, Predictor, TrainingSet
from whichnext.services.model_training.model import Model
from whichnext.services.model_training.name_prior import NamePrior
from whichnext.services.model_training.placements import Placements
from whichnext.services.model_training.quality.inspector import Inspector
from whichnext.services.model_training.quality.novelty import FEWEST
from whichnext.services.model_training.registry import LEARNERS, learner_for
from whichnext.services.model_training.shelf import Shelf
from whichnext.services.model_training.tagging.names import TagPrior
from whichnext.services.model_training.tagging.thresholds import thresholds
from whichnext.shared import metrics
from whichnext.shared.arrays import Array
from whichnext.shared.cache import PerProject, Recent, bytes_in
from whichnext.shared.contracts.training import (
    UNKNOWN,
    EvidenceRequest,
    EvidenceResult,
    FitRequest,
    FitResult,
    GeometryRequest,
    Groups,
    GroupsRequest,
    LearnerChoice,
    PredictRequest,
    Probabilities,
    Review,
    ReviewRequest,
    shelf_key,
)
from whichnext.shared.contracts.wire import BOTH_TASKS, Catalog, Member, Nothing
from whichnext.shared.foreground import foreground
from whichnext.shared.options import NoOptions, parse_options
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader, VectorTable

_TRAINING = metrics.histogram("training_seconds", "Time to fit a model.", "learner")
_GEOMETRY = metrics.histogram("geometry_seconds", "Time to fit a pool's geometry.")
_EVIDENCE = metrics.histogram("evidence_seconds", "Time to score a working set for a strategy.")
_LANDMARK_NUMBERS = 24_000_000
_SCORED_AT_ONCE = 2048


class ModelTrainingService:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader = VectorReader(store)
        self._placements: PerProject[Placements] = PerProject(2, 384, lambda one: one.nbytes)
        self._priors: PerProject[NamePrior | TagPrior] = PerProject(3, 64, bytes_in)
        self._grams: Recent[Gram] = Recent(2)
        self._models: PerProject[Model] = PerProject(4, 128, lambda model: bytes_in(model, model.fitted))
        self._predictors: PerProject[tuple[Predictor, int]] = PerProject(3, 128, lambda weighed: weighed[1])
        self._inspector = Inspector(self._reader, lambda key: self._placed(key).geometry)

    def catalog(self, request: Nothing) -> Catalog:
        return Catalog(
            items=[
                Member(name=name, description=one.description, tasks=BOTH_TASKS if one.for_tags else ("single",))
                for name, one in LEARNERS.members.items()
            ]
        )

    def check(self, request: LearnerChoice) -> Nothing:
        _options(request)
        return Nothing()

    def build_geometry(self, request: GeometryRequest) -> Nothing:
        with foreground(), _GEOMETRY.time():
            sample = request.sample[: max(512, _LANDMARK_NUMBERS // request.table.dimensions)]
            fitted = fit_geometry(request.views, self._reader.read(request.table, sample))
            replace(fitted, arrays=fitted.arrays | {"rows": sample}).save(self._store, request.key)
            self._placed(request.key).of(request.table, sample)  # now, while the old geometry may still be serving
        return Nothing()

    def fit(self, request: FitRequest) -> FitResult:
        learner, options = learner_for(request.learner.name, request.learner.task), _options(request.learner)
        with foreground(), _TRAINING.labels(request.learner.name).time():
            data = self._training_set(request, request.table)
            inputs = request.geometry, request.names, request.classes, request.seed
            fitted = training.fit(learner, data, options)
            model = Model(request.learner.name, *inputs, request.rows, request.labels, request.rounds, fitted)
            model.save(self._store, request.key)
            learnt = None
            if data.tagged:
                sample = data.locate(request.rows if request.sample is None else request.sample)
                learnt = thresholds(training.predictor(learner, fitted, data)(sample))[: len(model.classes)].tolist()
        can_predict = bool(model.classes) and (_named(model) or len(model.rows) > 0)
        return FitResult(can_predict=can_predict, offers=offered(data, _named(model)), thresholds=learnt)

    def predict(self, request: PredictRequest) -> Probabilities:
        model, table = self._model(request.model), request.table
        predict, reference = self._predictor(request.model, table), self._inspector.reference(model.geometry)
        given = next(some for some in (request.rows, request.vectors, reference) if some is not None)
        novelty = None
        if request.inspect and len(reference) >= FEWEST:
            novelty = self._inspector.novelty(
                request, model.geometry, partial(self._training_set, model, table), predict
            )
        values, compared = [np.empty((0, len(model.classes)))], [np.empty((2, 0))]
        for start in range(0, len(given), _SCORED_AT_ONCE):
            part = given[start : start + _SCORED_AT_ONCE]
            values.append(predict(points := self._points(model, table, part, keep=not request.passing)))
            if novelty:
                compared.append(novelty.of(points, values[-1], self._vectors(table, part)))
        if novelty is None:
            return Probabilities(
                values=np.concatenate(values), novelty=np.zeros(len(given)) if request.inspect else None
            )
        misfits, distances = np.hstack(compared)
        return Probabilities(values=np.concatenate(values), novelty=misfits, distances=distances)

    def review(self, request: ReviewRequest) -> Review:
        with foreground():
            return self._inspector.review(request, self._training_set(self._model(request.model), request.table))

    def group_duplicates(self, request: GroupsRequest) -> Groups:
        return self._inspector.groups(request)

    def gather_evidence(self, request: EvidenceRequest) -> EvidenceResult:
        with foreground(), _EVIDENCE.time():
            model = self._model(request.model)
            data = self._training_set(model, request.table)
            predict = self._predictor(request.model, request.table)
            survey = partial(self._inspector.survey, model.geometry)
            landmarks_near = partial(self._placed(model.geometry).landmarks_near, request.table)
            inquiry = Inquiry(request, model, data, predict, _named(model), survey, landmarks_near)
            inquiry.evidence().save(self._store, request.key)
            if not request.carry:
                return EvidenceResult(carry=np.empty(0, np.int64))
            target = request.options.get("target_class")
            rare = carry.rare_classes(data, inquiry.scores, model.classes.index(str(target)) if target else None)
            width, turn = self._placed(model.geometry).geometry.views[0].size, len(np.unique(model.rounds))
            found = carry.search(self._reader, request.table, width, data, rare, turn, request.carry // 8)
            if request.upcoming is not None:
                self._placed(model.geometry).prepare(request.table, request.upcoming)
            return EvidenceResult(carry=carry.carried(data, inquiry.rows, inquiry.scores, rare, found, request.carry))

    def _vectors(self, table: VectorTable, given: Array) -> Iterator[Array]:
        """Those of rows, or new ones, in parts that fit in memory."""
        for part in table.chunks(len(given)):
            yield self._reader.read(table, given[part]) if given.ndim == 1 else given[part]

    def _model(self, key: str) -> Model:
        return self._models.get(key, lambda: Model.load(self._store, key))

    def _predictor(self, key: str, table: VectorTable) -> Predictor:
        def weighed() -> tuple[Predictor, int]:
            """It holds the support's features, and the parameters in at most double precision."""
            model = self._model(key)
            data = self._training_set(model, table)
            size = 4 * len(model.fitted.support) * sum(data.blocks) + 2 * bytes_in(model.fitted)
            return training.predictor(learner_for(model.learner, model.task), model.fitted, data), size

        return self._predictors.get(key, weighed)[0]

    def _placed(self, geometry: str) -> Placements:
        return self._placements.get(geometry, lambda: Placements(Geometry.load(self._store, geometry), self._reader))

    def _points(self, model: Model | FitRequest, table: VectorTable, given: Array, *, keep: bool = True) -> Points:
        """For rows of the table, or for new vectors."""
        placements = self._placed(model.geometry)
        geometry, prior, histograms = placements.geometry, None, None
        if given.ndim == 1:
            placed = placements.of(table, given, keep=keep)
        else:
            placed = geometry.place_many(given, table.chunks(len(given)))
        if (names := model.names) is not None:
            kind: type[TagPrior | NamePrior] = TagPrior if model.labels.ndim == 2 else NamePrior
            key = model.geometry, names, kind.__name__
            prior = self._priors.get(key, lambda: kind(geometry, self._store.map_matrix(names))).of(placed)
        if all(view.kind == "histogram" for view in geometry.views):
            histograms = Histograms(self._grams.get(model.geometry, lambda: Gram(self._reader)), table, given)
        objects = placed.objects if placed.objects.shape[1] else None
        return Points(placed.features, geometry.own_width, prior, objects, histograms)

    def _training_set(self, model: Model | FitRequest, table: VectorTable) -> TrainingSet:
        blocks, locate = self._placed(model.geometry).geometry.blocks, partial(self._points, model, table)
        # A project without classes can still be asked for a batch; one nameless class stands in.
        classes = max(len(model.classes), 1)
        labels = (
            model.labels if model.classes or model.labels.ndim == 1 else np.full((len(model.rows), 1), UNKNOWN, np.int8)
        )
        context, shelf = (model.geometry, model.names), Shelf(self._store, shelf_key(model.geometry))
        return TrainingSet(model.rows, labels, classes, blocks, model.seed, locate, context, shelf)


def _options(choice: LearnerChoice) -> NoOptions:
    return parse_options(learner_for(choice.name, choice.task).options, choice.options, choice.name)


def _named(model: Model) -> bool:
    return model.names is not None and LEARNERS[model.learner].starts_cold
