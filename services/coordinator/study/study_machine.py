"""The learner's turn in a study: it guesses each image, is told the answer, and is fitted again."""

from functools import partial

import numpy as np
from sqlalchemy import select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs, turns
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.db.study_tables import studies
from whichnext.services.coordinator.models import fitting
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.studies import StudyRequest
from whichnext.shared.contracts.extraction import NamesRequest
from whichnext.shared.contracts.training import FitRequest, LearnerChoice, PredictRequest
from whichnext.shared.errors import Conflict, NotFound
from whichnext.shared.store import new_key

JOB = "study"


def work(backend: Backend) -> None:
    jobs.work(backend, JOB, partial(_run, backend))


def _run(backend: Backend, job: Record) -> None:
    """Starts over after a crash."""
    fitting.refresh_geometry(backend, job.project_id)
    with backend.db.read() as connection:
        project = records.reload(connection, job.project_id)
        study = connection.execute(select(studies).where(studies.c.id == job.id)).first()
        if study is None:
            raise NotFound("The study was deleted.")
        table = spaces.table(connection, project.space)
        found = dict(connection.execute(select(images.c.id, images.c.row).where(images.c.id.in_(study.images))).all())
    if project.space.geometry is None or any(found.get(image) is None for image in study.images):
        raise Conflict("Some of the study's images were deleted or are being embedded again. Make a new study.")
    request, examples = StudyRequest(**study.request), len(study.classes)
    rows, labels = np.array([found[image] for image in study.images]), np.array([*range(examples), *study.answers])
    rounds = np.maximum(np.arange(len(rows)) - examples + 1, 0)
    names, guesses = None if request.hide_names else _name_vectors(backend, project, study.classes), []
    for known in range(examples, len(rows)):
        turns.give_way()
        if backend.stopping.is_set():
            return
        fit = FitRequest(
            key=_scratch_key(project),
            table=table,
            geometry=project.space.geometry,
            names=names,
            classes=study.classes,
            rows=rows[:known],
            labels=labels[:known],
            rounds=rounds[:known],
            learner=LearnerChoice(name=request.learner, options=request.learner_options),
            seed=request.seed,
        )
        backend.training.fit(fit)
        scores = backend.training.predict(PredictRequest(model=fit.key, table=table, rows=rows[known : known + 1]))
        guesses.append(int(scores.values.argmax()))
        backend.store.discard(fit.key)
        if names:
            backend.store.renew(names)
    with backend.db.write() as connection:
        connection.execute(update(studies).where(studies.c.id == study.id).values(machine=guesses))
        jobs.change(connection, job.id, state="done", run_after=None)


def _name_vectors(backend: Backend, project: Project, classes: list[str]) -> str | None:
    if not (project.space.info and project.space.info.reads_names and project.config.use_names):
        return None
    key, request = _scratch_key(project), NamesRequest(encoder=project.space.prepared_encoder, names=classes)
    backend.store.put_matrix(key, backend.extraction.embed_names(request).vectors)
    return key


def _scratch_key(project: Project) -> str:
    """The janitor clears away what is left there."""
    return new_key(project.folder_key("evidence"))
