"""The job that gives waiting images their vectors, a short step at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sqlalchemy import Connection, delete, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs, repairs
from whichnext.services.coordinator.catalog import encoders, records
from whichnext.services.coordinator.catalog.records import Project, Record, Space
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool, sources
from whichnext.services.coordinator.vectors import spaces, stored_vectors
from whichnext.services.coordinator.vectors.cluster_embedding import ClusterStep, Outcome
from whichnext.shared.arrays import Array
from whichnext.shared.calls import in_calls
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderInfo
from whichnext.shared.errors import BadImage, Busy, Conflict, Down, Unavailable

_STEP_SECONDS = 1.5
_STEP_IMAGES = (16, 512)
_CLUSTER_STEP_SECONDS = 60  # workers idle at the end of each, until the slowest is done
_SAMPLE_WAIT_SECONDS = 0.2

Loader = Callable[[], bytes | str]


class EncoderChanged(Conflict):
    """The service now has other weights or another precision than the vectors at hand were made with."""

    def __init__(self, before: EncoderInfo, now: EncoderInfo) -> None:
        super().__init__(
            f"This model was built on {before.identity}, but the encoder is now {now.identity}. "
            "Serve the latest version once the pool is embedded again."
        )
        self.now = now


def vectors_of(
    backend: Backend, space: Space, info: EncoderInfo, files: Sequence[tuple[str, Loader]], *, urgent: bool
) -> tuple[list[Array | str], float]:
    """A vector or an error for each digest and loader, and the seconds spent queueing.

    The same bytes are embedded once.
    """
    results: dict[str, Array | str] = {
        **stored_vectors.by_digest(backend, space, info, {digest for digest, _ in files})
    }
    unreadable: dict[int, str] = {}
    queued = 0.0

    def unknown() -> Iterator[tuple[str, bytes | str]]:
        asked = set(results)
        for index, (digest, load) in enumerate(files):
            try:
                if digest not in asked:
                    yield digest, load()
                    asked.add(digest)
            except BadImage as error:
                unreadable[index] = str(error)

    for call in map(dict, in_calls(unknown(), most=_STEP_IMAGES[1])):
        request = EmbedRequest(encoder=space.prepared_encoder, images=[*call.values()], urgent=urgent)
        reply = backend.extraction.embed(request)
        if not reply.encoder.matches(info):
            raise EncoderChanged(info, reply.encoder)
        queued += reply.queued
        results |= {d: error or vector for d, error, vector in zip(call, reply.errors, reply.vectors, strict=True)}
    return [unreadable.get(index) or results[digest] for index, (digest, _) in enumerate(files)], queued


def loaders(project: Project, found: Sequence[Record]) -> list[tuple[str, Loader]]:
    return [(image.digest or "", load) for image, load in zip(found, sources.loaders(project, found), strict=True)]


def attach(connection: Connection, project: Project, key: str, found: Sequence[Record]) -> None:
    """Give each image its row of a written shard, unless it was deleted or replaced meanwhile."""
    space = records.reload(connection, project.id).space
    if space.id == project.space.id:
        start = spaces.append(connection, space, key, len(found))
        live = _still_waiting(connection, found)
        rows = [{"image": i.id, "stage": Stage.EMBEDDED, "row": start + n} for n, i in enumerate(found) if i.id in live]
        pool.change(connection, rows)
        labelled = any(image.answer == Answer.LABELED for image in live.values())
        spaces.pool_changed(connection, project.id, added=len(rows), labelled=labelled)


class Embedder:
    def __init__(self, backend: Backend, retrain: Callable[[int], object]) -> None:
        self._backend = backend
        self._retrain = retrain

    def step(self, job: Record) -> None:
        backend = self._backend
        with backend.db.read() as connection:
            before = records.reload(connection, job.project_id)
        project = encoders.up_to_date(backend, before)
        if project is None:
            with backend.db.write() as connection:
                jobs.change(connection, job.id, run_after=time.time() + _SAMPLE_WAIT_SECONDS)
            return
        step, outcomes = job.progress.get("step", _STEP_IMAGES[0]), []
        waiting = partial(self._waiting, project)
        if backend.cluster and waiting(1):
            # A fit on a small pool may be outgrown, which only the start of a step notices.
            seconds = 0 if encoders.may_refit(project) else _CLUSTER_STEP_SECONDS
            step = ClusterStep(backend, backend.cluster, project, waiting, partial(self._record, project)).run(
                seconds, step
            )
        else:
            found, started = waiting(min(step, _STEP_IMAGES[1])), time.monotonic()
            outcomes = [self._embedded(project, found)]
            fitting = len(found) * _STEP_SECONDS / max(time.monotonic() - started, 0.01)
            step = min(int(np.clip(fitting, *_STEP_IMAGES)), 4 * len(found) + 8)

        def end(connection: Connection, project: Project) -> None:
            if pool.is_embedding(connection, project):
                jobs.change(connection, job.id, run_after=time.time(), progress={"step": step})
            else:
                connection.execute(delete(schema.jobs).where(schema.jobs.c.id == job.id))
                spaces.pool_changed(connection, project.id)

        self._record(project, outcomes, end)

    def _waiting(self, project: Project, count: int) -> list[Record]:
        with self._backend.db.read() as connection:
            return _next_waiting(connection, project, count) if project.space.info else []

    def _embedded(self, project: Project, found: list[Record]) -> Outcome:
        backend, space = self._backend, project.space
        if not (found and space.info):
            return Outcome(None)
        try:
            results, _ = vectors_of(backend, space, space.info, loaders(project, found), urgent=False)
        except Unavailable as error:
            # One lost file must not hold up the rest for good.
            if isinstance(error, Down | Busy) or not (lost := repairs.lost_uploads(backend, project, found)):
                raise
            return Outcome(None, failed=lost)
        pairs = list(zip(found, results, strict=True))
        good = [(image, result) for image, result in pairs if not isinstance(result, str)]
        key = spaces.write_shard(backend, project, np.stack([vector for _, vector in good])) if good else None
        failed = [(image, result) for image, result in pairs if isinstance(result, str)]
        return Outcome(key, [image for image, _ in good], failed)

    def _record(
        self, project: Project, outcomes: list[Outcome], end: Callable[[Connection, Project], None] | None = None
    ) -> bool:
        """False if the project has gone over to another space."""
        with self._backend.db.write() as connection:
            for outcome in outcomes:
                if records.reload(connection, project.id).space.id == project.space.id:
                    _fail(connection, outcome.failed)
                if outcome.key:
                    attach(connection, project, outcome.key, outcome.good)
            records.change(connection, project.id, problem=None)
            now = records.reload(connection, project.id)
            if end:
                end(connection, now)
            imported = jobs.settle_imports(connection, now)
        spaces.compact(self._backend, now)
        tried = (image for outcome in outcomes for image in (*outcome.good, *(image for image, _ in outcome.failed)))
        if imported or any(image.answer == Answer.LABELED for image in tried):
            self._retrain(project.id)
        return now.space.id == project.space.id


def _next_waiting(connection: Connection, project: Project, count: int) -> list[Record]:
    """Labelled images first, as the model waits for them; then in shuffled order."""
    found: list[Record] = []
    for answer in () if project.space.external else sorted(Answer, key=lambda answer: answer != Answer.LABELED):
        query = select(images).where(pool.at(project.id, Stage.WAITING, answer)).order_by(images.c.rank)
        found += connection.execute(query.limit(count - len(found))).all()
    return found


def _still_waiting(connection: Connection, found: Sequence[Record]) -> dict[int, Record]:
    then = {image.id: image.digest for image in found}
    now = connection.execute(select(images).where(images.c.id.in_(then)))
    return {image.id: image for image in now if image.stage == Stage.WAITING and image.digest == then[image.id]}


def _fail(connection: Connection, failures: Sequence[tuple[Record, str]]) -> None:
    live = _still_waiting(connection, [image for image, _ in failures])
    if failures := [(image, error) for image, error in failures if image.id in live]:
        rows = [{"image": image.id, "stage": Stage.FAILED, "error": error} for image, error in failures]
        pool.change(connection, rows)
        jobs.add_errors(connection, [(live[image.id].job_id, image.name, error) for image, error in failures])
