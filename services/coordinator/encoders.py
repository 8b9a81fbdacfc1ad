"""Choosing a project's encoder, and learning its identity."""

from whichnext.services.coordinator import spaces
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.records import Project
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderInfo
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.errors import Invalid
from whichnext.shared.registry import unknown


def catalog(backend: Backend) -> Catalog:
    external = Member(name=EXTERNAL, description="The caller sends the vectors.")
    return Catalog(items=[*backend.extraction.catalog(Nothing()).items, external])


def check(backend: Backend, config: ProjectConfig, given: set[str]) -> None:
    """`given` names the settings that a change sets."""
    if config.encoder == EXTERNAL and (config.crop or config.tiles):
        raise Invalid("`crop` and `tiles` need an encoder that sees the pictures; `external` does not.")
    if "encoder" in given and config.encoder != EXTERNAL:
        known = [member.name for member in backend.extraction.catalog(Nothing()).items]
        parts = config.encoder.split("+")
        if wrong := [part for part in parts if part not in known]:
            raise unknown("encoder", wrong[0], [*known, "several of those joined by +", EXTERNAL])
        if len(set(parts)) < len(parts):
            raise Invalid(f"{config.encoder!r} names an encoder twice. Name each once.")


def can_describe(project: Project) -> bool:
    return project.space.info is not None or not project.space.external


def described(backend: Backend, project: Project) -> tuple[Project, EncoderInfo]:
    info = project.space.info or backend.extraction.describe(project.space.encoder)
    return spaces.identified(backend, project, info), info
