"""Reaching a data folder: through the server that owns it, or by running the services in this process."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from whichnext.client.session import Session
from whichnext.services.coordinator.db.database import driver_for
from whichnext.services.coordinator.db.driver import InUse
from whichnext.shared.errors import Unavailable
from whichnext.shared.http.client import connect
from whichnext.shared.settings import Settings

ADDRESS_FILE = "address"  # in the data folder: where the server that owns it listens


@contextmanager
def session(settings: Settings, retries: int, *, background: bool) -> Iterator[Session]:
    """Without `background`, waiting imports and embedding are left for later."""
    settings = replace(settings, data=settings.own_data())
    if _is_served(settings):
        with connect("", settings.secret()) as http:
            yield Session(http, lambda: _address(settings), retries)
        return
    from whichnext.client import embedded  # it brings in all the services, which takes seconds

    with embedded.services(settings, background, settings.data / ADDRESS_FILE) as transport:
        yield Session(connect("", settings.secret(), transport), lambda: "http://localhost", 0)


def _is_served(settings: Settings) -> bool:
    """An address alone does not tell, as a server that was killed leaves it behind."""
    if (settings.data / ADDRESS_FILE).exists():
        try:
            with closing(driver := driver_for(settings.database())):
                if not driver.shared:
                    (settings.data / ADDRESS_FILE).unlink(missing_ok=True)
        except InUse:
            return True
    return False


def _address(settings: Settings) -> str:
    try:
        return (settings.data / ADDRESS_FILE).read_text()
    except FileNotFoundError:
        raise Unavailable(f"The server of {settings.data} has stopped. Start it again.") from None
