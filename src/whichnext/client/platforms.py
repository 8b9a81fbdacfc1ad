"""A project's webhooks, and what connectors ask of it."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from whichnext.client.scope import Scope, body, segment
from whichnext.shared.api.platforms import Digests, Event, KnownImages, NotePage, Run, Subscribe, Webhook, WebhookList


class Platforms(Scope):
    def subscribe(self, url: str, events: Sequence[Event] | None = None) -> Webhook:
        """Keep its `secret`: no later answer holds it."""
        return self._post(Webhook, "/webhooks", body(Subscribe, url=url, events=events))

    def webhooks(self) -> list[Webhook]:
        return self._get(WebhookList, "/webhooks").items

    def unsubscribe(self, webhook_id: str) -> None:
        self._delete(f"/webhooks/{segment(webhook_id)}")

    def match_images(self, sha256: Sequence[str]) -> dict[str, str]:
        """By digest, the id under which the project already holds those bytes."""
        return self._post(KnownImages, "/images/matches", body(Digests, sha256=sha256)).ids

    def claim_connection(self, run: Run) -> None:
        self._session.send("POST", self._path + "/connections", json=run.model_dump())

    def write_notes(self, run: Run, notes: Mapping[str, JsonValue]) -> None:
        """Raises `Conflict` once another run has claimed the connection."""
        self._session.send("POST", self._path + "/connections/notes", json={**run.model_dump(), "notes": notes})

    def read_notes(self, connection: str) -> dict[str, JsonValue]:
        notes: dict[str, JsonValue] = {}
        cursor: str | None = ""
        while cursor is not None:
            page = self._get(NotePage, "/connections/notes", connection=connection, cursor=cursor)
            notes, cursor = notes | page.notes, page.next_cursor
        return notes
