"""Stream sampling: predict each arriving image, and keep it for labelling if it is worth it."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import admission, pool
from whichnext.services.coordinator.images.admission import Arrival, Upload
from whichnext.services.coordinator.inspection import drift
from whichnext.services.coordinator.models import predictions
from whichnext.services.coordinator.models.predictions import Input, Scored
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.selection.stream_budget import StreamBudget
from whichnext.services.coordinator.vectors import embedding, spaces, supplied_vectors
from whichnext.shared import limits, store
from whichnext.shared.api.base import printable
from whichnext.shared.api.models import PredictInput, Prediction, Predictions
from whichnext.shared.arrays import Array, margin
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

    with backend.db.write() as connection:
        now = records.reload(connection, project.id)
        if now.space.id != project.space.id:
            raise Conflict("The project's encoder changed during this request. Send it again.")
        budget = StreamBudget.model_validate(now.stream or {})
        for index, (item, vector) in enumerate(zip(items, encoded.vectors, strict=True)):
            if not isinstance(vector, str):
                _judge(item, budget, newest, scores[index], share)
                if item.kept:
                    _keep(backend, connection, now, item, request.id_prefix, vector, files[index] if files else None)
                if item.kept:
                    budget.spend()
        records.change(connection, project.id, stream=budget.model_dump())
        answer = receipt.keep(connection, Predictions(model_version=answering and answering.number, predictions=items))
    if answering and answering.can_predict:
        drift.observe(project, answering, items, [one and one.distance for one in answers])
    spaces.compact(backend, project)
    return answer


def _judge(item: Prediction, budget: StreamBudget, version: Record | None, scored: Scored | None, share: float) -> None:
    if version is None or scored is None:
        doubt, reason = 1.0, "There is no model yet to judge it."
    elif scored.novelty >= NOVEL:
        doubt, reason = 1.0, "It fits no class."
    else:
        doubt = 1 - float(margin(scored.scores[None], tagged=version.task == "multi")[0])
        reason = "Among the most doubtful of late."
    item.kept = budget.wants(doubt, share)
    if item.kept:
        item.reason = reason
    else:
        item.reason = "The budget is spent for now." if budget.credit < 1 or not share else "Others are more doubtful."


def _keep(
    backend: Backend,
    connection: Connection,
    project: Project,
    item: Prediction,
    prefix: str,
    vector: Array,
    file: Upload | None,
) -> None:
    """A camera may call every frame the same, so the id in the pool ends with a hash of the content."""
    data = file.read() if file else b""
    digest = store.digest(data if file else np.ascontiguousarray(vector, np.float32).data)
    name = f"{printable(prefix + item.id)[: limits.ID_LENGTH - 13]}#{digest[:12]}"
    owners = connection.execute(select(images.c.project_id).where(images.c.digest == digest)).scalars().all()
    if project.id in owners or pool.by_name(connection, project.id, [name]):
        item.kept, item.reason = False, "It is in the pool already."
        return
    if refusal := quotas.Room(records.reload(connection, project.id)).lacks(1, len(data)):
        item.kept, item.reason = False, refusal
        return
    item.kept_as = name
    key = spaces.write_shard(backend, project, vector[None])
    if file:
        admission.admit(
            backend, connection, project.id, [Arrival(name, digest, len(data), lambda: data)], replace=False
        )
        embedding.attach(connection, project, key, [pool.one(connection, project.id, name)])
    else:
        row = spaces.append(connection, records.reload(connection, project.id).space, key, 1)
        supplied_vectors.enter(connection, project, [(name, digest[:32], row)], replace=False)
