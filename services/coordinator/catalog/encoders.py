"""Choosing a project's encoder, preparing it, and learning its identity."""

from sqlalchemy import Connection, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import Stage, images
from whichnext.services.coordinator.images import pool, sources
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import preparation, store
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderChoice, EncoderInfo, Needs, Prepared
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.errors import Forbidden, Invalid

_ENOUGH = preparation.SAMPLE // 2  # a fit on this many images is kept for good
_GROWTH = 4  # any other is made again once the pool is this many times as large


def catalog(backend: Backend) -> Catalog:
    external = Member(name=EXTERNAL, description="The caller sends the vectors.")
    own = backend.extraction.catalog(Nothing())
    return Catalog(items=[*own.items, external], device=own.device)


def check(backend: Backend, config: ProjectConfig, given: set[str]) -> None:
    """`given` names the settings that a change sets."""
    if config.encoder == EXTERNAL:
        if config.crop or config.tiles:
            raise Invalid("`crop` and `tiles` need an encoder that sees the pictures; `external` does not.")
        if config.encoder_options:
            raise Invalid("The encoder 'external' has no options. Leave out `encoder_options`.")
    elif given & {"encoder", "encoder_options"}:
        encoder, needs = _with_files(backend, config.encoder_choice())
        if needs.files:
            backend.extraction.needs(encoder)


def foreseen(backend: Backend, config: ProjectConfig) -> EncoderInfo | None:
    """The views that a project with these settings would have. None for `external`."""
    if config.encoder == EXTERNAL:
        return None
    return backend.extraction.describe(_with_files(backend, config.encoder_choice())[0])


def look_again(backend: Backend, connection: Connection, project: Project) -> None:
    """Have the embedding job find out whether a file that the options name has changed."""
    if project.space.info and (project.space.encoder.options or project.space.prepared.keys):
        jobs.queue(backend, connection, project.id, jobs.EMBED, {})


def can_describe(project: Project) -> bool:
    return project.space.info is not None or not project.space.external


def described(backend: Backend, project: Project) -> tuple[Project, EncoderInfo]:
    """Never waits for a fit: until the embedding job has made one, the encoder has a stand-in."""
    if project.space.info:
        return project, project.space.info
    info = _loaded(backend, project, _with_files(backend, project.space.encoder)[0])
    project = spaces.identified(backend, project, info)
    return project, project.space.info or info


def up_to_date(backend: Backend, project: Project) -> Project | None:
    """The project on the identity that its encoder has now, fitted first if that is due.

    None if the fit should wait, because an import is about to bring more of the sample.
    """
    if project.space.external:
        return project
    encoder, needs = _with_files(backend, project.space.prepared_encoder)
    if needs.fits:
        with backend.db.read() as connection:
            size = _outgrown_pool(connection, project)
            if 0 < size < preparation.SAMPLE and _is_reading(connection, project):
                return None
        if size:
            backend.extraction.describe(encoder)  # so that a part that cannot load does not waste a fit on each retry
            encoder = _fitted(backend, project, encoder, needs.fits, size)
    return spaces.identified(backend, project, _loaded(backend, project, encoder))


def may_refit(project: Project) -> bool:
    return project.space.prepared.pool > 0 and project.space.prepared.sample < _ENOUGH


def _loaded(backend: Backend, project: Project, encoder: EncoderChoice) -> EncoderInfo:
    names_soon = project.space.info is None and project.config.use_names and bool(project.classes)
    return backend.extraction.describe(encoder.model_copy(update={"names_soon": names_soon}))


def _with_files(backend: Backend, encoder: EncoderChoice) -> tuple[EncoderChoice, Needs]:
    """With a fresh copy of each file that the options name. Where one has gone, its last copy serves."""
    needs, keys = backend.extraction.needs(encoder), dict(encoder.prepared.keys)
    for part, path in needs.files.items():
        try:
            keys[part] = preparation.copied(backend.store, backend.roots.resolve(path), backend.roots.resolve)
        except (Forbidden, Invalid):
            if part not in keys:
                raise
    return encoder.model_copy(update={"prepared": encoder.prepared.model_copy(update={"keys": keys})}), needs


def _outgrown_pool(connection: Connection, project: Project) -> int:
    """How many images the space has taken in or is about to, if that calls for a new fit. Otherwise 0."""
    before = project.space.prepared
    if before.sample >= _ENOUGH:
        return 0
    size = project.space.added + pool.count(connection, pool.at(project.id, Stage.WAITING))
    if size < _GROWTH * before.pool:
        return 0
    # A vector that came without its file could not be made again.
    return 0 if pool.count(connection, pool.at(project.id), images.c.digest.is_(None), up_to=1) else size


def _is_reading(connection: Connection, project: Project) -> bool:
    job = schema.jobs.c
    reading = select(job.id).where(job.project_id == project.id, job.kind == jobs.IMPORT, job.run_after.is_not(None))
    return connection.execute(reading.where(jobs.OPEN)).first() is not None


def _fitted(backend: Backend, project: Project, encoder: EncoderChoice, parts: list[str], size: int) -> EncoderChoice:
    query = select(images).where(images.c.project_id == project.id, images.c.stage != Stage.FAILED)
    with backend.db.read() as connection:
        found = connection.execute(query.order_by(images.c.rank).limit(preparation.CANDIDATES)).all()
    candidates = sources.loaders(project, [*{image.digest: image for image in found}.values()])
    keys = {part: store.new_key(preparation.FOLDER) for part in parts}
    sample = min(preparation.fit(backend.extraction, encoder, part, candidates, key) for part, key in keys.items())
    prepared = Prepared(keys=encoder.prepared.keys | keys, pool=size, sample=sample)
    return encoder.model_copy(update={"prepared": prepared})
