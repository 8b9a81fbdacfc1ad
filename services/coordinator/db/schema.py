"""The core tables. A change here needs a revision under migrations/versions. Times are seconds since 1970."""

from enum import IntEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)


class Stage(IntEnum):
    WAITING = 0
    EMBEDDED = 1
    FAILED = 2


class Answer(IntEnum):
    NONE = 0
    LABELED = 1
    SKIPPED = 2
    AUTO = 3  # labelled by the model, under an audit. It never trains.
    DISPUTED = 4  # its annotators are tied


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

Id = BigInteger().with_variant(Integer, "sqlite")


def owner(table: str, *, primary_key: bool = False) -> Column[int]:
    reference = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(f"{table}_id", Id, reference, nullable=False, primary_key=primary_key)


projects = Table(
    "projects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("uid", Text, nullable=False),  # names its folder in the store
    Column("name", Text, unique=True),  # null once deleted, until its rows are purged
    Column("config", JSON, nullable=False),
    Column("encoder_chosen", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),  # rises with whatever changes what a fit would give
    Column("last_version", Integer, nullable=False),
    Column("last_audit", BigInteger, nullable=False, server_default="0"),
    Column("pinned", Integer),
    Column("folder", Text),
    Column("rotation", JSON),
    Column("stream", JSON),
    Column("problem", Text),
    Column("allowance", JSON(none_as_null=True)),
    Column("image_count", BigInteger, nullable=False, server_default="0"),  # `quotas.Room` keeps these two
    Column("file_bytes", BigInteger, nullable=False, server_default="0"),
    Column("derived_bytes", BigInteger, nullable=False, server_default="0"),  # of models and spare vectors
    sqlite_autoincrement=True,
)

classes = Table(
    "classes",
    metadata,
    Column("id", Id, primary_key=True),  # also their order
    owner("project"),
    Column("name", Text, nullable=False),
    Index("ix_classes_name", "project_id", "name", unique=True),
    sqlite_autoincrement=True,
)

# The vectors of one encoder identity. A project's newest space is its current one.
spaces = Table(
    "spaces",
    metadata,
    Column("id", Id, primary_key=True),
    owner("project"),
    Column("encoder", JSON, nullable=False),
    Column("info", JSON(none_as_null=True)),  # null until the encoder has answered
    Column("rows", BigInteger, nullable=False, default=0),
    Column("added", BigInteger, nullable=False, default=0),  # rows that ever joined the pool, and that left it
    Column("removed", BigInteger, nullable=False, default=0),
    Column("geometry", Text),
    Column("geometry_added", BigInteger, nullable=False, default=0),
    Column("geometry_removed", BigInteger, nullable=False, default=0),
    Index("ix_spaces_project", "project_id"),
    sqlite_autoincrement=True,
)

