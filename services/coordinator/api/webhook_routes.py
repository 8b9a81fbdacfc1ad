"""What other platforms use: webhooks, and the notes of connectors."""

from typing import Annotated

from fastapi import Path

from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.platforms import connections, subscriptions
from whichnext.shared.api.platforms import (
    Digests,
    KnownImages,
    NoteChanges,
    NotePage,
    Run,
    Subscribe,
    Webhook,
    WebhookList,
)

router = Router(tags=["platforms"])


@router.post("/webhooks", status_code=201, openapi_extra=takes(Subscribe))
def subscribe(call: ThisCall, body: Body) -> Webhook:
    """Keep the `secret`: no later answer holds it."""
    request, receipt = body.parse(Subscribe), call.receipt(201)
    return subscriptions.add(call.backend, call.project, request, receipt)


@router.get("/webhooks")
def list_webhooks(call: ThisCall) -> WebhookList:
    return subscriptions.every(call.backend, call.project)


@router.delete("/webhooks/{id}", status_code=204, openapi_extra=takes())
def unsubscribe(webhook_id: Annotated[str, Path(alias="id")], call: ThisCall) -> None:
    """With its waiting messages."""
    subscriptions.remove(call.backend, call.project, webhook_id, call.receipt(204))


@router.post("/connections", status_code=204, openapi_extra=takes(Run))
def claim_connection(call: ThisCall, body: Body) -> None:
    """For `whichnext connect`. From now on, only this run may write the connection's notes."""
    connections.claim(call.backend, call.project, body.parse(Run), call.receipt(204))


@router.post("/connections/notes", status_code=204, openapi_extra=takes(NoteChanges))
def write_notes(call: ThisCall, body: Body) -> None:
    connections.write(call.backend, call.project, body.parse(NoteChanges), call.receipt(204))


@router.get("/connections/notes")
def read_notes(call: ThisCall, connection: str, cursor: str = "") -> NotePage:
    return connections.page(call.backend, call.project, connection, cursor)


@router.post("/images/matches", openapi_extra=takes(Digests))
def match_images(call: ThisCall, body: Body) -> KnownImages:
    """Which of these files the project already holds, under whatever id."""
    return connections.matches(call.backend, call.project, body.parse(Digests).sha256)
