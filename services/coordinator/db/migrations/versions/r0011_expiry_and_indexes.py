"""Tokens that expire, audits numbered by project, tallies of images, and indexes to list them by."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("expires_at", sa.Double()))
    op.add_column("audits", sa.Column("number", sa.BigInteger()))
    op.execute("UPDATE audits SET number = id")
    op.add_column("projects", sa.Column("last_audit", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE projects SET last_audit = (SELECT coalesce(max(id), 0) FROM audits WHERE project_id = projects.id)"
    )
    op.add_column("projects", sa.Column("derived_bytes", sa.BigInteger(), nullable=False, server_default="0"))
    _index_images()
    _tally_images()


def _index_images() -> None:
    op.create_index("ix_images_listed", "images", ["project_id", "stage", "answer", "name"])
    only = sa.text("class_id IS NOT NULL")
    op.create_index(
        "ix_images_class", "images", ["class_id", "answer", "name"], sqlite_where=only, postgresql_where=only
    )


def _tally_images() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "tallies",
        sa.Column("project_id", number, nullable=False),
        sa.Column("class_id", number, nullable=False),
        sa.Column("stage", sa.SmallInteger(), nullable=False),
        sa.Column("answer", sa.SmallInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name="fk_tallies_project_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project_id", "class_id", "stage", "answer", name="pk_tallies"),
    )
    op.execute(
        """
        INSERT INTO tallies (project_id, class_id, stage, answer, size)
        SELECT project_id, 0, stage, answer, count(*) FROM images GROUP BY project_id, stage, answer
        UNION ALL
        SELECT project_id, class_id, stage, answer, count(*) FROM images WHERE class_id IS NOT NULL
        GROUP BY project_id, class_id, stage, answer
        UNION ALL
        SELECT project_id, image_tags.class_id, stage, answer, count(*) FROM image_tags JOIN images ON id = image_id
        GROUP BY project_id, image_tags.class_id, stage, answer
        """
    )
