"""Creating, changing, describing and deleting projects."""

import re
import uuid

from sqlalchemy import Connection, insert

from whichnext.services.coordinator import receipts
from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.auditing.advice import advice
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, encoders, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import images, projects
from whichnext.services.coordinator.images import pool, tallies
from whichnext.services.coordinator.inspection import drift
from whichnext.services.coordinator.labelling import history, recount, rules
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.selection import ranking
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import limits, metrics
from whichnext.shared.api.allowances import Quota
from whichnext.shared.api.audits import Advice
from whichnext.shared.api.projects import Counts, ProjectChange, ProjectConfig, ProjectList, Status
from whichnext.shared.contracts.strategy import StrategyChoice
from whichnext.shared.contracts.training import LearnerChoice
from whichnext.shared.errors import Conflict, Invalid, listing

_NAME = re.compile(rf"\w[\w .-]{{0,{limits.NAME_LENGTH - 1}}}")
_FIT_SETTINGS = {"learner", "learner_options", "use_names", "seed", "task", "thresholds"}


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(
            f"A project's name has up to {limits.NAME_LENGTH} letters, digits, spaces and `_.-`, "
            "and starts with a letter or digit."
        )


def put(
    backend: Backend, name: str, change: ProjectChange, receipt: Receipt = NO_RECEIPT, *, only: int | None = None
) -> Status:
    """With `only`, a project's id, no other is changed or created."""
    check_name(name)
    with backend.db.read() as connection:
        before = records.find(connection, name)
    _check(backend, change, _merged(backend, before, change), list(before.classes) if before else [])
    with backend.db.write() as connection:
        before = records.find(connection, name) if only is None else records.reload(connection, only)
        config = _merged(backend, before, change)
        project = _updated(backend, connection, before, config) if before else _new(backend, connection, name, config)
        if "encoder" in change.model_fields_set:
            records.change(connection, project.id, encoder_chosen=True)
        if change.model_fields_set & {"encoder", "encoder_options"}:
            encoders.look_again(backend, connection, records.reload(connection, project.id))
        classes.add(connection, project, change.classes)
        return receipt.keep(connection, status(connection, records.reload(connection, project.id)))


def status(connection: Connection, project: Project) -> Status:
    return _statuses(connection, [project])[0]


def _statuses(connection: Connection, shown: list[Project]) -> list[Status]:
    counts = tallies.counts(connection, [project.id for project in shown])
    return [*map(_status, shown, counts, advice(connection, shown, counts))]


def _status(project: Project, counts: Counts, advised: Advice) -> Status:
    return Status(
        **project.config.model_dump(),
        name=project.name,
        classes=list(project.classes),
        encoder_identity=project.space.info.identity if project.space.info else None,
        counts=counts,
        usage=quotas.usage(project),
        quota=Quota(images=project.allowance.images, bytes=project.allowance.bytes),
        advice=advised,
        model_version=project.pinned or project.last_version or None,
        problem=project.problem,
    )


def every(backend: Backend, *, only: int | None = None) -> ProjectList:
    with backend.db.read() as connection:
        shown = [project for project in records.every(connection) if only in (None, project.id)]
        return ProjectList(items=_statuses(connection, shown))


def remove(backend: Backend, project: Project, receipt: Receipt = NO_RECEIPT) -> None:
    """The name is free at once; the janitor erases the rows and files."""
    with backend.db.write() as connection:
        records.change(connection, project.id, name=None)
        receipts.erase(connection, project.name)
        receipt.keep(connection, None)
        backend.db.after_commit(backend.work["tidy"].set)
    drift.forget(project)
    metrics.forget(project.name)


def _merged(backend: Backend, project: Project | None, change: ProjectChange) -> ProjectConfig:
    config = project.config if project else ProjectConfig(encoder=backend.default_encoder)
    given = change.model_dump(exclude_unset=True, exclude={"classes"})
    for member in ("encoder", "learner", "strategy"):
        if given.get(member, getattr(config, member)) != getattr(config, member):
            given.setdefault(f"{member}_options", {})
    return config.model_copy(update=given)


def _check(backend: Backend, change: ProjectChange, config: ProjectConfig, known_classes: list[str]) -> None:
    """Asks a worker service only about what this change names."""
    given = change.model_fields_set
    all_classes = [*known_classes, *change.classes]
    encoders.check(backend, config, given)
    if given & {"learner", "learner_options", "task"}:
        backend.training.check(LearnerChoice(name=config.learner, options=config.learner_options, task=config.task))
    if given & {"strategy", "strategy_options", "task"}:
        choice = StrategyChoice(name=config.strategy, options=config.strategy_options)
        ranking.check(backend, choice, all_classes, config.task)
    if strays := [name for name in config.thresholds if name not in all_classes]:
        raise Invalid(f"thresholds: {strays[0]!r} is not a class. Use one of: {listing(all_classes)}.")
    if config.rules and given & {"rules", "encoder", "encoder_options"}:
        rules.parsed(
            config.rules,
            encoders.foreseen(backend, config),
            all_classes,
        )


def _new(backend: Backend, connection: Connection, name: str, config: ProjectConfig) -> Project:
    values = {"uid": uuid.uuid4().hex, "name": name, "config": config.model_dump()}
    created = insert(projects).values(**values, encoder_chosen=False, revision=0, last_version=0)
    project_id = connection.execute(created.returning(projects.c.id)).scalar_one()
    spaces.begin(backend, connection, project_id, config.encoder_choice(), None)
    return records.reload(connection, project_id)


def _updated(backend: Backend, connection: Connection, project: Project, config: ProjectConfig) -> Project:
    if config.task != project.config.task and (
        pool.count(connection, pool.at(project.id), images.c.answer.in_(history.WITH_OPINIONS), up_to=1)
        or sample.newest(connection, project.id)
    ):
        raise Conflict(
            f"This project has labels or audits for the task {project.config.task!r}. Start another, and import them."
        )
    records.change(connection, project.id, config=config.model_dump())
    if (config.opinions, config.opinions_on) != (project.config.opinions, project.config.opinions_on):
        recount.start(backend, connection, records.reload(connection, project.id))
    if (config.rules, config.task) != (project.config.rules, project.config.task):
        jobs.want(connection, project.id, jobs.RULES)
    if config.encoder_choice() != project.space.encoder:
        if pool.count(connection, pool.at(project.id), images.c.digest.is_(None), up_to=1):
            raise Conflict("This project holds vectors without their files, so its encoder is fixed. Start another.")
        spaces.begin(backend, connection, project.id, config.encoder_choice(), None)
        jobs.settle_imports(connection, records.reload(connection, project.id))
    elif config.model_dump(include=_FIT_SETTINGS) != project.config.model_dump(include=_FIT_SETTINGS):
        records.revise(connection, project.id)
    return project
