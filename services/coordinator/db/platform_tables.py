"""Webhooks, and what connectors keep of labelling platforms."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text

from whichnext.services.coordinator.db.schema import Id, metadata, owner

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    owner("project"),
    Column("url", Text, nullable=False),
    Column("events", JSON, nullable=False),
    Column("secret", LargeBinary, nullable=False),
    Column("last_error", Text),
    Column("held_until", Double),  # by the coordinator that has a message in flight
    Column("created_at", Double, nullable=False),
    Index("ix_webhooks_project", "project_id"),
)

# Those not yet delivered.
webhook_messages = Table(
    "webhook_messages",
    metadata,
    Column("id", Id, primary_key=True),
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    Column("uid", Text, nullable=False),  # by which the subscriber knows a repeat
    Column("event", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("ix_webhook_messages_webhook", "webhook_id", "event"),
    Index("ix_webhook_messages_due", "due_at"),
    sqlite_autoincrement=True,
)

connections = Table(
    "connections",
    metadata,
    Column("id", Id, primary_key=True),
    owner("project"),
    Column("name", Text, nullable=False),
    Column("run", Text, nullable=False),
    Index("ix_connections_name", "project_id", "name", unique=True),
)

connection_notes = Table(
    "connection_notes",
    metadata,
    owner("connection", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
