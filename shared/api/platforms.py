"""Webhooks, and what connectors keep of labelling platforms."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, JsonValue

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Items, Many, Name, optional

Event = Literal["model.ready", "import.done"]


class Subscribe(Body):
    url: str = Field(max_length=2_000)
    events: Many[Event] = Field(default=list(get_args(Event)), min_length=1, max_length=10)


class Webhook(BaseModel):
    id: str
    url: str
    events: list[Event]
    created_at: datetime
    waiting: int = Field(description="Messages not yet delivered.")
    last_error: str | None = Field(description="Why the last attempt failed, if it did.")
    secret: str | None = optional()


class WebhookList(BaseModel):
    items: list[Webhook]


class Run(Body):
    connection: Name = Field(description="Stands for one project on another platform.")
    run: Name = Field(description="Stands for one start of its connector. Only the last to claim may write.")


class NoteChanges(Run):
    notes: dict[Name, JsonValue] = Field(
        max_length=limits.ITEMS_PER_REQUEST, fail_fast=True, description="Null erases a note."
    )


class NotePage(BaseModel):
    notes: dict[str, JsonValue]
    next_cursor: str | None


class Digests(Body):
    sha256: Items[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]


class KnownImages(BaseModel):
    ids: dict[str, str] = Field(description="By digest, the oldest image with those bytes.")
