"""Adding the arrivals of a stream that are worth labelling to the pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import admission, pool
from whichnext.services.coordinator.images.admission import Arrival, Upload
from whichnext.services.coordinator.vectors import embedding, spaces, supplied_vectors
from whichnext.shared import limits, store
from whichnext.shared.api.base import printable
from whichnext.shared.arrays import Array


@dataclass(frozen=True)
class Newcomer:
    name: str  # in the pool
    digest: str
    size: int
    vector: Array
    file: Upload | None

    @classmethod
    def of(cls, name: str, vector: Array, file: Upload | None) -> "Newcomer":
        """A camera may call every frame the same, so the id in the pool ends with a hash of the content."""
        data = file.read() if file else b""
        digest = store.digest(data if file else np.ascontiguousarray(vector, np.float32).data)
        return cls(f"{printable(name)[: limits.ID_LENGTH - 13]}#{digest[:12]}", digest, len(data), vector, file)


class Keeper:
    """Lives in one write, from which `project` comes."""

    def __init__(self, connection: Connection, project: Project, newcomers: Sequence[Newcomer]) -> None:
        self._connection, self._project, self._room = connection, project, quotas.Room(project)
        self._names = set(pool.by_name(connection, project.id, {one.name for one in newcomers}))
        digests = [one.digest for one in newcomers if one.file]
        owners = connection.execute(select(*images.c["digest", "project_id"]).where(images.c.digest.in_(digests)))
        self._digests = {digest for digest, owner in owners if owner == project.id}
        self._taken: list[Newcomer] = []

    def take(self, one: Newcomer) -> str | None:
        """Or say why not."""
        if one.name in self._names or one.digest in self._digests:
            return "It is in the pool already."
        if refusal := self._room.take(1, one.size):
            return refusal
        self._names.add(one.name)
        self._digests.update([one.digest] if one.file else [])
        self._taken.append(one)
        return None

    def save(self, backend: Backend) -> None:
        connection, project, taken = self._connection, self._project, self._taken
        if not taken:
            return
        key = spaces.write_shard(backend, project, np.stack([one.vector for one in taken]))
        if files := [Arrival(one.name, one.digest, one.size, one.file.read) for one in taken if one.file]:
            admission.admit(backend, connection, project.id, files, replace=False)
            found = pool.by_name(connection, project.id, [one.name for one in taken])
            embedding.attach(connection, project, key, [found[one.name] for one in taken])
        else:
            start = spaces.append(connection, project.space, key, len(taken))
            rows = [(one.name, one.digest[:32], row) for row, one in enumerate(taken, start)]
            supplied_vectors.enter(connection, project, rows, replace=False)
