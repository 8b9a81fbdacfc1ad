"""Vectors that the caller sends."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.auditing import auto_labels
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import encoders, projects, records
from whichnext.services.coordinator.catalog.records import Project, Record, Space
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, Stage
from whichnext.services.coordinator.images import admission, pool
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import limits, store
from whichnext.shared.api.base import id_problem
from whichnext.shared.api.pool import Outcome, Outcomes
from whichnext.shared.api.projects import ProjectChange
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderInfo, View
from whichnext.shared.errors import Conflict, Invalid, TooLarge

Vectors = Array | Sequence[Sequence[float | None]]

_LARGEST = 1e15  # squares and their sums still fit in single precision


def checked(space: Space, vectors: Vectors) -> tuple[Array, list[str | None]]:
    """[len(vectors), dimensions] in single precision, and what is wrong with each.

    The first vectors of a project set its length: the one that most of them have.
    """
    lengths = [vectors.shape[1]] * len(vectors) if isinstance(vectors, np.ndarray) else [*map(len, vectors)]
    size = space.info.dimensions if space.info else max(Counter(lengths).most_common(1), default=(0, 0))[0]
    if space.info is None and size > limits.DIMENSIONS:
        raise Invalid(f"A vector has {size} numbers; the limit is {limits.DIMENSIONS}. Reduce them first.")
    fits = np.array(lengths, int) == size
    if len(vectors) * size > limits.UPLOAD_BYTES // 2:
        raise TooLarge(
            f"That many vectors of {size} numbers pass the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB."
        )
    with np.errstate(over="ignore"):
        if fits.all():
            matrix = np.ascontiguousarray(vectors, np.float32).reshape(len(vectors), size)
        else:
            matrix = np.zeros((len(vectors), size), np.float32)
            for index in np.flatnonzero(fits).tolist():
                matrix[index] = np.array(vectors[index], np.float32)
    reach = np.maximum(matrix.max(axis=1, initial=0), -matrix.min(axis=1, initial=0))
    largest = _LARGEST if space.external else float(np.finfo(np.float16).max)
    may_be_zero = space.info is not None and all(view.kind == "objects" for view in space.info.views)
    errors: list[str | None] = [None] * len(vectors)
    for index in np.flatnonzero(~fits | ~(reach <= largest) | ((reach == 0) & (not may_be_zero))).tolist():
        if not fits[index]:
            errors[index] = f"The vector has {lengths[index]} numbers, where this project's have {size}."
        elif reach[index] == 0:
            errors[index] = "The vector is empty or all zero, so it describes nothing. Compute it again."
        else:
            errors[index] = f"The vector holds NaN, null, infinity or a number beyond {largest:g}. Compute it again."
    return matrix, errors


def ready_for(backend: Backend, project: Project, vectors: Vectors, identity: str | None) -> Project:
    """The project, with a space that these vectors may join."""
    if identity is not None and not project.space.external:
        project, info = encoders.described(backend, project)
        if identity != info.identity:
            remedy = "Embed again."
            if backend.extraction.needs(project.space.prepared_encoder).fits:
                remedy = "Each project fits this encoder itself, so send the files, or use the encoder 'external'."
            raise Conflict(f"These vectors are from {identity}, and this project's from {info.identity}. {remedy}")
        return project
    if not project.space.external:
        with backend.db.read() as connection:
            if project.encoder_chosen or pool.count(connection, pool.at(project.id), up_to=1):
                raise Conflict(
                    f"This project embeds with {project.config.encoder}. Create one with the encoder 'external', "
                    "or name the identity that `whichnext embed` printed in `?encoder=`."
                )
        projects.put(backend, project.name, ProjectChange(encoder=EXTERNAL))
        with backend.db.read() as connection:
            project = records.reload(connection, project.id)
    if project.space.info is None:
        matrix, errors = checked(project.space, vectors)
        if None in errors:
            view = View(name=EXTERNAL, size=matrix.shape[1], kind="plain")
            return spaces.identified(backend, project, EncoderInfo(identity=f"{EXTERNAL}.{view.size}", views=[view]))
    return project


def add(
    backend: Backend,
    project: Project,
    ids: Sequence[str],
    vectors: Vectors,
    *,
    identity: str | None = None,
    replace: bool = False,
    receipt: Receipt = NO_RECEIPT,
) -> Outcomes:
    """Commits in pieces, so that labels never wait behind it. Repeating a call that broke off completes it."""
    if len(ids) != len(vectors):
        raise Invalid(f"There are {len(ids)} ids for {len(vectors)} vectors. Send one id for each.")
    if len(ids) > limits.VECTORS_PER_REQUEST:
        raise TooLarge(f"{len(ids)} vectors are over the limit of {limits.VECTORS_PER_REQUEST}. Split the request.")
    project = ready_for(backend, project, vectors, identity)
    matrix, errors = checked(project.space, vectors)
    digests = [store.digest(vector.data)[:32] for vector in matrix]
    outcomes: dict[int, Outcome] = {}
    first: dict[str, int] = {}
    for index, name in enumerate(ids):
        if problem := id_problem(name) or errors[index]:
            outcomes[index] = admission.rejected(name, problem)
        elif first.setdefault(name, index) != index:
            same = digests[first[name]] == digests[index]
            outcomes[index] = Outcome(id=name, status="exists") if same else admission.rejected(name, admission.TWICE)
    with backend.db.read() as connection:
        known, room = pool.by_name(connection, project.id, first), quotas.Room(records.reload(connection, project.id))
    for name, index in list(first.items()):
        if outcome := _settled(known[name], digests[index], replace) if name in known else _kept_out(room, name):
            outcomes[first.pop(name)] = outcome

    wanted = list(first.values())
    if wanted:
        key = spaces.write_shard(backend, project, matrix if len(wanted) == len(matrix) else matrix[wanted])
        with backend.db.write() as connection:
            start = spaces.append(connection, _same_space(connection, project), key, len(wanted))
        for part in chunks(list(enumerate(wanted, start))):
            with backend.db.write() as connection:
                rows = [(ids[index], digests[index], row) for row, index in part]
                outcomes |= zip((index for _, index in part), enter(connection, project, rows, replace), strict=True)
        spaces.compact(backend, project)
    with backend.db.write() as connection:
        return receipt.keep(connection, Outcomes(items=[outcomes[index] for index in range(len(ids))]))


def enter(
    connection: Connection, project: Project, rows: Sequence[tuple[str, str, int]], replace: bool
) -> list[Outcome]:
    """Point images at rows already in the space. Each is a distinct id, the vector's digest and its row."""
    _same_space(connection, project)
    room = quotas.Room(records.reload(connection, project.id))
    known = pool.by_name(connection, project.id, [name for name, _, _ in rows])
    outcomes, removed, labelled = [], 0, False
    new: list[dict[str, Any]] = []
    changed: list[dict[str, Any]] = []
    for name, digest, row in rows:
        image, values = known.get(name), {"vector_digest": digest, "stage": Stage.EMBEDDED.value, "row": row}
        settled = _settled(image, digest, replace) if image else _kept_out(room, name)
        outcomes.append(settled or Outcome(id=name, status="added"))
        if settled:
            continue
        if image is None:
            new.append({"name": name, **values})
        else:
            removed += image.row is not None
            changed.append({"image": image.id, "error": None, **values})
            labelled |= image.answer == Answer.LABELED
    pool.add(connection, project.id, new)
    pool.change(connection, changed)
    room.save(connection)
    if changed:
        auto_labels.replaced(connection, project.id, [values["image"] for values in changed])
    spaces.pool_changed(connection, project.id, added=len(new) + len(changed), removed=removed, labelled=labelled)
    return outcomes


def _settled(image: Record, digest: str, replace: bool) -> Outcome | None:
    """The outcome, if the image is to stay as it is."""
    if image.vector_digest == digest:
        return Outcome(id=image.name, status="exists")
    return None if replace or image.row is None else admission.rejected(image.name, admission.TAKEN)


def _kept_out(room: quotas.Room, name: str) -> Outcome | None:
    refusal = room.take(1)
    return admission.rejected(name, refusal) if refusal else None


def _same_space(connection: Connection, project: Project) -> Space:
    space = records.reload(connection, project.id).space
    if space.id != project.space.id:
        raise Conflict("The project's encoder changed during this request. Send it again.")
    return space
