"""Reaching a data folder: through the server that owns it, or by running the services in this process."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import httpx
from anyio.from_thread import start_blocking_portal

from whichnext import wiring
from whichnext.client.in_process import InProcess
from whichnext.client.session import Session
from whichnext.services.coordinator.db.driver import InUse
from whichnext.shared.errors import Unavailable
from whichnext.shared.http.client import connect
from whichnext.shared.settings import Settings

ADDRESS_FILE = "address"  # in the data folder: where the server that owns it listens


@dataclass
class _Running:
    transport: httpx.BaseTransport
    resources: ExitStack
    users: int = 0


# Clients of one folder share its services, so that a notebook's cell can be run again.
_running: dict[Settings, _Running] = {}
_lock = threading.Lock()


@contextmanager
def session(settings: Settings, retries: int, *, background: bool) -> Iterator[Session]:
    """Without `background`, waiting imports and embedding are left for later."""
    settings = replace(settings, data=settings.own_data())
    with ExitStack() as stack:
        try:
            transport = stack.enter_context(_services(settings, background))
        except InUse:
            if not (settings.data / ADDRESS_FILE).exists():
                raise
            yield Session(stack.enter_context(connect("", settings.secret())), lambda: _address(settings), retries)
        else:
            yield Session(connect("", settings.secret(), transport), lambda: "http://localhost", 0)


def _address(settings: Settings) -> str:
    try:
        return (settings.data / ADDRESS_FILE).read_text()
    except FileNotFoundError:
        raise Unavailable(f"The server of {settings.data} has stopped. Start it again.") from None


@contextmanager
def _services(settings: Settings, background: bool) -> Iterator[httpx.BaseTransport]:
    with _lock:
        running = _running[settings] = _running.get(settings) or _start(settings, background)
        running.users += 1
    try:
        yield running.transport
    finally:
        with _lock:
            running.users -= 1
            if not running.users:
                _running.pop(settings).resources.close()


def _start(settings: Settings, background: bool) -> _Running:
    with ExitStack() as stack:
        coordinator = stack.enter_context(wiring.coordinator(settings))
        (settings.data / ADDRESS_FILE).unlink(missing_ok=True)  # or others would send the token to a dead server's port
        if background:
            coordinator.start_background_work()
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)  # an abandoned download must not keep it alive
        return _Running(InProcess(wiring.public_app(coordinator, settings), portal), stack.pop_all())
