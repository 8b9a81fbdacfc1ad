"""The model-training service. It holds caches and nothing else."""

import numpy as np

from whichnext.services.model_training import training
from whichnext.services.model_training.evidence import carry
from whichnext.services.model_training.evidence.gather import Inquiry, offered
from whichnext.services.model_training.geometry import Geometry, Placed, fit_geometry
from whichnext.services.model_training.learner import Points, Predictor, TrainingSet
from whichnext.services.model_training.model import Model
from whichnext.services.model_training.name_prior import NamePrior
from whichnext.services.model_training.placements import Placements
from whichnext.services.model_training.registry import LEARNERS
from whichnext.shared import metrics
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.training import (
    EvidenceRequest,
    EvidenceResult,
    FitRequest,
    FitResult,
    GeometryRequest,
    LearnerChoice,
    PredictRequest,
    Probabilities,
)
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.foreground import foreground
from whichnext.shared.options import NoOptions, parse_options
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader, VectorTable

_TRAINING = metrics.histogram("training_seconds", "Time to fit a model.", "learner")
_GEOMETRY = metrics.histogram("geometry_seconds", "Time to fit a pool's geometry.")
_EVIDENCE = metrics.histogram("evidence_seconds", "Time to score a working set for a strategy.")
_LANDMARK_NUMBERS = 24_000_000


class ModelTrainingService:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader = VectorReader(store)
        self._placements: Recent[Placements] = Recent(3)
        self._priors: Recent[NamePrior] = Recent(4)
        self._models: Recent[Model] = Recent(8)
        self._predictors: Recent[Predictor] = Recent(6)

    def catalog(self, request: Nothing) -> Catalog:
        return Catalog(items=[Member(name=name, description=one.description) for name, one in LEARNERS.members.items()])

    def check(self, request: LearnerChoice) -> Nothing:
        _options(request)
        return Nothing()

    def build_geometry(self, request: GeometryRequest) -> Nothing:
        with foreground(), _GEOMETRY.time():
            sample = request.sample[: max(512, _LANDMARK_NUMBERS // request.table.dimensions)]
            fit_geometry(request.views, self._reader.read(request.table, sample)).save(self._store, request.key)
            self._placed(request.key).of(request.table, sample)  # now, while the old geometry may still be serving
        return Nothing()

    def fit(self, request: FitRequest) -> FitResult:
        learner, options = LEARNERS[request.learner.name], _options(request.learner)
        with foreground(), _TRAINING.labels(request.learner.name).time():
            fitted = training.fit(learner, self._training_set(request, request.table), options)
            inputs = request.geometry, request.names, request.classes, request.seed
            model = Model(request.learner.name, *inputs, request.rows, request.labels, request.rounds, fitted)
            model.save(self._store, request.key)
        return FitResult(can_predict=_named(model) or len(model.rows) > 0, offers=offered(model, _named(model)))

    def predict(self, request: PredictRequest) -> Probabilities:
        model, table = self._model(request.model), request.table
        predict, locate = self._predictor(request.model, table), self._training_set(model, table).locate

        def place(vectors: Array) -> Points:
            return self._with_prior(model, self._placed(model.geometry).geometry.place(vectors))

        given, to_points = (request.vectors, place) if request.rows is None else (request.rows, locate)
        assert given is not None
        values = [predict(to_points(given[part])) for part in table.chunks(len(given))]
        return Probabilities(values=np.concatenate([np.empty((0, len(model.classes))), *values]))

    def gather_evidence(self, request: EvidenceRequest) -> EvidenceResult:
        with foreground(), _EVIDENCE.time():
            model = self._model(request.model)
            data = self._training_set(model, request.table)
            inquiry = Inquiry(request, model, data, self._predictor(request.model, request.table), _named(model))
            inquiry.evidence().save(self._store, request.key)
            if not request.carry:
                return EvidenceResult(carry=np.empty(0, np.int64))
            target = request.options.get("target_class")
            rare = carry.rare_classes(data, inquiry.scores, model.classes.index(str(target)) if target else None)
            width, turn = self._placed(model.geometry).geometry.views[0].size, len(np.unique(model.rounds))
            found = carry.search(self._reader, request.table, width, data, rare, turn, request.carry // 8)
            return EvidenceResult(carry=carry.carried(inquiry.rows, inquiry.scores, rare, found, request.carry))

    def _model(self, key: str) -> Model:
        return self._models.get(key, lambda: Model.load(self._store, key))

    def _predictor(self, key: str, table: VectorTable) -> Predictor:
        model = self._model(key)
        learner = LEARNERS[model.learner]
        return self._predictors.get(
            key, lambda: training.predictor(learner, model.fitted, self._training_set(model, table))
        )

    def _placed(self, geometry: str) -> Placements:
        return self._placements.get(geometry, lambda: Placements(Geometry.load(self._store, geometry), self._reader))

    def _with_prior(self, model: Model | FitRequest, placed: Placed) -> Points:
        geometry = self._placed(model.geometry).geometry
        if (names := model.names) is None:
            return Points(placed.features, geometry.own_width, None)
        prior = self._priors.get((model.geometry, names), lambda: NamePrior(geometry, self._store.map_matrix(names)))
        return Points(placed.features, geometry.own_width, prior.probabilities(placed))

    def _training_set(self, model: Model | FitRequest, table: VectorTable) -> TrainingSet:
        def locate(rows: Array) -> Points:
            return self._with_prior(model, self._placed(model.geometry).of(table, rows))

        blocks = self._placed(model.geometry).geometry.blocks
        # A project without classes can still be asked for a batch; one nameless class stands in.
        classes = max(len(model.classes), 1)
        return TrainingSet(model.rows, model.labels, classes, blocks, model.seed, locate, (model.geometry, model.names))


def _options(choice: LearnerChoice) -> NoOptions:
    return parse_options(LEARNERS[choice.name].options, choice.options, choice.name)


def _named(model: Model) -> bool:
    return model.names is not None and LEARNERS[model.learner].starts_cold
