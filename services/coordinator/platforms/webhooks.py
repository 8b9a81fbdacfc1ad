"""Telling subscribers of events, at least once, signed as standardwebhooks.com specifies."""

import base64
import hmac
import json
import logging
import ssl
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

import httpx
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.platform_tables import webhook_messages as messages
from whichnext.services.coordinator.db.platform_tables import webhooks
from whichnext.services.coordinator.db.schema import projects
from whichnext.shared import metrics
from whichnext.shared.api.base import moment, printable
from whichnext.shared.api.platforms import Event
from whichnext.shared.errors import WhichnextError

BACKLOG = 1_000  # messages for one subscriber; the oldest give way
KEPT_SECONDS = 3 * 24 * 3600
_LONGEST_PAUSE = 600
_TIMEOUT = 15
_LOOK_SECONDS = 0.25

_ATTEMPTS = metrics.counter("webhook_attempts", "Attempts to deliver a webhook.", "outcome")
_SUBSCRIBERS = select(webhooks.c.id, webhooks.c.events).where(webhooks.c.project_id == bindparam("project"))
_FIRST_DUE = select(func.min(messages.c.id)).where(messages.c.due_at <= bindparam("now")).group_by("webhook_id")
_DUE = (
    select(messages, webhooks.c.url, webhooks.c.secret)
    .select_from(messages.join(webhooks).join(projects))
    .where(messages.c.id.in_(_FIRST_DUE), projects.c.name.is_not(None))
    .where(func.coalesce(webhooks.c.held_until, 0) <= bindparam("now"))
)

log = logging.getLogger(__name__)


def announce(connection: Connection, project: Project, event: Event, **data: Any) -> None:
    """Call in the transaction that makes it true."""
    for subscriber in connection.execute(_SUBSCRIBERS, {"project": project.id}).all():
        if event not in subscriber.events:
            continue
        now, theirs = time.time(), messages.c.webhook_id == subscriber.id
        body = {"type": event, "timestamp": moment(now).isoformat(), "data": {"project": project.name, **data}}
        message = {"uid": f"msg_{uuid.uuid4().hex}", "body": json.dumps(body).encode(), "created_at": now}
        # A model is ready after every label. The newest takes the place, and the back-off, of one that still waits.
        newer = update(messages).where(theirs, messages.c.event == event).values(message)
        if event != "model.ready" or not connection.execute(newer).rowcount:
            fresh = {"webhook_id": subscriber.id, "event": event, "attempts": 0, "due_at": now}
            connection.execute(insert(messages), message | fresh)
            excess = select(messages.c.id).where(theirs).order_by(messages.c.created_at.desc()).offset(BACKLOG)
            connection.execute(delete(messages).where(messages.c.id.in_(excess)))


def deliver(backend: Backend) -> None:
    """Until the service stops. Each subscriber has one message in flight, on a thread that touches no database."""
    wake, busy = backend.work["webhooks"], set[str]()
    ended = deque[tuple[Record, str | None]]()

    def attempt(message: Record) -> None:
        ended.append((message, _post(message)))
        wake.set()

    while not backend.stopping.is_set():
        wake.clear()
        try:
            while ended:
                _settle(backend, *ended[0])
                busy.remove(ended.popleft()[0].webhook_id)
            for message in _claim(backend, busy):
                threading.Thread(target=attempt, args=(message,), daemon=True).start()
                busy.add(message.webhook_id)
        except Exception as error:  # as on a full disk
            log.error("Webhooks are stalled: %s", error, exc_info=not isinstance(error, WhichnextError))
            backend.stopping.wait(5)
        wake.wait(_LOOK_SECONDS)


def release_all(connection: Connection) -> None:
    """For the start of a process that has the database to itself."""
    connection.execute(update(webhooks).values(held_until=None))


def _claim(backend: Backend, busy: Collection[str]) -> Sequence[Record]:
    """The messages to send now. Other coordinators leave their subscribers alone meanwhile."""

    def due(connection: Connection) -> list[Record]:
        return [message for message in connection.execute(_DUE, {"now": time.time()}) if message.webhook_id not in busy]

    with backend.db.read() as connection:
        if not due(connection):
            return []
    with backend.db.write() as connection:
        found = due(connection)
        theirs = webhooks.c.id.in_([message.webhook_id for message in found])
        connection.execute(update(webhooks).where(theirs).values(held_until=time.time() + 2 * _TIMEOUT))
    return found


def _post(message: Record) -> str | None:
    """Why it failed, if it did. The answer's body is never read, and a redirect is a failure."""
    sent_at = str(int(time.time()))
    signature = hmac.digest(message.secret, f"{message.uid}.{sent_at}.".encode() + message.body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message.uid,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with (
            httpx.Client(verify=_certificates(), timeout=_TIMEOUT, trust_env=False) as http,
            http.stream("POST", message.url, content=message.body, headers=headers) as response,
        ):
            return None if response.is_success else f"The subscriber answered {response.status_code}."
    except (httpx.HTTPError, OSError, ValueError) as error:
        return printable(f"The subscriber does not answer ({error}).")


_certificates: Callable[[], ssl.SSLContext] = cache(httpx.create_ssl_context)


def _settle(backend: Backend, message: Record, error: str | None) -> None:
    now, this = time.time(), messages.c.id == message.id
    given_up = error is not None and now - message.created_at > KEPT_SECONDS
    attempts = message.attempts + 1 if error else 0
    pause = min(2**attempts // 2, _LONGEST_PAUSE)
    with backend.db.write() as connection:
        subscriber = webhooks.c.id == message.webhook_id
        connection.execute(update(webhooks).where(subscriber).values(last_error=error, held_until=None))
        connection.execute(update(messages).where(this).values(attempts=attempts, due_at=now + pause))
        if error is None or given_up:
            connection.execute(delete(messages).where(this, messages.c.uid == message.uid))  # unless it was replaced
    _ATTEMPTS.labels("given_up" if given_up else "failed" if error else "delivered").inc()
