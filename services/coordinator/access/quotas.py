"""What a project holds, and whether more fits. Both are counted in its row, so a check costs no query."""

from sqlalchemy import Connection

from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import projects
from whichnext.shared import metrics
from whichnext.shared.api.allowances import Usage

_REFUSALS = metrics.counter("quota_refusals", "Images and vectors that a quota kept out.", "project")


def usage(project: Project) -> Usage:
    held = project.file_bytes + project.image_count * _vector_bytes(project) + project.derived_bytes
    return Usage(images=project.image_count, bytes=held)


def stored_bytes(image: Record | None) -> int:
    """A file that stays where it is takes none."""
    return int(image.size or 0) if image is not None and image.path is None else 0


class Room:
    """`project` must come from the transaction in which `save` is called."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._before = usage(project)
        self._vector_bytes = _vector_bytes(project)
        self._images = self._file_bytes = 0

    def take(self, images: int, file_bytes: int = 0) -> str | None:
        """Count that much more, or less, unless it does not fit: then say why. What adds nothing always fits."""
        if refusal := self.lacks(images, file_bytes):
            return refusal
        self._images += images
        self._file_bytes += file_bytes
        return None

    def lacks(self, images: int, file_bytes: int = 0) -> str | None:
        quota, size = self._project.allowance, file_bytes + images * self._vector_bytes
        held = self._before.bytes + self._file_bytes + self._images * self._vector_bytes
        if quota.images is not None and images > 0 and self._before.images + self._images + images > quota.images:
            cause = f"This project's quota of {quota.images:,} images is used up."
        elif quota.bytes is not None and size > 0 and held + size > quota.bytes:
            cause = f"This takes {size:,} bytes, and the project has used {held:,} of its quota of {quota.bytes:,}."
        else:
            return None
        _REFUSALS.labels(self._project.name).inc()
        return f"{cause} Delete images or have an administrator raise it, then send this one again."

    def save(self, connection: Connection) -> None:
        if self._images or self._file_bytes:
            count, size = projects.c.image_count + self._images, projects.c.file_bytes + self._file_bytes
            records.change(connection, self._project.id, image_count=count, file_bytes=size)


def _vector_bytes(project: Project) -> int:
    info = project.space.info
    return info.dimensions * (4 if project.space.external else 2) if info else 0
