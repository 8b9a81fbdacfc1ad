"""The folder that a project is served from: telling it from an unrelated one, and watching it."""

import logging
import time
from pathlib import Path

from sqlalchemy import select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import imports, pool
from whichnext.shared import folders, limits, store
from whichnext.shared.api.base import id_problem
from whichnext.shared.api.pool import Import, ImportItem, Job
from whichnext.shared.errors import BadImage, Conflict, NotFound, WhichnextError

log = logging.getLogger(__name__)

_SAMPLE = 20
_WATCH_SECONDS = 1.0

FileStates = dict[str, tuple[Path, int, int]]


def check_related(backend: Backend, project: Project, folder: Path) -> None:
    """It is the folder served before, or it holds the project's files under their ids, as after a move."""
    if project.folder == str(folder):
        return
    with backend.db.read() as connection:
        shuffled = select(images).where(pool.at(project.id)).order_by(*images.c["stage", "answer", "rank"])
        sample = connection.execute(shuffled.limit(_SAMPLE)).all()
    if 2 * sum(_holds(folder, image) for image in sample) < len(sample):
        raise Conflict(
            f"Project {project.name!r} holds the images of {project.folder or 'other sources'}, not those of {folder}. "
            "Give the new folder its own --project NAME or --data DIR."
        )


def adopt(backend: Backend, project: Project, folder: Path, *, labelled: bool) -> Job:
    with backend.db.write() as connection:
        records.change(connection, project.id, folder=str(folder))
    return imports.start(backend, project, Import(source=str(folder), labels_from_folders=labelled))


def watch(backend: Backend, project: Project, folder: Path, imported: FileStates, *, labelled: bool) -> None:
    """Import each new or changed file once two looks in a row find it the same. `imported` is from `states`."""
    previous, pause = imported, _WATCH_SECONDS
    while not backend.stopping.wait(pause):
        started = time.monotonic()
        try:
            now = states(backend, folder)
            whole = [name for name, state in now.items() if previous.get(name) == state != imported.get(name)]
            for names in chunks(whole, limits.ITEMS_PER_REQUEST):
                items = [ImportItem(id=name, source=str(now[name][0])) for name in names]
                imports.start(backend, project, Import(items=items, labels_from_folders=labelled))
            imported = {name: state for name, state in imported.items() if name in now}
            imported |= {name: now[name] for name in whole}
            previous = now
            with backend.db.read() as connection:
                records.reload(connection, project.id)
        except NotFound:
            return
        except Exception as error:
            log.warning("Cannot watch %s: %s", folder, error, exc_info=not isinstance(error, WhichnextError))
        pause = max(_WATCH_SECONDS, 10 * (time.monotonic() - started))


def states(backend: Backend, folder: Path) -> FileStates:
    found = {}
    for name, path in imports.scan(backend, folder).files.items():
        if not id_problem(name) and path.is_file():
            state = path.stat()
            found[name] = (path, state.st_size, state.st_mtime_ns)
    return found


def _holds(folder: Path, image: Record) -> bool:
    path: Path = (folder / image.name).resolve()
    try:
        return path.is_relative_to(folder) and store.digest(folders.read_image_file(path)) == str(image.digest)
    except BadImage:
        return False
