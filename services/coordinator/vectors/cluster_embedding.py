"""A step of the embedding job on a cluster: shards go out, and those that come back are given their rows."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.images import sources
from whichnext.services.coordinator.vectors import shard_tasks, spaces, stored_vectors
from whichnext.services.coordinator.vectors.flights import Flights
from whichnext.services.coordinator.vectors.shard_tasks import EmbedShard, File, ShardEmbedded
from whichnext.shared import limits
from whichnext.shared.cluster import Cluster, Crashed
from whichnext.shared.errors import BadImage, Unavailable, WhichnextError
from whichnext.shared.store import new_key

_SHARD_SECONDS = 1.5
_SHARD_IMAGES = (4, 2048)
_SHARD_BYTES = 256 * limits.MIB
_CRASHES = 2  # of workers that had begun on one image and nothing else, before it fails
_CRASHES_WORKERS = "Workers crash on this image. Save it again in a common format or at a smaller size."


@dataclass(frozen=True)
class Outcome:
    key: str | None  # of the shard that holds the vectors of `good`
    good: Sequence[Record] = ()
    failed: Sequence[tuple[Record, str]] = ()


@dataclass(frozen=True)
class _Shard:
    images: Sequence[Record]
    key: str
    crashes: int | None = None  # counted for a lone image, once its shard was lost
    suspect: Record | None = None  # fails if a worker survives this shard, which is empty

    @property
    def marker(self) -> str | None:
        return None if self.crashes is None else f"{self.key}.begun"


class ClusterStep:
    """`waiting` gives the first so many images without a vector. `record` says whether to go on."""

    def __init__(
        self,
        backend: Backend,
        cluster: Cluster,
        project: Project,
        waiting: Callable[[int], list[Record]],
        record: Callable[[list[Outcome]], bool],
    ) -> None:
        assert project.space.info
        self._backend, self._project, self._info = backend, project, project.space.info
        self._waiting, self._record = waiting, record
        self._flights: Flights[_Shard] = Flights(cluster, shard_tasks.EMBED, backend.stopping, self._stalled)
        self._ready: deque[Record] = deque()
        self._again: deque[_Shard] = deque()
        self._size = _SHARD_IMAGES[0]

    def run(self, seconds: float, size: int) -> int:
        """Takes new images for so long, in shards of `size` at first. Gives the size to go on with."""
        deadline, self._size = time.monotonic() + seconds, size
        problem: WhichnextError | None = None
        self._send(more=True)
        while self._flights:
            outcomes = []
            for shard, result in self._flights.landed():
                try:
                    outcomes += self._outcomes(shard, result)
                except WhichnextError as error:  # What the other workers have in hand is still recorded.
                    problem = error
            if outcomes and not self._record(outcomes):
                deadline = 0
            if problem is None:
                self._send(more=time.monotonic() < deadline)
        if problem:
            raise problem
        return self._size

    def _stalled(self, cause: WhichnextError) -> None:
        """The step goes on, or what it has learnt of an image that crashed them all would be lost."""
        with self._backend.db.write() as connection:
            records.change(connection, records.reload(connection, self._project.id).id, problem=str(cause))

    def _send(self, *, more: bool) -> None:
        while len(self._flights) < self._flights.capacity:
            if not self._again and more and not self._ready:
                self._refill()
            if not (self._again or (more and self._ready)):
                return
            shard = self._again.popleft() if self._again else self._next_shard()
            files = [
                File(digest=image.digest, key=self._project.image_key(image.digest), path=image.path)
                for image in shard.images
            ]
            encoder = self._project.space.prepared_encoder
            task = EmbedShard(encoder=encoder, info=self._info, files=files, key=shard.key, marker=shard.marker)
            self._flights.submit(task, shard)

    def _refill(self) -> None:
        """Images that need no worker are settled here: those without a file, and bytes that were embedded before."""
        out = {image.id for shard in self._flights.notes() for image in (*shard.images, shard.suspect) if image}
        found = self._waiting(len(out) + self._size * self._flights.capacity)
        found = [image for image in found if image.id not in out]
        for part in (found[at : at + _SHARD_IMAGES[1]] for at in range(0, len(found), _SHARD_IMAGES[1])):
            known = stored_vectors.by_digest(
                self._backend, self._project.space, self._info, {image.digest or "" for image in part}
            )
            self._ready += [image for image in part if image.digest and image.digest not in known]
            failed = [(image, self._unreadable(image)) for image in part if not image.digest]
            good = [image for image in part if image.digest in known]
            vectors = [known[image.digest] for image in good]
            key = spaces.write_shard(self._backend, self._project, np.stack(vectors)) if good else None
            if good or failed:
                self._record([Outcome(key, good, failed)])

    def _next_shard(self) -> _Shard:
        images: list[Record] = []
        size = 0
        while self._ready and len(images) < self._size and size < _SHARD_BYTES:
            images.append(self._ready.popleft())
            size += images[-1].size or 0
        return _Shard(images, self._new_key())

    def _outcomes(self, shard: _Shard, result: bytes | WhichnextError) -> list[Outcome]:
        if isinstance(result, Crashed) and shard.images:
            self._again += self._retries(shard)
            return []
        if isinstance(result, WhichnextError):
            raise result
        if shard.suspect:
            return [Outcome(None, failed=[(shard.suspect, _CRASHES_WORKERS)])]
        reply = ShardEmbedded.unpack(result)
        errors = reply.errors.copy()
        for index in reply.unread:
            errors[index] = self._unreadable(shard.images[index])
        good = [image for image, error in zip(shard.images, errors, strict=True) if error is None]
        if good and not self._backend.store.has(shard.key):
            raise Unavailable("A Dask worker writes to another store. Give it the same WHICHNEXT_STORE_URL or --data.")
        if shard.crashes is None:
            fitting = len(shard.images) * _SHARD_SECONDS / max(reply.seconds, 0.01)
            self._size = int(np.clip(min(fitting, 4 * self._size), *_SHARD_IMAGES))
        failed = [(image, error) for image, error in zip(shard.images, errors, strict=True) if error is not None]
        return [Outcome(shard.key if good else None, good, failed)]

    def _retries(self, shard: _Shard) -> list[_Shard]:
        """A dead worker loses its queue too, so a crash counts only between an image's marker and vector."""
        if shard.marker is None or shard.crashes is None:
            return [_Shard([image], self._new_key(), 0) for image in shard.images]
        store = self._backend.store
        crashes = shard.crashes + (store.has(shard.marker) and not store.has(shard.key))
        if crashes < _CRASHES:
            return [_Shard(shard.images, self._new_key(), crashes)]
        return [_Shard([], self._new_key(), suspect=shard.images[0])]

    def _unreadable(self, image: Record) -> str:
        """An image fails only for what is wrong with it, not with a worker."""
        try:
            sources.for_encoder(self._project, image)
        except BadImage as error:
            return str(error)
        raise Unavailable(f"A Dask worker cannot read {image.path}. Give each the imported files, at the same path.")

    def _new_key(self) -> str:
        return new_key(self._project.folder_key("vectors"))
