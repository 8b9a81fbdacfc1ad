"""Renaming, merging, emptying and removing a class.

Labels change a piece at a time, so that no annotator waits. Repeating an edit that broke off completes it.
"""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, Select, Text, cast, delete, select, update

from whichnext.services.coordinator.auditing import auto_labels
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, answers, image_tags, images
from whichnext.services.coordinator.images import pool, tallies
from whichnext.services.coordinator.labelling import history, rule_text
from whichnext.services.coordinator.labelling.consensus import Opinion
from whichnext.services.coordinator.labelling.standing import Image
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.projects import ClassList
from whichnext.shared.errors import Conflict, Invalid, NotFound


def rename(backend: Backend, project: Project, receipt: Receipt, name: str, to: str) -> ClassList:
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        class_id = _id(project, name)
        if project.classes.get(to, class_id) != class_id:
            raise Conflict(f"There is a class {to!r} already. To join the two, POST classes/merge.")
        connection.execute(update(schema.classes).where(schema.classes.c.id == class_id).values(name=to))
        auto_labels.class_became(connection, project.id, class_id, class_id)
        _retarget(connection, project, name, to)
        return _answer(connection, project, receipt)


def merge(backend: Backend, project: Project, receipt: Receipt, name: str, into: str) -> ClassList:
    source, target = _id(project, name), _id(project, into)
    if source == target:
        raise Invalid("A class cannot be merged into itself. Name another in `into`.")

    def merged(answer: int | Tags | None) -> int | Tags | None:
        if isinstance(answer, Tags):
            return answer.merged(source, target) if source in answer.present else answer
        return target if answer == source else answer

    def move(connection: Connection, project: Project, image_ids: Sequence[int], last: bool) -> None:
        history.rewrite(connection, project, image_ids, merged)
        if last:
            _drop(connection, project, name, into)

    return _in_pieces(backend, project, receipt, [name, into], _naming(project, source), move, with_new_labels=True)


def relabel(backend: Backend, project: Project, receipt: Receipt, name: str) -> ClassList:
    """Its images return to the pool, whatever was said of them before. The history keeps all of that."""
    class_id = _id(project, name)

    def withdrawn(image: Image, opinion: Opinion) -> bool:
        has_it = image.class_id == class_id or (image.tags is not None and class_id in image.tags[0])
        return opinion.answer == class_id or (has_it and image.answer == Answer.LABELED)

    def empty(connection: Connection, project: Project, image_ids: Sequence[int], last: bool) -> None:
        history.undo(connection, project, image_ids, withdrawn)
        if last:
            auto_labels.class_became(connection, project.id, class_id, None)

    tagged = select(image_tags.c.image_id).where(image_tags.c.class_id == class_id)
    members = tagged if project.config.task == "multi" else _naming(project, class_id)
    # An image that has returned may be given the class again before the last piece, and that label must stay.
    return _in_pieces(backend, project, receipt, [name], members, empty, with_new_labels=False)


def remove(backend: Backend, project: Project, receipt: Receipt, name: str) -> ClassList:
    """Answers of the class that were outvoted or superseded go with it."""
    class_id = _id(project, name)

    def clear(connection: Connection, project: Project, image_ids: Sequence[int], last: bool) -> None:
        if tallies.total(tallies.groups(connection, project.id, class_id), answer=Answer.LABELED):
            raise Conflict(f"Images are labelled {name!r}. First POST classes/merge or classes/relabel.")
        if any(_gives(project, rule, name) for rule in project.config.rules):
            raise Conflict(f"A rule gives the class {name!r}. First take it out of the project's `rules`.")
        history.undo(connection, project, image_ids, lambda _, opinion: opinion.answer == class_id)
        if last:
            _drop(connection, project, name, None)

    strays = select(answers.c.image_id).where(answers.c.class_id == class_id)
    return _in_pieces(backend, project, receipt, [name], strays, clear, with_new_labels=True)


def _in_pieces(
    backend: Backend,
    project: Project,
    receipt: Receipt,
    names: Sequence[str],
    concerned: Select[int],
    change: Callable[[Connection, Project, Sequence[int], bool], None],
    *,
    with_new_labels: bool,
) -> ClassList:
    """`change` gets the `concerned` images, and `with_new_labels` any that were answered meanwhile."""
    with backend.db.read() as connection:
        seen, image_ids = history.last_event(connection, project.id), sorted(set(connection.scalars(concerned)))
    pieces = list(chunks(image_ids)) or [[]]
    while True:
        with backend.db.write() as connection:
            now = records.reload(connection, project.id)
            if any(_id(now, name) != project.classes[name] for name in names):
                raise Conflict("The classes changed during this request. Send it again to complete it.")
            late = history.touched_since(connection, project.id, seen) if with_new_labels else set()
            change(connection, now, sorted(late.union(pieces.pop(0))), not pieces)
            if not pieces:
                return _answer(connection, project, receipt)
            seen = history.last_event(connection, project.id)


def _naming(project: Project, class_id: int) -> Select[int]:
    """The images with an answer that gives the class. For tags it also has some that merely hold its digits."""
    if project.config.task == "single":
        return select(answers.c.image_id).where(answers.c.class_id == class_id)
    labelled = select(answers.c.image_id).join(images).where(pool.at(project.id, answer=Answer.LABELED))
    return labelled.where(cast(answers.c.tags, Text).like(f"%{class_id}%]%]%]"))  # in the first of the lists


def _answer(connection: Connection, project: Project, receipt: Receipt) -> ClassList:
    return receipt.keep(connection, classes.overview(connection, records.reload(connection, project.id)))


def _id(project: Project, name: str) -> int:
    if name not in project.classes:
        raise NotFound(classes.no_such_class(project, name))
    return project.classes[name]


def _gives(project: Project, rule: str, name: str) -> bool:
    return classes.Finder(project.classes)(rule_text.outcome(rule)) == name


def _drop(connection: Connection, project: Project, name: str, heir: str | None) -> None:
    class_id = project.classes[name]
    connection.execute(delete(schema.classes).where(schema.classes.c.id == class_id))
    auto_labels.class_became(connection, project.id, class_id, None if heir is None else project.classes[heir])
    _retarget(connection, project, name, heir)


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
