"""Boxes and particle detectors."""

from sqlalchemy import JSON, Column, Double, Index, Integer, Table, Text

from whichnext.services.coordinator.db.schema import metadata, owner

boxed_images = Table(
    "boxed_images",
    metadata,
    owner("image", primary_key=True),
    owner("project"),
    Column("digest", Text, nullable=False),  # of the file that was boxed
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("labels", JSON, nullable=False),  # those of which it has a box to learn from
    Column("boxes", JSON, nullable=False),  # rows of label, left, top, right, bottom, difficult
    Index("ix_boxed_images_project", "project_id"),
)

detector_versions = Table(
    "detector_versions",
    metadata,
    owner("project", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("job_id", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("images", Integer, nullable=False),
    Column("labels", JSON, nullable=False),  # a `DetectorLabel` each, with the key of its file
    Column("created_at", Double, nullable=False),
)
