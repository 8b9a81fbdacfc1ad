"""Predicting a whole pool as a job, here or on the cluster, into files that are downloaded as one."""

import time
from collections.abc import Iterator
from itertools import islice

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, func, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.models import predictions, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.vectors import shard_tasks, spaces
from whichnext.services.coordinator.vectors.flights import Flights
from whichnext.services.coordinator.vectors.shard_tasks import Decider, PredictShard
from whichnext.shared import limits, spreadsheet
from whichnext.shared.api.base import printable
from whichnext.shared.api.models import BulkPrediction, PredictInput, Prediction
from whichnext.shared.api.pool import Job
from whichnext.shared.cluster import Cluster, Crashed
from whichnext.shared.contracts.training import PredictRequest
from whichnext.shared.errors import Conflict, NotFound, Unavailable, WhichnextError
from whichnext.shared.store import new_key

KIND = "predict"
FOLDER = "predictions"

_SHARD_IMAGES = 4096
_SHARD_FILES = 64  # where a version is older than the encoder, and its images are embedded again
_STEP_SECONDS = 2
_CLUSTER_STEP_SECONDS = 20
_WAIT_SECONDS = 1
_TRIES = 4
_COLUMNS = ["id", "label", "confidence", "model_version", "error"]


class _Spec(BaseModel):
    version: int
    top_k: int | None
    last_image: int  # those added later are left out
    cursor: int = 0
    runs: list[tuple[str, int]] = []  # for each step, the start of its shards' keys, and how many they are


def start(backend: Backend, trainer: Trainer, project: Project, request: BulkPrediction, receipt: Receipt) -> Job:
    version = predictions.serving(backend, trainer, project, request.version)
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    with backend.db.write() as connection:
        connection.execute(update(schema.versions).where(schema.versions.c.key == version.key).values(kept=True))
        total, last = connection.execute(select(func.count(), func.max(images.c.id)).where(pool.at(project.id))).one()
        spec = _Spec(version=version.number, top_k=request.top_k, last_image=last or 0)
        job_id = jobs.queue(backend, connection, project.id, KIND, spec.model_dump())
        jobs.report(connection, job_id, jobs.Progress(total=total))
        return receipt.keep(connection, jobs.describe(connection, job_id))


def step(backend: Backend, job: Record) -> None:
    spec, progress = _Spec(**job.spec), jobs.Progress(**job.progress)
    with backend.db.read() as connection:
        project = records.reload(connection, job.project_id)
        version = versions.numbered(connection, project, spec.version)
        waiting = pool.at(project.id, Stage.WAITING), images.c.id <= spec.last_image
        early = not project.space.external and pool.count(connection, *waiting, up_to=1)
    if early:
        return _postpone(backend, job, "Waiting for the pool to be embedded.")
    run, finished = new_key(f"{project.folder_key(FOLDER)}/{job.id}"), False
    failures: list[tuple[str, str, str]] = []
    sizes: list[int] = []
    deadline = time.monotonic() + (_CLUSTER_STEP_SECONDS if backend.cluster else _STEP_SECONDS)

    def shards() -> Iterator[PredictShard]:
        nonlocal finished
        while not sizes or time.monotonic() < deadline:
            shard, names = _next_shard(backend, project, version, spec, f"{run}.{len(sizes)}")
            if finished := not names:
                return
            failures.extend((job.id, name, error) for name, error in zip(names, shard.errors, strict=True) if error)
            sizes.append(len(names))
            spec.cursor = shard.images[-1]
            yield shard

    try:
        if backend.cluster:
            _on_cluster(backend, backend.cluster, shards())
        else:
            for shard in shards():
                shard_tasks.predict(backend.training, backend.store, shard)
    except Unavailable as error:
        return _postpone(backend, job, printable(str(error)))
    spec.runs.append((run, len(sizes)))
    progress.read += sum(sizes)
    with backend.db.write() as connection:
        jobs.add_errors(connection, failures)
        jobs.report(connection, job.id, progress.model_copy(update={"total": progress.read} if finished else {}))
        state = {"state": "done", "run_after": None} if finished else {"run_after": time.time()}
        jobs.change(connection, job.id, spec=spec.model_dump(), detail=None, **state)
    return None


