"""From rows of a version's vectors back to the images that have them."""

from sqlalchemy import Connection

from whichnext.services.coordinator.auditing import blind
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import images
from whichnext.shared.errors import Conflict


def check_space(project: Project, version: Record) -> None:
    if project.space.id != version.space_id:
        raise Conflict("The images are being embedded again for a new encoder. Try again when that is done.")


def at_rows(connection: Connection, project: Project, version: Record, rows: list[int]) -> dict[int, Record]:
    """Those that still have these rows, as `blind.listed` gives them."""
    check_space(project, version)
    query = blind.listed(connection, project.id).where(images.c.project_id == project.id, images.c.row.in_(rows))
    return {image.row: image for image in connection.execute(query)}
