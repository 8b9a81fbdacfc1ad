"""Who has asked for a project's webhooks."""

import base64
import os
import time
import uuid

from sqlalchemy import Connection, delete, func, insert, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.platform_tables import webhook_messages, webhooks
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.base import moment
from whichnext.shared.api.platforms import Subscribe, Webhook, WebhookList
from whichnext.shared.errors import Conflict, NotFound
from whichnext.shared.http.client import checked_url

MOST = 20  # for one project


def add(backend: Backend, project: Project, request: Subscribe, receipt: Receipt) -> Webhook:
    """The only answer that holds the secret."""
    url, secret, webhook_id = str(checked_url(request.url, "a webhook")), os.urandom(32), uuid.uuid4().hex
    values = {"id": webhook_id, "url": url, "events": sorted(set(request.events)), "secret": secret}
    with backend.db.write() as connection:
        if len(_described(connection, records.reload(connection, project.id))) >= MOST:
            raise Conflict(f"This project has reached the limit of {MOST} webhooks. Delete one first.")
        connection.execute(insert(webhooks), {**values, "project_id": project.id, "created_at": time.time()})
        made = _described(connection, project)[webhook_id]
        made.secret = "whsec_" + base64.b64encode(secret).decode()
        return receipt.keep(connection, made)


def every(backend: Backend, project: Project) -> WebhookList:
    with backend.db.read() as connection:
        return WebhookList(items=list(_described(connection, project).values()))


def remove(backend: Backend, project: Project, webhook_id: str, receipt: Receipt) -> None:
    mine = (webhooks.c.project_id == project.id) & (webhooks.c.id == webhook_id)
    with backend.db.write() as connection:
        if not connection.execute(delete(webhooks).where(mine)).rowcount:
            raise NotFound(f"This project has no webhook {webhook_id!r}. GET webhooks lists them.")
        receipt.keep(connection, None)


def _described(connection: Connection, project: Project) -> dict[str, Webhook]:
    waiting = select(func.count()).where(webhook_messages.c.webhook_id == webhooks.c.id).scalar_subquery()
    query = select(webhooks, waiting.label("waiting")).where(webhooks.c.project_id == project.id)
    return {
        row.id: Webhook(
            id=row.id,
            url=row.url,
            events=row.events,
            created_at=moment(row.created_at),
            waiting=row.waiting,
            last_error=row.last_error,
        )
        for row in connection.execute(query.order_by(webhooks.c.created_at))
    }
