"""How far a project's labelling has come."""

from sqlalchemy import select

from whichnext.services.coordinator import classes, projects, records
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import label_events
from whichnext.services.coordinator.records import Project
from whichnext.shared.api.overview import Progress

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
        if blind:
            return Progress(uid=project.uid, status=status, classes=[], agreement=[])
        events = connection.execute(newest_first.limit(_RECENT_EVENTS)).all()
        balance = classes.overview(connection, project)
    # Only an image's last word counts: an accepted suggestion that was undone is no agreement.
    last: dict[int, bool | None] = {}
    for image_id, agreed in events:
        last.setdefault(image_id, agreed)
    recent = [agreed for agreed in last.values() if agreed is not None][:_RECENT_LABELS]
    return Progress(uid=project.uid, status=status, classes=balance.items, agreement=recent[::-1])
