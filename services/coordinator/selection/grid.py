"""Free images that share a suggested class, to confirm at a glance."""

import time
from collections import Counter

import numpy as np
from sqlalchemy import Connection, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import blind
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.inspection.located import check_space
from whichnext.services.coordinator.models import verdicts, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.selection import leases, working_set
from whichnext.services.coordinator.selection.working_set import Filter
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.base import moment
from whichnext.shared.api.overview import Grid, GridItem, GridRequest
from whichnext.shared.contracts.training import PredictRequest
from whichnext.shared.errors import Conflict, Invalid

WINDOW = 3_000


def reserve(
    backend: Backend, trainer: Trainer, project: Project, request: GridRequest, links: Links, receipt: Receipt
) -> Grid:
    if request.label is not None and request.label not in project.classes:
        raise Invalid(classes.no_such_class(project, request.label))
    version = trainer.version(project)
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        table = spaces.table(connection, project.space)
        window, following = _window(connection, project, int(request.cursor) % pool.RANKS)
    check_space(project, version)
    rows = np.array([image.row for image in window], np.int64)
    scores = backend.training.predict(PredictRequest(model=version.key, table=table, rows=rows)).values
    names = [one.names for one in verdicts.suggestions(version, scores)]
    counts = Counter(name for given in names for name in given)
    suggested = {name: counts[name] for name in project.classes if name in counts}
    label = request.label or max(suggested, key=suggested.__getitem__, default=None)
    column = version.classes.index(label) if label in suggested else 0
    sureness = {int(rows[at]): float(scores[at, column]) for at, given in enumerate(names) if label in given}

    with backend.db.write() as connection:
        check_space(records.reload(connection, project.id), version)
        free = working_set.still_available(connection, project.id, Filter(), list(sureness))
        audited = select(images.c.row).where(
            images.c.id.in_(free.values()), blind.in_open_audit(connection, project.id)
        )
        allowed = free.keys() - connection.scalars(audited).all()  # an audit may have started meanwhile
        chosen = [image for image in window if image.row in allowed]
        chosen = sorted(chosen, key=lambda image: -sureness[image.row])[: request.n]
        until = time.time() + request.lease_seconds
        if chosen:
            # Without their suggestions: these are the easy images, and would flatter the record of agreement.
            leases.reserve(connection, project.id, {image.id: None for image in chosen}, request.annotator or "", until)
        items = [GridItem(id=image.name, url=links.url(image), confidence=sureness[image.row]) for image in chosen]
        grid = Grid(
            label=label, items=items, suggested=suggested, next_cursor=following, lease_expires_at=moment(until)
        )
        return receipt.keep(connection, grid)


def _window(connection: Connection, project: Project, cursor: int) -> tuple[list[Record], str | None]:
    """Free images from a place in the shuffled pool on, round its end, and the place after them if any are left."""
    columns = images.c.id, images.c.name, images.c.digest, images.c.rank, images.c.row
    free = *working_set.available(connection, project.id, Filter()), ~blind.in_open_audit(connection, project.id)
    query = select(*columns).where(*free).order_by(images.c.rank)
    found = [*connection.execute(query.where(images.c.rank >= cursor).limit(WINDOW + 1))]
    found += connection.execute(query.where(images.c.rank < cursor).limit(WINDOW + 1 - len(found)))
    return found[:WINDOW], str(found[WINDOW].rank) if len(found) > WINDOW else None
