"""Images that go ahead of any strategy's choice: an audit's sample, and those that want another opinion."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.audit_tables import audit_images
from whichnext.services.coordinator.db.schema import Answer, Stage, answers, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.selection.working_set import Filter
from whichnext.shared.api.labelling import BatchRequest


@dataclass(frozen=True)
class Owed:
    """It comes without a suggestion, so that the answer is blind."""

    image_id: int
    reason: str
    audit: int | None = None


def may_owe(project: Project, request: BatchRequest) -> bool:
    """Most projects never do, and are spared the queries."""
    return project.last_audit > 0 or (project.config.opinions > 1 and request.further_opinions)


def owed(connection: Connection, project: Project, request: BatchRequest) -> list[Owed]:
    if not may_owe(project, request):
        return []
    annotator, count, only = request.annotator or "", request.n, Filter(request.prefix, request.added_after)
    free = select(images.c.id).where(~pool.leased(), images.c.stage != Stage.FAILED, *only.clauses())
    found: list[Owed] = []
    if audit := sample.newest(connection, project.id):
        drawn = free.join(audit_images, audit_images.c.image_id == images.c.id).where(
            audit_images.c.audit_id == audit.id, audit_images.c.look.is_not(None), audit_images.c.replaced.is_(None)
        )
        unanswered = drawn.where(images.c.answer.in_((Answer.NONE, Answer.AUTO))).order_by(
            *audit_images.c["look", "position"]
        )
        reason = f"Drawn at random for audit {audit.number}."
        found += [Owed(image_id, reason, audit.number) for image_id in connection.scalars(unanswered.limit(count))]
    if project.config.opinions > 1 and request.further_opinions:
        theirs = select(answers.c.image_id).where(answers.c.image_id == images.c.id, answers.c.annotator == annotator)
        wanting = free.where(images.c.project_id == project.id, images.c.wants_opinion.is_not(None), ~theirs.exists())
        ids = connection.scalars(wanting.order_by(images.c.event_id).limit(count - len(found)))
        found += [Owed(image_id, "This image needs another opinion.") for image_id in ids]
    return found
