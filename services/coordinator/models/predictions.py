"""Answering /predict, for files, images of the pool, paths and vectors alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record, Space
from whichnext.services.coordinator.images import places, pool
from whichnext.services.coordinator.images.admission import Upload
from whichnext.services.coordinator.inspection import drift
from whichnext.services.coordinator.models import company, influences, verdicts, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.vectors import embedding, spaces, supplied_vectors
from whichnext.services.coordinator.vectors.embedding import EncoderChanged, Loader
from whichnext.shared import limits, store
from whichnext.shared.api.base import printable
from whichnext.shared.api.models import PredictInput, Prediction, Predictions
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import NOVEL, PredictRequest
from whichnext.shared.errors import Conflict, TooLarge, WhichnextError
from whichnext.shared.s3 import SCHEME, read_ahead
from whichnext.shared.vector_table import VectorTable

Input = PredictInput | Sequence[Upload]

_FEW = 8  # more files are company enough


@dataclass(frozen=True)
class Encoded:
    ids: list[str]
    vectors: list[Array | str]  # or why there is none
    queued: float = 0  # seconds, at the encoder


class Scored(NamedTuple):
    scores: Array
    novelty: float
    distance: float | None  # from the pool


def serving(backend: Backend, trainer: Trainer, project: Project, number: int | None) -> Record | None:
    if number := number or project.pinned:
        with backend.db.read() as connection:
            return versions.numbered(connection, project, number)
    version = trainer.version(project)
    if version is None or not version.can_predict:  # labelled images may still be on their way through the encoder
        return trainer.version(project, complete=True)
    return version


def predict(
    backend: Backend,
    trainer: Trainer,
    project: Project,
    given: Input,
    number: int | None = None,
    top_k: int | None = None,
    *,
    traffic: bool = True,
) -> Predictions:
    """Only `traffic` counts in the metrics."""
    version = serving(backend, trainer, project, number)
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    check_size(given, version, top_k)
    space = project.space
    if space.id != version.space_id or space.info is None:
        with backend.db.read() as connection:
            space = spaces.load(connection, version.space_id)
    encoded = encode(backend, project, space, given)
    scored = score(backend, version, encoded)
    items, scores = describe(version, encoded, scored, top_k), [one and one.scores for one in scored]
    if traffic:
        drift.observe(project, version, items, [one and one.distance for one in scored])
    influences.name(space, version, items, encoded.vectors, scores, partial(_scores_of, backend, version))
    return Predictions(model_version=version.number, predictions=items)


def check_size(given: Input, version: Record | None, top_k: int | None) -> None:
    count = len(given.vectors or given.sources or given.ids or ()) if isinstance(given, PredictInput) else len(given)
    most = (
        limits.FILES_PER_REQUEST
        if isinstance(given, PredictInput) and given.sources
        else limits.PREDICTIONS_PER_REQUEST
    )
    if count > most:
        raise TooLarge(f"{count} items are over the limit of {most} for one request. Split it.")
    if version and count * min(top_k or limits.CLASSES, len(version.classes)) > limits.SCORES_PER_REQUEST:
        raise TooLarge(f"That makes more scores than the limit of {limits.SCORES_PER_REQUEST}. Set `top_k`.")


def as_files(backend: Backend, given: Input) -> Sequence[Upload] | None:
    def read(source: str) -> bytes:
        return places.read_image(backend.roots.locate(source))

    if not isinstance(given, PredictInput):
        return given
    if given.sources is None:
        return None
    reads = [partial(read, source) for source in given.sources]
    remote = any(source.startswith(SCHEME) for source in given.sources)
    return [*map(Upload, given.sources, read_ahead(reads) if remote else reads)]


def encode(backend: Backend, project: Project, space: Space, given: Input) -> Encoded:
    files = as_files(backend, given)
    if files is not None:
        if space.external:
            raise Conflict("This project's encoder is 'external', so it cannot read files. Send `vectors` or `ids`.")
        return Encoded([file.name for file in files], *_embedded(backend, project, space, [*map(_hashed, files)]))
    assert isinstance(given, PredictInput)
    if given.vectors is None:
        return Encoded(given.ids or [], _of_pool(backend, project, space, given.ids or []))
    matrix, errors = supplied_vectors.checked(space, given.vectors)
    ids = given.ids or [str(index) for index in range(len(matrix))]
    return Encoded(ids, [error or vector for error, vector in zip(errors, matrix, strict=True)])


def score(backend: Backend, version: Record, encoded: Encoded) -> list[Scored | None]:
    good = [vector for vector in encoded.vectors if not isinstance(vector, str)]
    if not good:
        return [None] * len(encoded.vectors)
    queued = encoded.queued if len(good) <= _FEW else 0
    scores = iter(company.together(version.key, queued, good, partial(_inspected, backend, version)))
    return [None if isinstance(vector, str) else next(scores) for vector in encoded.vectors]


def describe(
    version: Record | None, encoded: Encoded, scored: list[Scored | None], top_k: int | None
) -> list[Prediction]:
    names, good = [*map(printable, encoded.ids)], {at: one for at, one in enumerate(scored) if one is not None}
    items: dict[int, Prediction] = {}
    if version is not None and good:
        scores = np.array([one.scores for one in good.values()])
        items = dict(zip(good, verdicts.predictions(version, [names[at] for at in good], scores, top_k), strict=True))
        for at, one in good.items():
            items[at].novel, items[at].novelty = one.novelty >= NOVEL, one.novelty
    return [
        items.get(at) or Prediction(id=name, error=printable(vector) if isinstance(vector, str) else None)
        for at, (name, vector) in enumerate(zip(names, encoded.vectors, strict=True))
    ]


def _inspected(backend: Backend, version: Record, calls: Sequence[list[Array]]) -> list[list[Scored]]:
    """Each caller's vectors by themselves, so that its scores do not depend on its company."""
    table, scored = _table_of(backend, version), []
    for vectors in calls:
        matrix = np.stack(vectors, dtype=np.float32)
        found = backend.training.predict(PredictRequest(model=version.key, table=table, vectors=matrix, inspect=True))
        assert found.novelty is not None
        distances = repeat(None) if found.distances is None else found.distances.tolist()
        scored.append([*map(Scored, found.values, found.novelty.tolist(), distances)])
    return scored


