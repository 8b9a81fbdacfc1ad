"""A project's classes: add, rename, merge, send back for relabelling, remove."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from whichnext.services.coordinator.auditing import auto_labels, sample
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import Answer, answers, classes, image_tags, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history, rule_text
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.shared import limits
from whichnext.shared.api.base import folded
from whichnext.shared.api.projects import ClassInfo, ClassList
from whichnext.shared.errors import Conflict, Invalid, NotFound, listing


class Finder:
    """Finds a class by its name, or by one that a person would read as the same, if only one is."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._alike = defaultdict(list)
        for name in self._names:
            self._alike[folded(name)].append(name)

    def __call__(self, *readings: str) -> str | None:
        exact = (name for name in readings if name in self._names)
        near = (names[0] for name in readings if len(names := self._alike.get(folded(name), [])) == 1)
        return next(chain(exact, near), None)


def no_such_class(project: Project, name: str) -> str:
    known = listing(list(project.classes)) or "none yet"
    return f"{name!r} is not a class of this project (they are: {known}). Add it with PUT /projects/{project.name}."


def labelled_as(project: Project, class_id: int, answer: Answer = Answer.LABELED) -> ColumnElement[bool]:
    tagged = images.c.id.in_(select(image_tags.c.image_id).where(image_tags.c.class_id == class_id))
    return pool.at(project.id, answer=answer) & (
        tagged if project.config.task == "multi" else images.c.class_id == class_id
    )


def overview(connection: Connection, project: Project) -> ClassList:
    column = image_tags.c.class_id if project.config.task == "multi" else images.c.class_id
    query = select(column, func.count()).select_from(images.outerjoin(image_tags)).group_by(column)
    sizes = dict(connection.execute(query.where(pool.at(project.id, answer=Answer.LABELED))).all())
    return ClassList(items=[ClassInfo(name=name, labeled=sizes.get(i, 0)) for name, i in project.classes.items()])


def add(connection: Connection, project: Project, names: list[str]) -> None:
    """New ones go to the end."""
    new = [name for name in dict.fromkeys(names) if name not in project.classes]
    if len(project.classes) + len(new) > limits.CLASSES:
        raise Invalid(f"That makes more classes than the limit of {limits.CLASSES}. Merge or remove some first.")
    if new:
        connection.execute(insert(classes), [{"project_id": project.id, "name": name} for name in new])
        sample.outdate(connection, project.id)
        records.revise(connection, project.id)


def rename(connection: Connection, project: Project, name: str, to: str) -> None:
    class_id = _id(project, name)
    if project.classes.get(to, class_id) != class_id:
        raise Conflict(f"There is a class {to!r} already. To join the two, POST classes/merge.")
    connection.execute(update(classes).where(classes.c.id == class_id).values(name=to))
    auto_labels.class_became(connection, project.id, class_id, class_id)
    _retarget(connection, project, name, to)


def merge(connection: Connection, project: Project, name: str, into: str) -> None:
    source, target = _id(project, name), _id(project, into)
    if source == target:
        raise Invalid("A class cannot be merged into itself. Name another in `into`.")
    if project.config.task == "multi":
        theirs = answers.c.image_id.in_(select(images.c.id).where(pool.at(project.id, answer=Answer.LABELED)))
        moved = [
            replace(opinion, answer=opinion.answer.merged(source, target))
            for opinion in history.standing(connection, project, theirs)
            if isinstance(opinion.answer, Tags) and source in opinion.answer.present
        ]
    else:
        moved = [replace(o, answer=target) for o in history.standing(connection, project, answers.c.class_id == source)]
    history.rewrite(connection, project, moved)
    connection.execute(delete(classes).where(classes.c.id == source))
    auto_labels.class_became(connection, project.id, source, target)
    _retarget(connection, project, name, into)


def relabel(connection: Connection, project: Project, name: str) -> None:
    """Its images return to the pool, whatever was said of them before. The history keeps all of that."""
    class_id = _id(project, name)
    members = select(images.c.id).where(labelled_as(project, class_id))
    history.undo(connection, project, answers.c.image_id.in_(members) | (answers.c.class_id == class_id))
    auto_labels.class_became(connection, project.id, class_id, None)


def remove(connection: Connection, project: Project, name: str) -> None:
    class_id = _id(project, name)
    if pool.count(connection, labelled_as(project, class_id), up_to=1):
        raise Conflict(f"Images are labelled {name!r}. First POST classes/merge or classes/relabel.")
    if any(_gives(project, rule, name) for rule in project.config.rules):
        raise Conflict(f"A rule gives the class {name!r}. First take it out of the project's `rules`.")
    history.undo(connection, project, answers.c.class_id == class_id)
    connection.execute(delete(classes).where(classes.c.id == class_id))
    auto_labels.class_became(connection, project.id, class_id, None)
    _retarget(connection, project, name, None)


def _id(project: Project, name: str) -> int:
    if name not in project.classes:
        raise NotFound(no_such_class(project, name))
    return project.classes[name]


def _gives(project: Project, rule: str, name: str) -> bool:
    return Finder(project.classes)(rule_text.outcome(rule)) == name


def _retarget(connection: Connection, project: Project, old: str, new: str | None) -> None:
    """A class lost its name: the model is out of date, and the settings that name it must follow."""
    config = project.config.model_copy(deep=True)
    if config.strategy_options.get("target_class") == old:
        config.strategy_options["target_class"] = new
    threshold = config.thresholds.pop(old, None)
    if new is not None:
        config.rules = [rule_text.giving(rule, new) if _gives(project, rule, old) else rule for rule in config.rules]
        if threshold is not None and new not in project.classes:
            config.thresholds[new] = threshold
    records.change(connection, project.id, config=config.model_dump())
    jobs.want_rules(connection, project)
    records.revise(connection, project.id)
