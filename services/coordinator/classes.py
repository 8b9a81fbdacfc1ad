"""A project's classes: add, rename, merge, send back for relabelling, remove."""

import time

from sqlalchemy import Connection, delete, func, insert, literal, select, update

from whichnext.services.coordinator import history, pool, records
from whichnext.services.coordinator.db.schema import Answer, answers, classes, images, label_events
from whichnext.services.coordinator.records import Project
from whichnext.shared import limits
from whichnext.shared.api.projects import ClassInfo, ClassList
from whichnext.shared.errors import Conflict, Invalid, NotFound, listing


def no_such_class(project: Project, name: str) -> str:
    known = listing(list(project.classes)) or "none yet"
    return f"{name!r} is not a class of this project (they are: {known}). Add it with PUT /projects/{project.name}."


def overview(connection: Connection, project: Project) -> ClassList:
    query = select(images.c.class_id, func.count()).where(pool.at(project.id, answer=Answer.LABELED))
    sizes = dict(connection.execute(query.group_by(images.c.class_id)).all())
    return ClassList(items=[ClassInfo(name=name, labeled=sizes.get(i, 0)) for name, i in project.classes.items()])


def add(connection: Connection, project: Project, names: list[str]) -> None:
    """New ones go to the end."""
    new = [name for name in dict.fromkeys(names) if name not in project.classes]
    if len(project.classes) + len(new) > limits.CLASSES:
        raise Invalid(f"That makes more classes than the limit of {limits.CLASSES}. Merge or remove some first.")
    if new:
        connection.execute(insert(classes), [{"project_id": project.id, "name": name} for name in new])
        records.revise(connection, project.id)


def rename(connection: Connection, project: Project, name: str, to: str) -> None:
    class_id = _id(project, name)
    if project.classes.get(to, class_id) != class_id:
        raise Conflict(f"There is a class {to!r} already. To join the two, POST classes/merge.")
    connection.execute(update(classes).where(classes.c.id == class_id).values(name=to))
    _retarget(connection, project, name, to)


def merge(connection: Connection, project: Project, name: str, into: str) -> None:
    source, target = _id(project, name), _id(project, into)
    if source == target:
        raise Invalid("A class cannot be merged into itself. Name another in `into`.")
    fixed = (project.id, "merge", into, project.revision, time.time())
    moved = select(answers.c.image_id, answers.c.annotator, *map(literal, fixed)).where(answers.c.class_id == source)
    columns = ("image_id", "annotator", "project_id", "kind", "label", "round", "created_at")
    connection.execute(insert(label_events).from_select(columns, moved))
    connection.execute(update(answers).where(answers.c.class_id == source).values(class_id=target))
    labelled = pool.at(project.id, answer=Answer.LABELED) & (images.c.class_id == source)
    connection.execute(update(images).where(labelled).values(class_id=target))
    connection.execute(delete(classes).where(classes.c.id == source))
    _retarget(connection, project, name, into)


def relabel(connection: Connection, project: Project, name: str) -> None:
    """Its images return to the pool, whatever was said of them before. The history keeps all of that."""
    class_id = _id(project, name)
    members = select(images.c.id).where(pool.at(project.id, answer=Answer.LABELED), images.c.class_id == class_id)
    history.undo(connection, project, answers.c.image_id.in_(members) | (answers.c.class_id == class_id))


def remove(connection: Connection, project: Project, name: str) -> None:
    class_id = _id(project, name)
    if pool.count(connection, pool.at(project.id, answer=Answer.LABELED), images.c.class_id == class_id, up_to=1):
        raise Conflict(f"Images are labelled {name!r}. First POST classes/merge or classes/relabel.")
    history.undo(connection, project, answers.c.class_id == class_id)
    connection.execute(delete(classes).where(classes.c.id == class_id))
    _retarget(connection, project, name, None)


def _id(project: Project, name: str) -> int:
    if name not in project.classes:
        raise NotFound(no_such_class(project, name))
    return project.classes[name]


def _retarget(connection: Connection, project: Project, old: str, new: str | None) -> None:
    """A class lost its name: the model is out of date, and a strategy that aims at it must follow."""
    options = project.config.strategy_options
    if options.get("target_class") == old:
        config = project.config.model_copy(update={"strategy_options": {**options, "target_class": new}})
        records.change(connection, project.id, config=config.model_dump())
    records.revise(connection, project.id)
