"""How far a project's labelling has come."""

from sqlalchemy import Connection, select

from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, projects, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import Answer, images, label_events
from whichnext.services.coordinator.images import pool
from whichnext.shared.api.audits import Findings
from whichnext.shared.api.overview import LastAudit, Progress

_RECENT_LABELS = 50
_RECENT_EVENTS = 5_000  # bounds the search where most labels came without a suggestion


def of(backend: Backend, project: Project, *, blind: bool) -> Progress:
    newest_first = (
        select(label_events.c.image_id, label_events.c.agreed)
        .where(label_events.c.project_id == project.id)
        .order_by(label_events.c.id.desc())
    )
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        status = projects.status(connection, project)
        audit = _last_audit(connection, project)
        if blind:
            return Progress(uid=project.uid, status=status, classes=[], agreement=[], ruled=0, audit=audit)
        events = connection.execute(newest_first.limit(_RECENT_EVENTS)).all()
        balance = classes.overview(connection, project)
        by_rule = pool.at(project.id, answer=Answer.LABELED), images.c.source == "rule"
        ruled = pool.count(connection, *by_rule) if project.config.rules else 0
    # Only an image's last word counts: an accepted suggestion that was undone is no agreement.
    last: dict[int, bool | None] = {}
    for image_id, agreed in events:
        last.setdefault(image_id, agreed)
    recent = [agreed for agreed in last.values() if agreed is not None][:_RECENT_LABELS]
    return Progress(
        uid=project.uid,
        status=status,
        classes=balance.items,
        agreement=recent[::-1],
        ruled=ruled,
        audit=audit,
    )


def _last_audit(connection: Connection, project: Project) -> LastAudit | None:
    if (audit := sample.newest(connection, project.id)) is None:
        return None
    found = Findings.model_validate(audit.findings)
    return LastAudit(
        id=audit.number,
        n=sum(audit.looks),
        open=found.state == "open",
        max_error=audit.max_error,
        per_tag=audit.per_tag,
        unmeasured=found.unmeasured,
    )
