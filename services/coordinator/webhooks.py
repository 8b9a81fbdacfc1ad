"""Telling subscribers of events."""

from typing import Any, Literal

from sqlalchemy import Connection

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.records import Project


def announce(
    connection: Connection, project: Project, event: Literal["model.ready", "import.done"], **data: Any
) -> None:
    """Call in the transaction that makes it true."""


def deliver(backend: Backend) -> None:
    """Until the service stops."""
