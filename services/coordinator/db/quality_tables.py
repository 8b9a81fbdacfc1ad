"""Labels that a person has looked at again and found right."""

from sqlalchemy import JSON, Column, Index, Table, Text

from whichnext.services.coordinator.db.schema import Id, metadata, owner

# One stands until the history has a later event that says anything else of its image.
confirmations = Table(
    "confirmations",
    metadata,
    owner("image", primary_key=True),
    owner("project"),
    Column("last_event", Id, nullable=False),
    Column("label", Text),  # as `label_events` has them
    Column("labels", JSON(none_as_null=True)),
    Index("ix_confirmations_project", "project_id"),
)
