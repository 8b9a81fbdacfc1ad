"""The images about which the model must say nothing, so that an audit's answers are people's own."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, false, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import audit_images
from whichnext.services.coordinator.db.schema import Answer, images
from whichnext.services.coordinator.images import browsing
from whichnext.shared.api.pool import ImageInfo


def in_open_audit(connection: Connection, project_id: int) -> ColumnElement[bool]:
    """Of `images`: awaiting an answer in the sample, or anywhere in the population until the sample is drawn."""
    audit = sample.newest(connection, project_id)
    if audit is None or audit.findings.get("state") == "done":
        return false()
    member = select(audit_images.c.image_id).where(
        audit_images.c.audit_id == audit.id, audit_images.c.image_id == images.c.id
    )
    if audit.findings or (audit.rare_column is None and len(audit.looks) == 1):
        member = member.where(audit_images.c.look.is_not(None))
    return member.exists() & images.c.answer.in_((Answer.NONE, Answer.AUTO))


def listed(connection: Connection, project_id: int) -> Select[*tuple[Any, ...]]:
    """`browsing.listed`, with the column `blind`."""
    return browsing.listed().add_columns(in_open_audit(connection, project_id).label("blind"))


def described(project: Project, links: Links, found: Sequence[Record]) -> list[ImageInfo]:
    """Rows of `listed`, without the automatic labels that a new audit has yet to withdraw."""
    return [
        ImageInfo(id=info.id, url=info.url, state="unlabeled") if image.blind and info.state == "auto" else info
        for image, info in zip(found, browsing.described(project, links, found), strict=True)
    ]