def result(backend: Backend, project: Project, job_id: str, *, as_csv: bool) -> Iterator[bytes]:
    """In the order that the images were added."""
    with backend.db.read() as connection:
        mine = select(schema.jobs).filter_by(id=job_id, project_id=project.id, kind=KIND)
        job = connection.execute(mine).first()
    if job is None:
        raise NotFound(f"This project has no prediction job {job_id!r}. Results are kept for a week.")
    if job.state != "done":
        raise Conflict(f"The job is {job.state}, not done. GET /jobs/{job_id} tells more.")
    spec = _Spec(**job.spec)
    keys = [f"{run}.{index}" for run, count in spec.runs for index in range(count)]
    if backend.store.missing(keys):
        raise Conflict("The files of this result are no longer in the store. Start the job again.")

    def chunks() -> Iterator[bytes]:
        if as_csv:
            yield spreadsheet.lines([_COLUMNS]).encode()
        for key in keys:
            items = _named(
                backend, project, [*map(Prediction.model_validate_json, backend.store.get(key).splitlines())]
            )
            if as_csv:
                yield spreadsheet.lines(_row(item, spec.version) for item in items).encode()
            else:
                yield "".join(item.model_dump_json() + "\n" for item in items).encode()

    return chunks()


def unneeded(connection: Connection, project: Project, keys: set[str]) -> set[str]:
    """Of these keys, all but the results of jobs that are still listed."""
    listed = connection.execute(select(schema.jobs.c.id).filter_by(project_id=project.id, kind=KIND)).scalars()
    kept = {f"{project.folder_key(FOLDER)}/{job_id}" for job_id in listed}
    return {key for key in keys if key.rpartition("/")[0] not in kept}


def _postpone(backend: Backend, job: Record, detail: str) -> None:
    with backend.db.write() as connection:
        jobs.change(connection, job.id, run_after=time.time() + _WAIT_SECONDS, detail=detail)


def _next_shard(
    backend: Backend, project: Project, version: Record, spec: _Spec, key: str
) -> tuple[PredictShard, list[str]]:
    with backend.db.read() as connection:
        space = spaces.load(connection, version.space_id)
        table, stored = spaces.table(connection, space), records.reload(connection, project.id).space.id == space.id
        most = min(_SHARD_IMAGES, limits.SCORES_PER_REQUEST // len(version.classes)) if stored else _SHARD_FILES
        # With `+ 0` the database walks the ids, rather than sorting the project's images for each shard.
        query = select(images.c.id, images.c.name, images.c.row, images.c.error).where(
            images.c.project_id + 0 == project.id, images.c.id > spec.cursor, images.c.id <= spec.last_image
        )
        found = connection.execute(query.order_by(images.c.id).limit(most)).all()
    names = [image.name for image in found]
    if stored or not found:
        errors = [None if image.row is not None else image.error or "This image has no vector." for image in found]
        rows = np.array([image.row for image in found if image.row is not None], np.int64)
        request = PredictRequest(model=version.key, table=table, rows=rows, passing=True)
    else:
        vectors = predictions.encode(backend, project, space, PredictInput(ids=names)).vectors
        errors = [printable(vector) if isinstance(vector, str) else None for vector in vectors]
        good = np.array([vector for vector in vectors if not isinstance(vector, str)], np.float32)
        request = PredictRequest(model=version.key, table=table, vectors=good)
    decider, ids = Decider.model_validate(version, from_attributes=True), [image.id for image in found]
    return PredictShard(request=request, version=decider, top_k=spec.top_k, images=ids, errors=errors, key=key), names


def _on_cluster(backend: Backend, cluster: Cluster, shards: Iterator[PredictShard]) -> None:
    def give_up(cause: Unavailable) -> None:
        raise cause

    flights: Flights[tuple[PredictShard, int]] = Flights(cluster, shard_tasks.PREDICT, backend.stopping, give_up)
    while True:
        for shard in islice(shards, max(0, flights.capacity - len(flights))):
            flights.submit(shard, (shard, 1))
        if not flights:
            return
        for (shard, tries), outcome in flights.landed():
            if isinstance(outcome, Crashed) and tries < _TRIES:
                flights.submit(shard, (shard, tries + 1))
            elif isinstance(outcome, WhichnextError):
                raise outcome


def _named(backend: Backend, project: Project, items: list[Prediction]) -> list[Prediction]:
    span = images.c.id.between(int(items[0].id), int(items[-1].id))
    with backend.db.read() as connection:
        found = connection.execute(
            select(images.c.id, images.c.name).where(images.c.project_id + 0 == project.id, span)
        )
        names = {str(image_id): name for image_id, name in found}
    kept = [item for item in items if item.id in names]
    for item in kept:
        item.id = names[item.id]
    return kept


def _row(item: Prediction, version: int) -> list[str]:
    return [item.id, *item.cells(), str(version), item.error or ""]
