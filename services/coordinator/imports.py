"""Importing files that lie on the server, as a job."""

import os
import time
from functools import partial
from pathlib import Path

from sqlalchemy import delete, func, select

from whichnext.services.coordinator import admission, jobs, pool, records
from whichnext.services.coordinator.admission import Arrival
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Stage, images, job_errors
from whichnext.services.coordinator.exchange.folder_labels import FolderLabels
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.records import Project, Record
from whichnext.shared import folders, store
from whichnext.shared.api.base import id_problem, printable
from whichnext.shared.api.pool import Import, Job, Outcome
from whichnext.shared.errors import BadImage, Invalid, WhichnextError
from whichnext.shared.folders import Scan

_COMMIT_SECONDS = 0.5


def start(backend: Backend, project: Project, request: Import, receipt: Receipt = NO_RECEIPT) -> Job:
    if request.source is not None:
        folder = backend.roots.resolve(request.source)
        if not folder.is_dir():
            raise Invalid(f"{request.source} is not a folder. Check the path, or name single files in `items`.")
        request = request.model_copy(update={"source": str(folder)})
    with backend.db.write() as connection:
        job_id = jobs.queue(backend, connection, project.id, jobs.IMPORT, request.model_dump(by_alias=True))
        return receipt.keep(connection, jobs.describe(connection, job_id))


def scan(backend: Backend, folder: Path) -> Scan:
    return folders.scan(folder, backend.roots.resolve, backend.roots.is_private)


def run(backend: Backend, job: Record) -> None:
    """Starts over after a crash, which is cheap: files that are in the pool and unchanged are not read again."""
    request = Import.model_validate(job.spec)
    found = scan(backend, Path(request.source)) if request.source else _listed(backend, request)
    errors = [(job.id, request.id_prefix + name, error) for name, error in found.errors.items()]
    progress = jobs.Progress(total=len(found.files) + len(errors), read=len(errors), passed_over=found.passed_over)
    progress.added = jobs.Progress(**job.progress).added
    with backend.db.write() as connection:
        project = records.reload(connection, job.project_id)
        connection.execute(delete(job_errors).where(job_errors.c.job_id == job.id))
        jobs.add_errors(connection, errors)
        jobs.report(connection, job.id, progress)
    labels = None
    if request.labels_from_folders:
        folder = request.source or project.folder
        labels = FolderLabels(backend, project, Path(folder) if folder else None, found.files, request.id_prefix)
    tagged, admitted = project.config.task == "multi", []

    # Shuffled, so that whatever part is ready first is a fair sample to start labelling on.
    files = sorted(((request.id_prefix + n, path) for n, path in found.files.items()), key=lambda f: pool.rank(f[0]))
    for part in chunks(files, 500):
        with backend.db.read() as connection:
            known = pool.by_name(connection, project.id, [name for name, _ in part if not id_problem(name)])
        arrivals: list[Arrival | Outcome] = []
        due = time.monotonic() + _COMMIT_SECONDS
        for name, path in part:
            if backend.stopping.is_set():
                return
            arrivals.append(_arrival(backend, project, request, name, path, known.get(name)))
            if time.monotonic() > due or name == part[-1][0]:
                admitted += _commit(backend, job, request, arrivals, progress, None if tagged else labels)
                arrivals, due = [], time.monotonic() + _COMMIT_SECONDS
    if labels and tagged:
        for names in chunks(admitted):
            with backend.db.write() as connection:
                labels.give(connection, project.id, names)

    with backend.db.write() as connection:
        jobs.change(connection, job.id, run_after=None)
        jobs.settle_imports(connection, records.reload(connection, project.id))


def _listed(backend: Backend, request: Import) -> Scan:
    found = Scan()
    for item in request.items or ():
        try:
            path = backend.roots.resolve(item.source)
            if found.files.setdefault(item.id, path) != path:
                found.errors[item.id] = admission.TWICE
        except WhichnextError as error:
            found.errors[item.id] = str(error)
    return found


def _arrival(
    backend: Backend, project: Project, request: Import, name: str, path: Path, known: Record | None
) -> Arrival | Outcome:
    if problem := id_problem(name) or (printable(str(path)) != str(path) and "Its path is not valid text. Rename it."):
        return admission.rejected(name, problem)
    try:
        state = path.stat()
        if known and _as_imported(known, path, state, request):
            return Outcome(id=name, status="exists")
        data = folders.read_image_file(path)
    except OSError as error:
        return admission.rejected(name, f"The file cannot be read ({error.strerror}). Check its path.")
    except BadImage as error:
        return admission.rejected(name, str(error))
    digest = store.digest(data)
    if request.copy_files:
        admission.keep_bytes(backend, project, digest, data)
    place = None if request.copy_files else str(path)
    return Arrival(name, digest, len(data), partial(folders.read_image_file, path), place, state.st_mtime_ns)


def _as_imported(image: Record, path: Path, state: os.stat_result, request: Import) -> bool:
    in_place = image.path is None or (image.path == str(path) and not request.copy_files)
    return (
        in_place and image.stage != Stage.FAILED and (image.size, image.modified) == (state.st_size, state.st_mtime_ns)
    )


def _commit(
    backend: Backend,
    job: Record,
    request: Import,
    arrivals: list[Arrival | Outcome],
    progress: jobs.Progress,
    labels: FolderLabels | None,
) -> list[str]:
    """The ids that are in the pool now."""
    with backend.db.write() as connection:
        outcomes = admission.admit(
            backend, connection, job.project_id, arrivals, replace=request.replace, job_id=job.id
        )
        jobs.add_errors(connection, [(job.id, item.id, item.error) for item in outcomes if item.error])
        progress.read += len(outcomes)
        progress.added += sum(item.status == "added" for item in outcomes)
        progress.last_image = connection.execute(select(func.max(images.c.id))).scalar() or 0
        jobs.report(connection, job.id, progress)
        admitted = [item.id for item in outcomes if item.status != "rejected"]
        if labels:
            labels.give(connection, job.project_id, admitted)
    return admitted
