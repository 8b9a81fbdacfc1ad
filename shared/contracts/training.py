"""Model training: vectors and labels to a model; a model and vectors to scores."""

from typing import Protocol

from whichnext.shared.contracts.evidence import Need
from whichnext.shared.contracts.extraction import View
from whichnext.shared.contracts.wire import Catalog, Nothing, Options, Task, Wire, WireArray
from whichnext.shared.http.replicas import QUICK, SCORING, TRAINING, ServiceClient
from whichnext.shared.vector_table import VectorTable

GEOMETRY_SAMPLE = 4096
THRESHOLD_SAMPLE = 1024
UNKNOWN = -1  # of a tag that was not judged
NOVEL = 1.0  # from this novelty on, an image fits no class


def shelf_key(geometry: str) -> str:
    """Where training may keep work that it can do again. No row names it, and it lasts as long as that geometry."""
    return f"{geometry}.shelf"


class LearnerChoice(Wire):
    name: str
    options: Options = {}
    task: Task = "single"


class GeometryRequest(Wire):
    key: str  # where to store it
    table: VectorTable
    views: list[View]
    sample: WireArray  # up to GEOMETRY_SAMPLE rows, drawn at random from the pool


class FitRequest(Wire):
    key: str  # where to store it
    table: VectorTable
    geometry: str
    names: str | None  # key of the class names' vectors, [classes, size]
    classes: list[str]
    rows: WireArray  # labelled rows, in the order of arrival
    labels: WireArray  # each one's position in `classes`; or for tags, [rows, classes] of 1, 0 and UNKNOWN
    rounds: WireArray  # when each arrived; labels sent together share a number
    learner: LearnerChoice
    seed: int
    sample: WireArray | None = None  # for tags: up to THRESHOLD_SAMPLE rows, drawn at random from the pool


class FitResult(Wire):
    can_predict: bool
    offers: list[Need]  # the evidence that this model can give
    thresholds: list[float] | None = None  # for tags: the score from which each is given


class PredictRequest(Wire):
    model: str
    table: VectorTable
    rows: WireArray | None = None  # stored vectors, or
    vectors: WireArray | None = None  # new ones; with neither, a fixed random sample of the pool
    inspect: bool = False  # also compare them with the pool
    passing: bool = False  # the rows are part of a scan, and should not push others out of the caches


class Probabilities(Wire):
    values: WireArray  # [vectors, classes]
    novelty: WireArray | None = None  # with `inspect`: 0 for a typical image of the pool
    distances: WireArray | None = None  # from the pool, whose own images average 1; None while it is too small to say


class ReviewRequest(Wire):
    model: str
    table: VectorTable
    confirmed: WireArray  # rows to leave out
    count: int


class Review(Wire):
    """The labels that are likeliest to be wrong, the worst first."""

    rows: WireArray
    labels: WireArray  # as in `FitRequest`
    suggested: WireArray  # likewise
    chances: WireArray


class GroupsRequest(Wire):
    table: VectorTable
    geometry: str
    rows: WireArray  # the whole pool, oldest first


class Groups(Wire):
    leaders: WireArray  # for each row, the position of the first in its group of near duplicates
    checksums: WireArray  # of each vector, in 32 bits


class EvidenceRequest(Wire):
    key: str  # where to store it
    model: str
    table: VectorTable
    candidates: WireArray  # rows that may be chosen
    held: WireArray  # rows that others are labelling now
    needs: list[Need]
    options: Options  # the strategy's; they may shape the evidence, as a committee's size does
    count: int  # how many will be chosen
    seed: int
    carry: int = 0  # how many rows to name for the next round, when the candidates are only part of the pool
    upcoming: WireArray | None = None  # rows that the next round will probably bring into view


class EvidenceResult(Wire):
    carry: WireArray


class ModelTraining(Protocol):
    def catalog(self, request: Nothing) -> Catalog: ...

    def check(self, request: LearnerChoice) -> Nothing:
        """Refuses a learner that is unknown or cannot serve the task, or an unknown option."""

    def build_geometry(self, request: GeometryRequest) -> Nothing: ...

    def fit(self, request: FitRequest) -> FitResult: ...

    def predict(self, request: PredictRequest) -> Probabilities: ...

    def gather_evidence(self, request: EvidenceRequest) -> EvidenceResult: ...

    def review(self, request: ReviewRequest) -> Review:
        """The model must have a label, and two classes or a tag."""

    def group_duplicates(self, request: GroupsRequest) -> Groups: ...


class ModelTrainingClient(ServiceClient):
    def catalog(self, request: Nothing) -> Catalog:
        return self.call("catalog", request, Catalog, QUICK)

    def check(self, request: LearnerChoice) -> Nothing:
        return self.call("check", request, Nothing, QUICK)

    def build_geometry(self, request: GeometryRequest) -> Nothing:
        return self.call("build_geometry", request, Nothing, TRAINING, request.key)

    def fit(self, request: FitRequest) -> FitResult:
        return self.call("fit", request, FitResult, TRAINING, request.key)

    def predict(self, request: PredictRequest) -> Probabilities:
        return self.call("predict", request, Probabilities, SCORING, request.model)

    def gather_evidence(self, request: EvidenceRequest) -> EvidenceResult:
        return self.call("gather_evidence", request, EvidenceResult, TRAINING, request.model)

    def review(self, request: ReviewRequest) -> Review:
        return self.call("review", request, Review, TRAINING, request.model)

    def group_duplicates(self, request: GroupsRequest) -> Groups:
        return self.call("group_duplicates", request, Groups, TRAINING, request.geometry)
