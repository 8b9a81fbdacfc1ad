"""Importing files that lie on the server or on S3, as a job."""

import time
from collections.abc import Collection
from functools import partial
from pathlib import Path

from sqlalchemy import delete, func, select

from whichnext.services.coordinator.access import allowances
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Stage, images, job_errors
from whichnext.services.coordinator.exchange.folder_labels import FolderLabels
from whichnext.services.coordinator.images import admission, places, pool, prefix_scan
from whichnext.services.coordinator.images.admission import Arrival
from whichnext.services.coordinator.images.places import Place
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.shared import folders, store
from whichnext.shared.api.base import id_problem, printable
from whichnext.shared.api.pool import Import, Job, Outcome
from whichnext.shared.errors import BadImage, Invalid, WhichnextError
from whichnext.shared.folders import Scan
from whichnext.shared.s3 import Denied, S3Object, S3Path, side_by_side

_COMMIT_SECONDS = 0.5
_REMOTE_FILES = 64  # are fetched side by side

File = Place | S3Object


def start(backend: Backend, project: Project, request: Import, receipt: Receipt = NO_RECEIPT) -> Job:
    if request.source is not None:
        source = allowances.confined(backend, project).roots.canonical(request.source)
        if isinstance(prefix := places.place_of(source), S3Path) and next(prefix.walk(), None) is None:
            raise Invalid(f"There is nothing below {source}/. Check the prefix, or name single objects in `items`.")
        request = request.model_copy(update={"source": source})
    with backend.db.write() as connection:
        job_id = jobs.queue(backend, connection, project.id, jobs.IMPORT, request.model_dump(by_alias=True))
        return receipt.keep(connection, jobs.describe(connection, job_id))


def scan(backend: Backend, folder: Path) -> Scan[Path]:
    return folders.scan(folder, backend.roots.resolve, backend.roots.is_private)


def run(backend: Backend, job: Record) -> None:
    """Starts over after a crash, which is cheap: files that are in the pool and unchanged are not read again."""
    request = Import.model_validate(job.spec)
    with backend.db.read() as connection:
        backend = allowances.confined(backend, records.reload(connection, job.project_id))
    found = _found(backend, job, request)
    errors = [(job.id, request.id_prefix + name, error) for name, error in found.errors.items()]
    progress = jobs.Progress(total=len(found.files) + len(errors), read=len(errors), passed_over=found.passed_over)
    progress.added = jobs.Progress(**job.progress).added
    with backend.db.write() as connection:
        project = records.reload(connection, job.project_id)
        connection.execute(delete(job_errors).where(job_errors.c.job_id == job.id))
        jobs.add_errors(connection, errors)
        jobs.report(connection, job.id, progress)
    labels = _labels(backend, project, request, found.files) if request.labels_from_folders else None
    tagged, admitted = project.config.task == "multi", []

    # Shuffled, so that whatever part is ready first is a fair sample to start labelling on.
    files: list[tuple[str, File]] = sorted(
        ((request.id_prefix + n, path) for n, path in found.files.items()), key=lambda f: pool.rank(f[0])
    )
    for part in chunks(files, 500):
        with backend.db.read() as connection:
            known = pool.by_name(connection, project.id, [name for name, _ in part if not id_problem(name)])
        arrivals: list[Arrival | Outcome] = []
        due = time.monotonic() + _COMMIT_SECONDS
        copied_far = request.copy_files and isinstance(backend.store.place, S3Path)
        remote = copied_far or not all(isinstance(file, Path) for _, file in part)
        for some in chunks(part, _REMOTE_FILES if remote else 1):
            if backend.stopping.is_set():
                return
            arrivals += side_by_side(partial(_arrival, backend, project, request, known), some)
            if time.monotonic() > due or some[-1] is part[-1]:
                admitted += _commit(backend, job, request, arrivals, progress, None if tagged else labels)
                arrivals, due = [], time.monotonic() + _COMMIT_SECONDS
    if labels and tagged:
        for names in chunks(admitted):
            with backend.db.write() as connection:
                labels.give(connection, project.id, names)

    with backend.db.write() as connection:
        jobs.change(connection, job.id, run_after=None)
        jobs.settle_imports(connection, records.reload(connection, project.id))


def _found(backend: Backend, job: Record, request: Import) -> Scan[Path] | Scan[S3Object] | Scan[Place]:
    def imported(names: list[str]) -> set[str]:
        ids = [request.id_prefix + name for name in names]
        with backend.db.read() as connection:
            known = {name for some in chunks(ids) for name in pool.by_name(connection, job.project_id, some)}
        return {name.removeprefix(request.id_prefix) for name in known}

    if request.source is None:
        return _listed(backend, request)
    place = backend.roots.locate(request.source)
    return scan(backend, place) if isinstance(place, Path) else prefix_scan.scan(place, backend.roots, imported)


def _labels(backend: Backend, project: Project, request: Import, names: Collection[str]) -> FolderLabels:
    source = request.source or project.folder
    place = places.place_of(source) if source else None
    if not isinstance(place, S3Path):
        return FolderLabels(backend, project, place, names, request.id_prefix)
    with prefix_scan.manifest(place) as folder:
        return FolderLabels(backend, project, folder, names, request.id_prefix)


def _listed(backend: Backend, request: Import) -> Scan[Place]:
    found = Scan[Place]()
    for item in request.items or ():
        try:
            path = backend.roots.locate(item.source)
            if found.files.setdefault(item.id, path) != path:
                found.errors[item.id] = admission.TWICE
        except WhichnextError as error:
            found.errors[item.id] = str(error)
    return found


def _arrival(
    backend: Backend, project: Project, request: Import, known: dict[str, Record], named: tuple[str, File]
) -> Arrival | Outcome:
    name, file = named
    path = file.path if isinstance(file, S3Object) else file
    if problem := id_problem(name) or (printable(str(path)) != str(path) and "Its path is not valid text. Rename it."):
        return admission.rejected(name, problem)
    try:
        state = places.state(file)
        if name in known and _as_imported(known[name], path, state, request):
            return Outcome(id=name, status="exists")
        data = places.read_image(path)
    except (BadImage, Denied) as error:
        return admission.rejected(name, str(error))
    digest = store.digest(data)
    if request.copy_files:
        admission.keep_bytes(backend, project, digest, data)
    place = None if request.copy_files else str(path)
    return Arrival(name, digest, len(data), partial(_read_again, path, digest), place, state[1])


def _read_again(path: Place, digest: str) -> bytes:
    """The store names a file by its digest, so other bytes must not take its place."""
    if store.digest(data := places.read_image(path)) != digest:
        raise Invalid(f"{path} changed while it was being copied. Import it again.")
    return data


def _as_imported(image: Record, path: Place, state: places.State, request: Import) -> bool:
    in_place = image.path is None or (image.path == str(path) and not request.copy_files)
    return in_place and image.stage != Stage.FAILED and (image.size, image.modified) == state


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
