"""Audits, and the trend that advice rests on."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, SmallInteger, Table

from whichnext.services.coordinator.db.schema import Id, metadata, owner

audits = Table(
    "audits",
    metadata,
    Column("id", Id, primary_key=True),
    owner("project"),
    Column("number", BigInteger),  # within its project; null while it is being enrolled or swept
    Column("version", Integer, nullable=False),
    Column("class_ids", JSON, nullable=False),  # what each of the version's classes is now
    Column("max_error", Double, nullable=False),
    Column("per_tag", Boolean, nullable=False),
    Column("rare_column", Integer),
    Column("population", BigInteger, nullable=False),
    Column("looks", JSON, nullable=False),  # the size of the first draw and of each extension
    Column("frame", JSON(none_as_null=True)),  # null until the population is scored
    Column("findings", JSON, nullable=False),
    Column("changes", BigInteger, nullable=False),  # rises with whatever could change the findings
    Column("settled", BigInteger, nullable=False),  # `changes`, as of the findings and the automatic labels
    Column("created_at", Double, nullable=False),
    Index("ix_audits_project", "project_id"),
    sqlite_autoincrement=True,
)

# An audit's population. It outlives the images, since a deleted one counts against the bound.
audit_images = Table(
    "audit_images",
    metadata,
    owner("audit", primary_key=True),
    Column("image_id", Id, primary_key=True),
    Column("row", BigInteger, nullable=False),  # in the version's space
    Column("position", BigInteger),  # in the random order
    Column("confidence", Double),
    Column("rare_score", Double),  # 2 if the rare class is given, or else its probability
    Column("given", JSON(none_as_null=True)),  # the version's columns
    Column("look", SmallInteger),  # which draw took it, if any did
    Column("replaced", Boolean),
    Index("ix_audit_images_order", "audit_id", "look", "position"),
)

trends = Table(
    "trends",
    metadata,
    owner("project", primary_key=True),
    Column("unseen", JSON, nullable=False),  # the classes that are neither labelled nor predicted
    Column("checkpoint", JSON, nullable=False),
    Column("summary", JSON, nullable=False),
)
