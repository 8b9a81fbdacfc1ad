"""Running the services of a data folder inside the caller's process."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from anyio.from_thread import start_blocking_portal

from whichnext import wiring
from whichnext.client.in_process import InProcess
from whichnext.shared.settings import Settings


@dataclass
class _Running:
    transport: httpx.BaseTransport
    resources: ExitStack
    users: int = 0


# Clients of one folder share its services, so that a notebook's cell can be run again.
_running: dict[Settings, _Running] = {}
_lock = threading.Lock()


@contextmanager
def services(settings: Settings, background: bool, address: Path) -> Iterator[httpx.BaseTransport]:
    with _lock:
        running = _running[settings] = _running.get(settings) or _start(settings, background, address)
        running.users += 1
    try:
        yield running.transport
    finally:
        with _lock:
            running.users -= 1
            if not running.users:
                _running.pop(settings).resources.close()


def _start(settings: Settings, background: bool, address: Path) -> _Running:
    with ExitStack() as stack:
        coordinator = stack.enter_context(wiring.coordinator(settings))
        address.unlink(missing_ok=True)  # or others would send the token to a dead server's port
        if background:
            coordinator.start_background_work()
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)  # an abandoned download must not keep it alive
        return _Running(InProcess(wiring.public_app(coordinator, settings), portal), stack.pop_all())