def _scores_of(backend: Backend, version: Record, vectors: Array) -> Array:
    request = PredictRequest(model=version.key, table=_table_of(backend, version), vectors=vectors)
    return backend.training.predict(request).values


def _table_of(backend: Backend, version: Record) -> VectorTable:
    with backend.db.read() as connection:
        return spaces.table(connection, spaces.load(connection, version.space_id))


def _hashed(file: Upload) -> tuple[str, Loader] | str:
    try:
        return store.digest(file.read()), file.read
    except WhichnextError as error:
        return str(error)


def _embedded(
    backend: Backend, project: Project, space: Space, files: Sequence[tuple[str, Loader] | str]
) -> tuple[list[Array | str], float]:
    """As `vectors_of` gives them. An error among the files passes through."""
    assert space.info is not None
    readable = [file for file in files if not isinstance(file, str)]
    try:
        found, queued = embedding.vectors_of(backend, space, space.info, readable, urgent=True)
    except EncoderChanged as change:
        if space.id == project.space.id:
            spaces.identified(backend, project, change.now)
        raise
    vectors = iter(found)
    return [file if isinstance(file, str) else next(vectors) for file in files], queued


def _of_pool(backend: Backend, project: Project, space: Space, ids: list[str]) -> list[Array | str]:
    """An image that is not embedded in this space yet, or no longer, is embedded from its file."""
    with backend.db.read() as connection:
        found = pool.by_name(connection, project.id, set(ids))
        current = records.reload(connection, project.id).space
        table = spaces.table(connection, current)
    stored = {name: image.row for name, image in found.items() if image.row is not None and current.id == space.id}
    results: dict[str, Array | str] = {}
    results.update(zip(stored, backend.vectors.read(table, np.array([*stored.values()], np.int64)), strict=True))
    rest = [image for name, image in found.items() if name not in stored]
    if space.external:
        results |= {image.name: "This image has no vector yet. POST it to vectors." for image in rest}
    elif rest:
        vectors, _ = _embedded(backend, project, space, embedding.loaders(project, rest))
        results.update(zip((image.name for image in rest), vectors, strict=True))
    return [results[name] if name in results else pool.no_such_image(name) for name in ids]
