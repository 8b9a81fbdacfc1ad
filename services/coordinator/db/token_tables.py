"""Tokens with a role. Revoking one deletes its row."""

from sqlalchemy import Column, Double, ForeignKey, Table, Text

from whichnext.services.coordinator.db.schema import Id, metadata

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("annotator", Text),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE")),  # null for all projects
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
    Column("expires_at", Double),  # null for never
)
