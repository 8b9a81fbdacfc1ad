"""A project as it stands in one transaction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from whichnext.services.coordinator.db.schema import classes, projects, spaces
from whichnext.shared.api.allowances import Allowance
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderChoice, EncoderInfo, Prepared
from whichnext.shared.errors import NotFound

Record = Row[*tuple[Any, ...]]

_BY_NAME = select(projects).where(projects.c.name == bindparam("name"))
_BY_ID = select(projects).where(projects.c.id == bindparam("id"), projects.c.name.is_not(None))
_CLASSES = select(classes.c.name, classes.c.id).where(classes.c.project_id == bindparam("id")).order_by("id")
_NEWEST_SPACE = select(spaces).where(spaces.c.project_id == bindparam("id")).order_by(spaces.c.id.desc()).limit(1)


@dataclass(frozen=True)
class Space:
    id: int
    encoder: EncoderChoice
    info: EncoderInfo | None
    rows: int
    added: int
    removed: int
    geometry: str | None
    geometry_added: int
    geometry_removed: int

    @classmethod
    def of(cls, row: Record) -> "Space":
        info = row.info and EncoderInfo.model_validate(row.info)
        counters = row.rows, row.added, row.removed, row.geometry, row.geometry_added, row.geometry_removed
        return cls(row.id, EncoderChoice.model_validate(row.encoder), info, *counters)

    @property
    def prepared(self) -> Prepared:
        return self.info.prepared if self.info else Prepared()

    @property
    def prepared_encoder(self) -> EncoderChoice:
        """What to ask for, to get vectors of this space."""
        return self.encoder.model_copy(
            update={"prepared": self.prepared, "keep": self.info.identity if self.info else ""}
        )

    @property
    def external(self) -> bool:
        return self.encoder.name == EXTERNAL


@dataclass(frozen=True)
class Project:
    id: int
    uid: str
    name: str
    config: ProjectConfig
    encoder_chosen: bool
    revision: int
    last_version: int
    pinned: int | None
    folder: str | None
    rotation: Any
    stream: Any
    problem: str | None
    allowance: Allowance
    image_count: int
    file_bytes: int
    classes: dict[str, int]  # name to id, in order
    space: Space
    last_audit: int = 0

    @cached_property
    def class_names(self) -> dict[int, str]:
        return {class_id: name for name, class_id in self.classes.items()}

    def folder_key(self, kind: str) -> str:
        return f"projects/{self.uid}/{kind}"

    def image_key(self, digest: str) -> str:
        return image_key(self.uid, digest)


def image_key(uid: str, digest: str) -> str:
    return f"projects/{uid}/images/{digest[:2]}/{digest}"


def find(connection: Connection, name: str) -> Project | None:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    return _project(connection, row) if row else None


def named(connection: Connection, name: str) -> Project:
    if project := find(connection, name):
        return project
    raise NotFound(f"There is no project {name!r}. Create it with PUT /projects/{name}.")


def reload(connection: Connection, project_id: int) -> Project:
    if row := connection.execute(_BY_ID, {"id": project_id}).first():
        return _project(connection, row)
    raise NotFound("The project was deleted meanwhile.")


def change(connection: Connection, project_id: int, **values: Any) -> None:
    connection.execute(update(projects).where(projects.c.id == project_id).values(**values))


def revise(connection: Connection, project_id: int) -> None:
    """Note that the newest model version is now out of date."""
    change(connection, project_id, revision=projects.c.revision + 1)


def _project(connection: Connection, row: Record) -> Project:
    parsed = {
        "config": ProjectConfig.model_validate(row.config),
        "allowance": Allowance.model_validate(row.allowance or {}),
    }
    return Project(
        **{**row._asdict(), **parsed},
        classes=dict(connection.execute(_CLASSES, {"id": row.id}).all()),
        space=Space.of(connection.execute(_NEWEST_SPACE, {"id": row.id}).one()),
    )
