"""What a project stores besides its images and one vector for each, which its quota of bytes must also hold."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.shared import limits
from whichnext.shared.errors import NotFound

FREE_BYTES = 64 * limits.MIB  # room for what the service makes unasked, such as the models of automatic retraining

_FOLDERS = ("vectors", "geometry", "models")


def measure(backend: Backend, project: Project, named: Container[str]) -> None:
    """Models, and the vectors of deleted or replaced images and of earlier encoders. `named` are the keys in use."""
    files = (file for kind in _FOLDERS for file in backend.store.sizes(project.folder_key(kind)))
    stored = sum(size for key, size in files if key in named)
    with backend.db.read() as connection, suppress(NotFound):
        project = records.reload(connection, project.id)
    one_each = quotas.usage(replace(project, file_bytes=0, derived_bytes=0)).bytes
    beyond = max(0, stored - one_each - FREE_BYTES)
    if beyond != project.derived_bytes:
        with backend.db.write() as connection:
            records.change(connection, project.id, derived_bytes=beyond)
