"""Labelling images by the project's rules over the objects in them, as a job."""

import time
from collections.abc import Callable, Iterable

import numpy as np
from sqlalchemy import delete, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history, rule_text
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion
from whichnext.services.coordinator.labelling.rule_text import Condition
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo
from whichnext.shared.errors import Invalid, listing

_STEP_IMAGES = 1000


def objects_of(info: EncoderInfo | None) -> tuple[list[str], Array]:
    """The objects that an encoder scores, and their columns in its vectors."""
    names: list[str] = []
    columns: list[int] = []
    start = 0
    for view in info.views if info else ():
        names += view.objects
        columns += range(start, start + len(view.objects))
        start += view.size
    return names, np.array(columns, np.int64)


def parsed(texts: list[str], info: EncoderInfo | None, class_names: Iterable[str]) -> list[tuple[Condition, str]]:
    """Each rule's condition and class. Refuses one that names an unknown object or class."""
    (objects, _), known = objects_of(info), list(class_names)
    if texts and not objects:
        raise Invalid("Rules need the encoder `objects`, alone or joined to another by +. Change either setting.")
    find, found = classes.Finder(known), []
    for text in texts:
        try:
            condition = rule_text.condition(text, objects)
            if (name := find(rule_text.outcome(text))) is None:
                raise Invalid(f"{rule_text.outcome(text)!r} is not a class. Use one of: {listing(known)}.")
        except Invalid as error:
            raise Invalid(f"The rule {text!r} cannot be used. {error}") from None
        found.append((condition, name))
    return found


def mark(config: ProjectConfig, space_id: int) -> int:
    """An image that these rules have judged holds this, plus its row, in `ruled`."""
    return pool.rank(repr((config.rules, config.task, space_id))) // 2


def step(backend: Backend, retrain: Callable[[int], object], job: Record) -> None:
    """Judge some of the images whose vectors these rules have not seen. Without rules, that withdraws their labels."""
    with backend.db.write() as connection:
        project = records.reload(connection, job.project_id)
        texts, seen = project.config.rules, None
        due = select(images.c.id, images.c.row).where(images.c.project_id == project.id)
        if texts:
            seen = images.c.row + mark(project.config, project.space.id)
            due = due.where(images.c.row.is_not(None))
        due = due.where(images.c.ruled.is_distinct_from(seen)).order_by(images.c.row.desc())
        found = dict(connection.execute(due.limit(_STEP_IMAGES)).all())
        said: dict[int, int | Tags] = {}
        if texts and found:
            columns, table = objects_of(project.space.info)[1], spaces.table(connection, project.space)
            scores = backend.vectors.read(table, np.array([*found.values()]), slice(columns.max() + 1))[:, columns]
            said = {i: answer for i, answer in zip(found, _answers(project, scores), strict=True) if answer is not None}
        history.record(connection, project, [Opinion(image_id, RULE, answer) for image_id, answer in said.items()])
        history.undo(connection, project, [*found.keys() - said], lambda _, opinion: opinion.annotator == RULE)
        connection.execute(update(images).where(images.c.id.in_(found)).values(ruled=seen))
        if len(found) == _STEP_IMAGES:
            jobs.change(connection, job.id, run_after=time.time())
        else:
            connection.execute(delete(schema.jobs).where(schema.jobs.c.id == job.id))
    if found:
        retrain(project.id)


def _answers(project: Project, scores: Array) -> list[int | Tags | None]:
    """The first rule that holds gives the class. Of tags, each gives its own, and a tag without a rule is unknown."""
    found = parsed(project.config.rules, project.space.info, project.classes)

    gives = [project.classes[name] for _, name in found]
    holds = np.array([condition.holds(scores) for condition, _ in found], bool).reshape(len(found), len(scores))
    fallback = np.array([not condition.clauses for condition, _ in found], bool)
    holds[fallback] = ~holds[~fallback].any(axis=0)
    given = [[gives[rule] for rule in np.flatnonzero(row).tolist()] for row in holds.T]
    if project.config.task == "single":
        return [next(iter(ids), None) for ids in given]
    unknown = frozenset(project.class_names) - set(gives)
    return [Tags(frozenset(ids), unknown) if ids else None for ids in given]