shards = Table(
    "shards",
    metadata,
    owner("space", primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("key", Text, nullable=False),
)

_OF_A_CLASS = text("class_id IS NOT NULL")

images = Table(
    "images",
    metadata,
    Column("id", Id, primary_key=True),
    owner("project"),
    Column("name", Text, nullable=False),  # the caller's id
    Column("rank", BigInteger, nullable=False),  # a hash of the name: a shuffle that ignores import order
    Column("digest", Text),  # of the file; null where only a vector was sent
    Column("size", BigInteger),
    Column("path", Text),  # where the file is referenced in place; null if it is in the store
    Column("modified", BigInteger),  # that file's time, in nanoseconds
    Column("vector_digest", Text),  # of a vector that the caller sent
    Column("stage", SmallInteger, nullable=False),
    Column("row", BigInteger),  # in the project's current space
    Column("error", Text),
    Column("job_id", Text),  # the import that brought it
    Column("answer", SmallInteger, nullable=False),  # this and the next seven derive from `answers`
    Column("class_id", Id),
    Column("tags", JSON(none_as_null=True)),
    Column("source", Text),
    Column("wants_opinion", Boolean),  # these two are true or null
    Column("contested", Boolean),
    Column("event_id", Id),
    Column("round", BigInteger),
    Column("ruled", BigInteger),  # marks which rules were applied to which vector
    Column("added_at", Double, nullable=False),
    Index("ix_images_name", "project_id", "name", unique=True),
    Index("ix_images_state", "project_id", "stage", "answer", "rank", "row"),
    Index("ix_images_listed", "project_id", "stage", "answer", "name"),
    Index("ix_images_class", "class_id", "answer", "name", sqlite_where=_OF_A_CLASS, postgresql_where=_OF_A_CLASS),
    Index("ix_images_row", "project_id", "row", unique=True),
    Index("ix_images_age", "project_id", "added_at"),
    Index("ix_images_digest", "digest"),
    *(
        Index(f"ix_images_{flag}", "project_id", "event_id", sqlite_where=only, postgresql_where=only)
        for flag in ("wants_opinion", "contested")
        for only in [text(f"{flag} IS NOT NULL")]
    ),
    sqlite_autoincrement=True,  # signed links name this id, so it is never used twice
)

# The tags that `images.tags` holds, to count and find them by.
image_tags = Table(
    "image_tags",
    metadata,
    owner("image", primary_key=True),
    Column("class_id", Id, primary_key=True),
    Index("ix_image_tags_class", "class_id"),
)

# How many images are in each state, so that nothing counts rows. `images.tallies` keeps it.
tallies = Table(
    "tallies",
    metadata,
    owner("project", primary_key=True),
    Column("class_id", Id, primary_key=True),  # of the class or tag; 0 for all images
    Column("stage", SmallInteger, primary_key=True),
    Column("answer", SmallInteger, primary_key=True),
    Column("size", BigInteger, nullable=False),
)

# Append only. It outlives the images and classes that it names.
label_events = Table(
    "label_events",
    metadata,
    Column("id", Id, primary_key=True),
    owner("project"),
    Column("image_id", Id, nullable=False),
    Column("annotator", Text, nullable=False),
    Column("kind", Text, nullable=False),  # label, skip, undo or merge
    Column("label", Text),
    Column("labels", JSON(none_as_null=True)),
    Column("agreed", Boolean),  # with the suggestion that came with the image, if one did
    Column("confidence", Double),  # of that suggestion
    Column("round", BigInteger, nullable=False),  # the project's revision at the time
    Column("created_at", Double, nullable=False),
    Index("ix_label_events_project", "project_id", "id"),
    Index("ix_label_events_image", "image_id"),
    sqlite_autoincrement=True,
)

# Each annotator's standing answer: their last event, unless that was an undo.
answers = Table(
    "answers",
    metadata,
    owner("image", primary_key=True),
    Column("annotator", Text, primary_key=True),
    Column("class_id", Id),  # a skip has neither this nor tags
    Column("tags", JSON(none_as_null=True)),  # as `tags.Tags.stored` writes them
    Column("final", Boolean),  # given in review
    Column("event_id", Id, nullable=False),
    Index("ix_answers_class", "class_id"),
)

leases = Table(
    "leases",
    metadata,
    owner("image", primary_key=True),
    owner("project"),
    Column("annotator", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("suggested", JSON(none_as_null=True)),  # the names of the class or tags
    Column("confidence", Double),
    Index("ix_leases_expiry", "project_id", "expires_at"),
)

versions = Table(
    "versions",
    metadata,
    owner("project", primary_key=True),
    Column("number", Integer, primary_key=True),
    owner("space"),
    Column("revision", BigInteger, nullable=False),
    Column("last_event", Id, nullable=False),
    Column("key", Text, nullable=False),
    Column("geometry", Text, nullable=False),
    Column("names", Text),
    Column("classes", JSON, nullable=False),
    Column("learner", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("labels", BigInteger, nullable=False),
    Column("can_predict", Boolean, nullable=False),
    Column("offers", JSON, nullable=False),
    Column("task", Text, nullable=False, server_default="single"),
    Column("thresholds", JSON(none_as_null=True)),  # one for each tag; or for each class, where most are null
    Column("kept", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    owner("project"),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("run_after", Double),  # when it may be claimed
    Column("attempt", BigInteger, nullable=False, server_default="0"),  # counts the claims; only the last may write
    Column("held_until", Double),
    Column("progress", JSON, nullable=False),
    Column("detail", Text),
    Column("request_id", Text),  # of the request that caused it
    Column("created_at", Double, nullable=False),
    Index("ix_jobs_due", "kind", "run_after"),
    Index("ix_jobs_project", "project_id", "state"),
)

job_errors = Table(
    "job_errors",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    Column("item", Text, nullable=False),
    Column("error", Text, nullable=False),
    Index("ix_job_errors_job", "job_id"),
)

receipts = Table(
    "receipts",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("status", SmallInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("ix_receipts_age", "created_at"),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)
