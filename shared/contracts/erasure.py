"""Erasing what a process still holds of files that have left the store. Every service does it."""

import gc
import logging
import time
from typing import Protocol

from whichnext.shared import cache
from whichnext.shared.contracts.wire import Nothing, Wire
from whichnext.shared.errors import Unavailable
from whichnext.shared.http.replicas import QUICK, ServiceClient
from whichnext.shared.store import Store

log = logging.getLogger(__name__)

_PRUNE_SECONDS = 60


class Erased(Wire):
    keys: list[str]  # of files, or of whole folders


class Erasure(Protocol):
    def forget(self, request: Erased) -> Nothing: ...


class Caches:
    """Those of this process."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def forget(self, request: Erased) -> Nothing:
        if cache.evict(lambda key: key.startswith(tuple(request.keys))):
            gc.collect()  # a cycle may hold a model or a mapped file
        for key in request.keys:
            self._store.forget(key)
        return Nothing()

    def prune(self) -> None:
        """For a process that was not told: another coordinator, or a replica behind a load balancer."""
        cache.evict(lambda key: not self._store.has(key))
        self._store.prune()

    def keep_pruning(self) -> None:
        while True:
            time.sleep(_PRUNE_SECONDS)
            try:
                self.prune()
            except (Unavailable, OSError) as error:
                log.warning("The caches could not be checked against the store: %s", error)


class ErasureClient(ServiceClient):
    def forget(self, request: Erased) -> Nothing:
        """A replica that misses this prunes its caches by itself."""
        self.call_each("forget", request, Nothing, QUICK)
        return Nothing()
