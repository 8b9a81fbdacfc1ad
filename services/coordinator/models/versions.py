"""Immutable model versions: finding, pinning and thinning them."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, func, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record, Space
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, Stage, label_events, projects, versions
from whichnext.services.coordinator.images import tallies
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.base import moment
from whichnext.shared.api.models import Serving, VersionInfo, VersionList
from whichnext.shared.contracts.wire import Task
from whichnext.shared.errors import Conflict, Gone, NotFound

RECENT = 32

NOTHING_TO_GO_ON = "The model has nothing to go on yet. Post a label first, or name classes in a siglip2-base project."

_OF_PROJECT = select(versions).where(versions.c.project_id == bindparam("project"))
_NUMBERED = _OF_PROJECT.where(versions.c.number == bindparam("number"))
_LATEST = _OF_PROJECT.order_by(versions.c.number.desc()).limit(1)


def numbered(connection: Connection, project: Project, number: int) -> Record:
    if version := connection.execute(_NUMBERED, {"project": project.id, "number": number}).first():
        return version
    if 0 < number <= project.last_version:
        raise Gone(f"Version {number} was thinned out or lost; a pin prevents thinning. GET models lists the rest.")
    raise NotFound(f"There is no version {number}. GET models lists them.")


def latest(connection: Connection, project: Project) -> Record | None:
    """As of `connection`, however old `project` is."""
    return connection.execute(_LATEST, {"project": project.id}).first()


def serving(connection: Connection, project_ids: Sequence[int]) -> list[Record]:
    """The pinned or else the newest version of each project that has one."""
    query = (
        select(versions).join(projects).where(versions.c.number == func.coalesce(*projects.c["pinned", "last_version"]))
    )
    return [row for part in chunks(project_ids) for row in connection.execute(query.where(projects.c.id.in_(part)))]


def task_of(version: Record) -> Task:
    return "multi" if version.task == "multi" else "single"


def thresholds_of(version: Record) -> dict[str, float] | None:
    pairs = zip(version.classes, version.thresholds or (), strict=False)
    return {name: threshold for name, threshold in pairs if threshold is not None} or None


def describe(connection: Connection, version: Record) -> VersionInfo:
    return _described(version, spaces.load(connection, version.space_id))


def every(connection: Connection, project: Project) -> VersionList:
    found = connection.execute(_OF_PROJECT.order_by(versions.c.number), {"project": project.id}).all()
    used = {space_id: spaces.load(connection, space_id) for space_id in {version.space_id for version in found}}
    return VersionList(
        items=[_described(version, used[version.space_id]) for version in found],
        serving=project.pinned or project.last_version or None,
        pinned=project.pinned is not None,
    )


def _described(version: Record, space: Space) -> VersionInfo:
    return VersionInfo(
        version=version.number,
        learner=version.learner,
        labels=version.labels,
        created_at=moment(version.created_at),
        classes=version.classes,
        encoder=space.info.identity if space.info else "",
        seed=version.seed,
        thresholds=thresholds_of(version),
    )


def serve(backend: Backend, project: Project, choice: Serving, receipt: Receipt) -> VersionList:
    with backend.db.write() as connection:
        number = None if choice.version == "latest" else choice.version
        if number is not None:
            if not numbered(connection, records.reload(connection, project.id), number).can_predict:
                raise Conflict(f"Version {number} has no labels and no class names to predict from. Pin a later one.")
            mine = (versions.c.project_id == project.id) & (versions.c.number == number)
            connection.execute(update(versions).where(mine).values(kept=True))
        records.change(connection, project.id, pinned=number)
        return receipt.keep(connection, every(connection, records.reload(connection, project.id)))


def thin(connection: Connection, project_id: int, newest: int) -> None:
    """Keep the recent and the once pinned, and about four from each doubling of age before them."""
    unpinned = (versions.c.project_id == project_id) & ~versions.c.kept
    numbers = connection.execute(select(versions.c.number).where(unpinned, versions.c.number <= newest - RECENT))
    if spare := [number for number in numbers.scalars() if number % 2 ** ((newest - number).bit_length() - 3)]:
        connection.execute(delete(versions).where(unpinned, versions.c.number.in_(spare)))


def labels_behind(connection: Connection, project: Project, version: Record | None) -> int:
    """How many images have a label, or a change of label, that the version lacks."""
    sizes = tallies.groups(connection, project.id)
    if version is None:
        return tallies.total(sizes, answer=Answer.LABELED)
    waiting = tallies.total(sizes, Stage.WAITING, Answer.LABELED)
    if version.revision == project.revision:
        return waiting
    since = (label_events.c.project_id == project.id) & (label_events.c.id > version.last_event)
    changed = select(func.count(label_events.c.image_id.distinct())).where(since, label_events.c.kind != "skip")
    unseen = tallies.total(sizes, Stage.EMBEDDED, Answer.LABELED) + waiting - version.labels
    return int(max(connection.execute(changed).scalar_one(), unseen, waiting))
