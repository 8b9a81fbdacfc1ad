"""Making studies from a project's labels, and their results."""

import secrets
import time

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.db.study_tables import participants, studies
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.study import study_machine
from whichnext.services.coordinator.study.study_scores import of_finishers, score
from whichnext.shared.api.base import moment
from whichnext.shared.api.studies import WINDOW, Person, Study, StudyList, StudyRequest
from whichnext.shared.contracts.training import LearnerChoice
from whichnext.shared.errors import Conflict, Invalid, NotFound, listing

_DEFAULT_CLASSES = 10


def create(backend: Backend, project: Project, request: StudyRequest, links: Links, receipt: Receipt) -> Study:
    """The study keeps the labels as they stand now. The learner takes its turn in the background."""
    if project.config.task != "single":
        raise Conflict("A study asks for one class for each image, and this project has tags. Use another project.")
    backend.training.check(LearnerChoice(name=request.learner, options=request.learner_options))
    with backend.db.read() as connection:
        drawn = _draw(request, _members(connection, project, request.classes))
    with backend.db.write() as connection:
        study_id = jobs.queue(backend, connection, records.reload(connection, project.id).id, study_machine.JOB, {})
        names = {"id": study_id, "project_id": project.id, "key": secrets.token_urlsafe(24)}
        connection.execute(
            insert(studies), {**names, **drawn, "request": request.model_dump(), "created_at": time.time()}
        )
        return receipt.keep(connection, _described(connection, _find(connection, project, study_id), links))


def one(backend: Backend, project: Project, study_id: str, links: Links) -> Study:
    with backend.db.read() as connection:
        return _described(connection, _find(connection, project, study_id), links)


def every(backend: Backend, project: Project, links: Links) -> StudyList:
    query = select(studies).where(studies.c.project_id == project.id).order_by(studies.c.created_at.desc())
    with backend.db.read() as connection:
        return StudyList(items=[_described(connection, study, links) for study in connection.execute(query).all()])


def remove(backend: Backend, project: Project, study_id: str, receipt: Receipt) -> None:
    with backend.db.write() as connection:
        connection.execute(delete(studies).where(studies.c.id == _find(connection, project, study_id).id))
        receipt.keep(connection, None)


def remove_person(backend: Backend, project: Project, study_id: str, number: int, receipt: Receipt) -> None:
    with backend.db.write() as connection:
        theirs = (participants.c.study_id == _find(connection, project, study_id).id) & (participants.c.id == number)
        if not connection.execute(delete(participants).where(theirs)).rowcount:
            raise NotFound(f"This study has no participant {number}. GET the study lists them.")
        receipt.keep(connection, None)


def _find(connection: Connection, project: Project, study_id: str) -> Record:
    query = select(studies).where(studies.c.project_id == project.id, studies.c.id == study_id)
    if study := connection.execute(query).first():
        return study
    raise NotFound(f"There is no study {study_id!r}. GET studies lists them.")


def _members(connection: Connection, project: Project, chosen: list[str] | None) -> dict[str, list[int]]:
    """The pictures that people gave each class of the study, with one of any identical files."""
    query = select(images.c.digest, images.c.id, images.c.class_id).order_by(images.c.rank)
    labelled = pool.at(project.id, Stage.EMBEDDED, Answer.LABELED) & (images.c.source == "human")
    found = connection.execute(query.where(labelled, images.c.digest.is_not(None)))
    members: dict[str, list[int]] = {name: [] for name in project.classes}
    for image in {image.digest: image for image in found}.values():
        members[project.class_names[image.class_id]].append(image.id)
    usable = [name for name in members if len(members[name]) > 1]
    if chosen is None:
        chosen = sorted(usable, key=lambda name: -len(members[name]))[:_DEFAULT_CLASSES]
    if unknown := [name for name in chosen if name not in members]:
        raise Invalid(classes.no_such_class(project, unknown[0]))
    if scarce := [name for name in chosen if name not in usable]:
        raise Conflict(f"A class needs two labelled pictures. Label more of {listing(scarce)}, or leave them out.")
    members = {name: ids for name, ids in members.items() if name in chosen}
    if len(members) < 2 or sum(len(ids) - 1 for ids in members.values()) < WINDOW:
        raise Conflict(
            f"A study needs two classes, an example of each and {WINDOW} more labelled pictures. Label more first."
        )
    return members


def _draw(request: StudyRequest, members: dict[str, list[int]]) -> dict[str, object]:
    """Takes from every class in turn, so that always naming the commonest earns nothing, and then shuffles."""
    random, names = np.random.default_rng(request.seed), list(members)
    shuffled = {name: random.permutation(ids).tolist() for name, ids in members.items()}
    turns = [(turn, name, image) for name in names for turn, image in enumerate(shuffled[name][1 : request.length + 1])]
    taken = sorted(turns, key=lambda entry: entry[0])[: request.length]
    sequence = [taken[position] for position in random.permutation(len(taken))]
    if request.hide_names:  # their order could give the names away
        secrets.SystemRandom().shuffle(names)
    return {
        "classes": names,
        "images": [shuffled[name][0] for name in names] + [image for _, _, image in sequence],
        "answers": [names.index(name) for _, name, _ in sequence],
    }


def _described(connection: Connection, study: Record, links: Links) -> Study:
    people = connection.execute(select(participants).where(participants.c.study_id == study.id).order_by("id")).all()
    job = connection.execute(select(schema.jobs).where(schema.jobs.c.id == study.id)).first()
    return Study(
        **StudyRequest(**study.request).model_dump(include={"title", "learner", "hide_names"}),
        id=study.id,
        link=links.study(study.key),
        classes=study.classes,
        length=len(study.answers),
        created_at=moment(study.created_at),
        state="done" if study.machine else "running" if job and job.state != "failed" else "failed",
        detail=job.detail if job else None,
        machine=score(study.answers, study.machine or []),
        people=of_finishers(study.answers, [person.guesses for person in people]),
        participants=[
            Person(number=p.id, name=p.name, answered=len(p.guesses), score=score(study.answers, p.guesses))
            for p in people
        ],
    )
