"""What a Dask worker runs. The scheduler imports this module too, so it imports none of the services."""

import logging
from collections.abc import Callable

from whichnext.shared.errors import WhichnextError

log = logging.getLogger(__name__)

HANDLERS: dict[str, Callable[[bytes], bytes]] = {}  # filled when a worker starts


def run(kind: str, task: bytes) -> tuple[int, bytes]:
    if kind not in HANDLERS:
        return 503, b"A Dask worker was not started by `whichnext cluster worker` of this release. Start it so."
    try:
        return 200, HANDLERS[kind](task)
    except (WhichnextError, OSError) as error:
        log.error("A shard failed: %s", error)
        return 503, f"On a Dask worker: {error}".encode(errors="replace")
