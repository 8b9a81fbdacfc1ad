"""A project as it stands in one transaction."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from sqlalchemy import Connection, Row, Text, bindparam, cast, func, select, update

from whichnext.services.coordinator.db.schema import classes, projects, spaces
from whichnext.shared.api.allowances import Allowance
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderChoice, EncoderInfo, Prepared
from whichnext.shared.errors import NotFound

Record = Row[*tuple[Any, ...]]

# JSON and the classes are read as text, so that what was parsed before can be used again. Nobody may change it.
SPACE_COLUMNS = (
    spaces.c.id.label("space_id"),
    *(cast(column, Text).label(f"{column.name}_text") for column in spaces.c["encoder", "info"]),
    *spaces.c["rows", "added", "removed", "geometry", "geometry_added", "geometry_removed"],
)
_PARSED = ("config", "allowance")
_PLAIN = [column for column in projects.c if column.name not in _PARSED]
_others = spaces.alias()
_PROJECT = select(
    *_PLAIN,
    *(cast(projects.c[name], Text).label(f"{name}_text") for name in _PARSED),
    select(func.aggregate_strings(cast(classes.c.id, Text) + " " + classes.c.name, "\n"))
    .where(classes.c.project_id == projects.c.id)
    .label("classes_text"),
    *SPACE_COLUMNS,
).join_from(
    projects,
    spaces,
    spaces.c.id == select(func.max(_others.c.id)).where(_others.c.project_id == projects.c.id).scalar_subquery(),
)
_BY_NAME = _PROJECT.where(projects.c.name == bindparam("name"))
_BY_ID = _PROJECT.where(projects.c.id == bindparam("id"), projects.c.name.is_not(None))
_EVERY = _PROJECT.where(projects.c.name.is_not(None)).order_by(projects.c.name)
_REVISE = update(projects).where(projects.c.id == bindparam("project")).values(revision=projects.c.revision + 1)
_REMEMBERED = 256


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
        """From a row with `SPACE_COLUMNS`."""
        counters = row.rows, row.added, row.removed, row.geometry, row.geometry_added, row.geometry_removed
        info = row.info_text and _parsed(EncoderInfo, row.info_text)
        return cls(row.space_id, _parsed(EncoderChoice, row.encoder_text), info, *counters)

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
    derived_bytes: int
    last_audit: int
    classes: dict[str, int]  # name to id, in order
    space: Space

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
    return _project(row) if row else None


def named(connection: Connection, name: str) -> Project:
    if project := find(connection, name):
        return project
    raise NotFound(f"There is no project {name!r}. Create it with PUT /projects/{name}.")


def reload(connection: Connection, project_id: int) -> Project:
    if row := connection.execute(_BY_ID, {"id": project_id}).first():
        return _project(row)
    raise NotFound("The project was deleted meanwhile.")


def every(connection: Connection) -> list[Project]:
    """By name."""
    return [*map(_project, connection.execute(_EVERY))]


def change(connection: Connection, project_id: int, **values: Any) -> None:
    connection.execute(update(projects).where(projects.c.id == project_id).values(**values))


def revise(connection: Connection, project_id: int) -> None:
    """Note that the newest model version is now out of date."""
    connection.execute(_REVISE, {"project": project_id})


def _project(row: Record) -> Project:
    return Project(
        **{column.name: value for column, value in zip(_PLAIN, row, strict=False)},
        config=_parsed(ProjectConfig, row.config_text),
        allowance=_parsed(Allowance, row.allowance_text or "{}"),
        classes=_classes(row.classes_text or ""),
        space=Space.of(row),
    )


@lru_cache(4 * _REMEMBERED)
def _parsed(model: Any, text: str) -> Any:
    return model.model_validate_json(text)


@lru_cache(_REMEMBERED)
def _classes(text: str) -> dict[str, int]:
    """No name holds a line break."""
    pairs = (line.partition(" ") for line in text.split("\n") if line)
    return {name: number for number, name in sorted((int(number), name) for number, _, name in pairs)}
