"""Detector versions, and answering /detect with one."""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.detection_tables import detector_versions
from whichnext.services.coordinator.images import pool, sources
from whichnext.services.coordinator.images.admission import Upload
from whichnext.services.coordinator.models import predictions
from whichnext.shared import limits
from whichnext.shared.api.base import folded, moment, printable
from whichnext.shared.api.detection import (
    BOXES_PER_REQUEST,
    DRAWINGS_PER_REQUEST,
    DetectInput,
    Detections,
    DetectorInfo,
    DetectorList,
    DetectQuery,
    Found,
    ImageDetections,
)
from whichnext.shared.api.models import PredictInput
from whichnext.shared.contracts.detection import Detected, DetectRequest
from whichnext.shared.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable, WhichnextError, listing

_File = tuple[str, Callable[[], bytes | str]]


def every(connection: Connection, project: Project) -> DetectorList:
    """Oldest first."""
    items = [
        DetectorInfo(**{**row._asdict(), "created_at": moment(row.created_at)}, version=row.number, job=row.job_id)
        for row in connection.execute(_versions(project).order_by(detector_versions.c.number))
    ]
    return DetectorList(items=items)


def detect(backend: Backend, project: Project, given: DetectInput | Sequence[Upload], query: DetectQuery) -> Detections:
    with backend.db.read() as connection:
        version = _version(connection, project, query.version)
    known = {folded(one["label"]): place for place, one in enumerate(version.labels)}
    if unknown := [repr(label) for label in query.label if folded(label) not in known]:
        names = listing([one["label"] for one in version.labels])
        raise Invalid(f"Detector {version.number} does not know {listing(unknown)}. Its labels are: {names}.")
    places = sorted({known[folded(label)] for label in query.label} or known.values())
    detectors = {version.labels[place]["label"]: version.labels[place]["key"] for place in places}
    settings = query.model_dump(include={"threshold", "magnification", "draw"})
    items, room = [], BOXES_PER_REQUEST
    for name, read in _files(backend, project, given, DRAWINGS_PER_REQUEST if query.draw else limits.FILES_PER_REQUEST):
        try:
            if room < 0:
                raise TooLarge(f"The answer has passed the limit of {BOXES_PER_REQUEST:,} boxes. Send this one again.")
            found = backend.detection.detect(
                DetectRequest(file=read(), detectors=detectors, colours=places, **settings)
            )
            room -= len(found.boxes)
            items.append(_described(printable(name), found, [*detectors]))
        except Unavailable:
            raise
        except WhichnextError as error:
            items.append(ImageDetections(id=printable(name), error=printable(str(error))))
    return Detections(detector_version=version.number, detections=items)


def _versions(project: Project) -> Select[*tuple[Any, ...]]:
    return select(detector_versions).where(detector_versions.c.project_id == project.id)


def _version(connection: Connection, project: Project, number: int | None) -> Record:
    query = _versions(project).order_by(detector_versions.c.number.desc()).limit(1)
    if found := connection.execute(query.where(detector_versions.c.number == number) if number else query).first():
        return found
    if number:
        raise NotFound(f"There is no detector version {number}. GET detectors lists them.")
    raise Conflict("There is no detector yet. POST boxes and then detectors, or use `whichnext detect --train`.")


def _files(backend: Backend, project: Project, given: DetectInput | Sequence[Upload], most: int) -> list[_File]:
    if (count := len(given.ids or given.sources or ()) if isinstance(given, DetectInput) else len(given)) > most:
        raise TooLarge(f"{count} images are over the limit of {most} for such a request. Split it.")
    if not isinstance(given, DetectInput) or given.ids is None:
        files = PredictInput(sources=given.sources) if isinstance(given, DetectInput) else given
        return [(file.name, file.read) for file in predictions.as_files(backend, files) or ()]
    with backend.db.read() as connection:
        found = pool.by_name(connection, project.id, set(given.ids))

    def read(name: str) -> bytes | str:
        if name not in found:
            raise NotFound(pool.no_such_image(name))
        return sources.for_encoder(project, found[name])

    return [(name, partial(read, name)) for name in given.ids]


def _described(name: str, found: Detected, labels: list[str]) -> ImageDetections:
    rows = zip(found.labels.tolist(), found.scores.round(4).tolist(), found.boxes.round(1).tolist(), strict=True)
    return ImageDetections(
        id=name,
        width=found.size[0],
        height=found.size[1],
        count=len(found.boxes),
        counts=dict(zip(labels, np.bincount(found.labels, minlength=len(labels)).tolist(), strict=True)),
        boxes=[
            Found(label=labels[label], score=score, left=left, top=top, right=right, bottom=bottom)
            for label, score, (left, top, right, bottom) in rows
        ],
        drawing=base64.b64encode(found.drawing).decode() if found.drawing else None,
    )
