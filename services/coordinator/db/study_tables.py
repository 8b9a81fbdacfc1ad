"""Studies of people against the machine. A class is named by its position in the study's `classes`."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Table, Text

from whichnext.services.coordinator.db.schema import Id, metadata, owner

studies = Table(
    "studies",
    metadata,
    Column("id", Text, primary_key=True),  # also that of the job in which the learner takes its turn
    owner("project"),
    Column("key", Text, nullable=False, unique=True),  # the secret in its link
    Column("request", JSON, nullable=False),
    Column("classes", JSON, nullable=False),
    Column("images", JSON, nullable=False),  # an example of each class, then the sequence
    Column("answers", JSON, nullable=False),  # to the sequence
    Column("machine", JSON(none_as_null=True)),  # the learner's guesses, once it has finished
    Column("created_at", Double, nullable=False),
)

participants = Table(
    "participants",
    metadata,
    Column("id", Id, primary_key=True),
    Column("study_id", Text, ForeignKey("studies.id", ondelete="CASCADE"), nullable=False),
    Column("key", Text, nullable=False),  # a secret that their browser chose
    Column("name", Text, nullable=False),
    Column("guesses", JSON, nullable=False),
    Index("ix_participants_key", "study_id", "key", unique=True),
    sqlite_autoincrement=True,
)
