"""Stream sampling: predict each arriving image, and keep it for labelling if it is worth it."""

from dataclasses import dataclass

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.inspection import drift
from whichnext.services.coordinator.models import predictions
from whichnext.services.coordinator.models.predictions import Input, Scored
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.selection.keeping import Keeper, Newcomer
from whichnext.services.coordinator.selection.stream_budget import StreamBudget
from whichnext.services.coordinator.vectors import spaces, supplied_vectors
from whichnext.shared.api.models import PredictInput, Predictions
from whichnext.shared.arrays import margin
from whichnext.shared.contracts.training import NOVEL
from whichnext.shared.errors import Conflict, Invalid


@dataclass(frozen=True)
class Request:
    share: float | None = None  # in place of the project's budget
    id_prefix: str = ""
    version: int | None = None
    top_k: int | None = None


def sample(
    backend: Backend, trainer: Trainer, project: Project, given: Input, request: Request, receipt: Receipt = NO_RECEIPT
) -> Predictions:
    """Answers as /predict does. What is worth keeping is judged by the newest model, even under a pin."""
    number, top_k = request.version, request.top_k
    share = project.config.stream_budget if request.share is None else request.share
    files = predictions.as_files(backend, given)
    if isinstance(given, PredictInput) and files is None:
        if given.vectors is None:
            raise Invalid("Images named by `ids` are in the pool already. Send `files`, `sources` or `vectors`.")
        project = supplied_vectors.ready_for(backend, project, given.vectors, None)
    newest = trainer.version(project)
    answering = predictions.serving(backend, trainer, project, number) if number or project.pinned else newest
    predictions.check_size(given, answering, top_k)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        answering_space = spaces.load(connection, answering.space_id) if answering else project.space
    encoded = predictions.encode(backend, project, project.space, given)
    scores: list[Scored | None] = [None] * len(encoded.ids)
    answers = scores
    if newest and newest.can_predict and newest.space_id == project.space.id:
        scores = predictions.score(backend, newest, encoded)
    if answering and answering.can_predict:
        same_space = answering_space.id == project.space.id
        theirs = encoded if same_space else predictions.encode(backend, project, answering_space, given)
        answers = scores if answering is newest and same_space else predictions.score(backend, answering, theirs)
    items = predictions.describe(answering, encoded, answers, top_k)

    judged = [
        (
            item,
            Newcomer.of(request.id_prefix + item.id, vector, files[at] if files else None),
            _doubt(newest, scores[at]),
        )
        for at, (item, vector) in enumerate(zip(items, encoded.vectors, strict=True))
        if not isinstance(vector, str)
    ]
    with backend.db.write() as connection:
        now = records.reload(connection, project.id)
        if now.space.id != project.space.id:
            raise Conflict("The project's encoder changed during this request. Send it again.")
        budget = StreamBudget.model_validate(now.stream or {})
        keeper = Keeper(connection, now, [newcomer for _, newcomer, _ in judged])
        for item, newcomer, (doubt, reason) in judged:
            refusal = budget.declines(doubt, share) or keeper.take(newcomer)
            item.kept, item.reason = not refusal, refusal or reason
            if item.kept:
                item.kept_as = newcomer.name
                budget.spend()
        keeper.save(backend)
        records.change(connection, project.id, stream=budget.model_dump())
        answer = receipt.keep(connection, Predictions(model_version=answering and answering.number, predictions=items))
    if answering and answering.can_predict:
        drift.observe(project, answering, items, [one and one.distance for one in answers])
    spaces.compact(backend, project)
    return answer


def _doubt(version: Record | None, scored: Scored | None) -> tuple[float, str]:
    """With the reason to give if the image is kept."""
    if version is None or scored is None:
        return 1.0, "There is no model yet to judge it."
    if scored.novelty >= NOVEL:
        return 1.0, "It fits no class."
    return 1 - float(margin(scored.scores[None], tagged=version.task == "multi")[0]), "Among the most doubtful of late."
