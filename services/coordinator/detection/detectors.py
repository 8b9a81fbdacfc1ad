"""Training a project's particle detectors, as a job that keeps each label that it finishes."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.detection_tables import boxed_images, detector_versions
from whichnext.services.coordinator.db.driver import DatabaseDown
from whichnext.services.coordinator.db.schema import images, job_errors
from whichnext.services.coordinator.detection import boxes
from whichnext.services.coordinator.images import sources
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.base import folded
from whichnext.shared.api.detection import LABELS_PER_DETECTOR, DetectorRequest, DetectorSettings
from whichnext.shared.api.pool import Job
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.detection import SMALLEST, BoxedPicture, DetectorFit, PrepareRequest, ShapesRequest
from whichnext.shared.errors import BadImage, Conflict, Down, Invalid, Unavailable, listing

KIND = "detector"
FOLDER = "detectors"

# Training takes images until it has so many of any of these.
_IMAGES = 1000
_BOXES = 500_000
_WINDOWS = 400_000_000
_STORED_BYTES = 2**31

_REPORT_SECONDS = 0.5
_ATTEMPTS = 8  # over two minutes


@dataclass(frozen=True)
class _Lesson:
    image: Record
    labels: Array  # of each box, folded
    edges: Array
    plain: Array

    def picture(self, folder: str, label: str) -> BoxedPicture:
        mine, size = self.labels == folded(label), (self.image.width, self.image.height)
        return BoxedPicture(key=self.key(folder), size=size, boxes=self.edges[mine], difficult=~self.plain[mine])

    def examples(self, label: str) -> Array:
        return np.asarray(self.edges[self.plain & (self.labels == folded(label))])

    def key(self, folder: str) -> str:
        return f"{folder}/pictures/{self.image.id}"


def start(backend: Backend, project: Project, request: DetectorRequest, receipt: Receipt) -> Job:
    with backend.db.read() as connection:
        labels, _ = _chosen(connection, project, request.labels)
    with backend.db.write() as connection:
        spec = {"settings": request.model_dump(exclude={"labels"}), "labels": labels, "finished": {}}
        return receipt.keep(
            connection, jobs.describe(connection, jobs.queue(backend, connection, project.id, KIND, spec))
        )


def work(backend: Backend) -> None:
    """Until the service stops."""
    jobs.work(backend, KIND, partial(_attempt, backend))


def _attempt(backend: Backend, job: Record) -> None:
    """What training lacks may be back soon, so the job waits for it a while; for a dead worker, without limit."""
    try:
        _run(backend, job)
    except DatabaseDown:
        raise
    except Unavailable as error:
        if (attempts := job.spec.get("attempts", 0) + 1) >= _ATTEMPTS or isinstance(error, Down):
            raise
        spec, later = {**job.spec, "attempts": attempts}, time.time() + 2 ** (attempts - 1)
        with backend.db.write() as connection:
            jobs.change(connection, job.id, spec=spec, run_after=later, detail=str(error))


def _run(backend: Backend, job: Record) -> None:
    """Progress counts each image once for reading it, and once for each label."""
    labels, finished = job.spec["labels"], job.spec["finished"]
    with backend.db.read() as connection:
        project = records.reload(connection, job.project_id)
        lessons = _lessons(connection, _chosen(connection, project, labels)[1])
    folder = _folder(project, job.id)
    shapes = [backend.detection.plan_shapes(ShapesRequest(boxes=_examples(lessons, one))).values for one in labels]
    progress = jobs.Progress(total=len(lessons) * (1 + len(labels)))
    usable = _prepared(backend, project, job, lessons, shapes, folder, progress)
    for index, (label, sought) in enumerate(zip(labels, shapes, strict=True)):
        if backend.stopping.is_set():
            return
        if label not in finished:
            key, count = f"{folder}/{index}", len(_examples(usable, label))
            pictures, settings = (
                [one.picture(folder, label) for one in usable],
                DetectorSettings(**job.spec["settings"]),
            )
            request = DetectorFit(
                key=key, pictures=pictures, shapes=sought, settings=settings, seed=project.config.seed
            )
            try:
                fitted = backend.detection.fit_detector(request).model_dump()
            except Invalid as error:
                raise Invalid(f"{label!r} cannot be learnt. {error}") from None
            sizes = np.sqrt(sought[[0, -1]].prod(axis=1)).round(1).tolist()
            finished[label] = {"label": label, "key": key, "boxes": count, "sizes": sizes, **fitted}
        progress.read += len(lessons)
        with backend.db.write() as connection:
            jobs.change(connection, job.id, spec=job.spec)
            jobs.report(connection, job.id, progress)
    backend.store.delete_folder(f"{folder}/pictures")
    with backend.db.write() as connection:
        last = select(func.max(detector_versions.c.number)).where(detector_versions.c.project_id == project.id)
        version = {"project_id": project.id, "number": (connection.execute(last).scalar() or 0) + 1, "job_id": job.id}
        content = {"settings": job.spec["settings"], "images": len(usable), "labels": [*map(finished.get, labels)]}
        connection.execute(insert(detector_versions), {**version, **content, "created_at": time.time()})
        jobs.change(connection, job.id, state="done", run_after=None, spec={}, detail=None)


def unneeded(connection: Connection, project: Project, keys: set[str]) -> set[str]:
    """Those of the keys that belong neither to a detector version nor to a job that may yet make one."""
    made = select(detector_versions.c.job_id).where(detector_versions.c.project_id == project.id)
    making = select(schema.jobs.c.id).where(schema.jobs.c.project_id == project.id, jobs.OPEN)
    folders = tuple(_folder(project, job_id) + "/" for job_id in connection.execute(made.union(making)).scalars())
    return {key for key in keys if not key.startswith(folders)}


def _folder(project: Project, job_id: str) -> str:
    return f"{project.folder_key(FOLDER)}/{job_id}"


def _chosen(connection: Connection, project: Project, wanted: list[str]) -> tuple[list[str], list[int]]:
    """The labels to learn, in one spelling each; and images, taken from each label in turn so that rare ones count."""
    query = select(images.c.id, boxed_images.c.labels).join_from(boxed_images, images)
    found = connection.execute(query.where(boxed_images.c.project_id == project.id).order_by(images.c.rank)).all()
    spellings = {folded(one): one for one, _ in Counter(x for _, all_ in found for x in all_).most_common()[::-1]}
    if not spellings:
        raise Conflict(f"There are no boxes of {SMALLEST} x {SMALLEST} pixels or more yet. POST some to boxes.")
    known = listing(sorted(spellings.values()))
    if unknown := [repr(label) for label in wanted if folded(label) not in spellings]:
        raise Invalid(f"There are no boxes to learn {listing(unknown)} from. There are some for: {known}.")
    labels = {*map(folded, wanted)} or {*spellings}
    if len(labels) > LABELS_PER_DETECTOR:
        raise Invalid(f"A detector has at most {LABELS_PER_DETECTOR} labels. Choose `labels` from: {known}.")
    seen: Counter[str] = Counter()
    turns = {}
    for image_id, present in found:
        seen.update(kinds := labels.intersection(map(folded, present)) or {""})
        turns[image_id] = min(seen[kind] for kind in kinds), "" in kinds
    return [spellings[label] for label in sorted(labels)], sorted(turns, key=turns.__getitem__)[:_IMAGES]


def _lessons(connection: Connection, ids: list[int]) -> list[_Lesson]:
    lessons, room, fold = [], _BOXES, cache(folded)
    for part in chunks(ids, 25):
        found = {image.id: image for image in connection.execute(boxes.WITH_BOXES.where(images.c.id.in_(part)))}
        for image in map(found.__getitem__, part):
            taught = [boxes.teaching(row, (image.width, image.height)) for row in image.boxes]
            edges, plain = (
                np.array([e for e, _ in taught], float).reshape(-1, 4),
                np.array([p for _, p in taught], bool),
            )
            lessons.append(_Lesson(image, np.array([fold(row[0]) for row in image.boxes], object), edges, plain))
            room -= len(taught)
        if room < 0:
            break
    return lessons


def _examples(lessons: list[_Lesson], label: str) -> Array:
    if not len(found := np.vstack([np.empty((0, 4)), *(one.examples(label) for one in lessons)])):
        raise Invalid(f"No image with a box of {label!r} can be used. The job's `errors` say why.")
    return found


def _prepared(
    backend: Backend,
    project: Project,
    job: Record,
    lessons: list[_Lesson],
    shapes: list[Array],
    folder: str,
    progress: jobs.Progress,
) -> list[_Lesson]:
    """Those whose pixels are now in the store, where no later change to the pool reaches them."""
    with backend.db.write() as connection:
        connection.execute(delete(job_errors).where(job_errors.c.job_id == job.id))
    usable, errors, windows, stored, due = [], [], 0, 0, 0.0
    for lesson in lessons:
        if backend.stopping.is_set():
            break
        try:
            if lesson.image.stale:
                raise BadImage("The file was replaced after its boxes were sent. Send them again.")
            if windows < _WINDOWS and stored < _STORED_BYTES:
                file = sources.for_encoder(project, lesson.image)
                cost = backend.detection.prepare_picture(
                    PrepareRequest(key=lesson.key(folder), file=file, shapes=shapes)
                )
                windows, stored = windows + cost.windows, stored + cost.stored_bytes
                usable.append(lesson)
        except Invalid as error:
            errors.append((job.id, lesson.image.name, str(error)))
        progress.read += 1
        if time.monotonic() > due or lesson is lessons[-1]:
            with backend.db.write() as connection:
                jobs.add_errors(connection, errors)
                jobs.report(connection, job.id, progress)
            errors, due = [], time.monotonic() + _REPORT_SECONDS
    return usable
