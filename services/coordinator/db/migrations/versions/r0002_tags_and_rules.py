"""Several tags for an image, and labels from rules."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("images", sa.Column("tags", sa.JSON()))
    op.add_column("images", sa.Column("source", sa.Text()))
    op.add_column("images", sa.Column("ruled", sa.BigInteger()))
    op.execute("UPDATE images SET source = 'human' WHERE answer != 0")
    op.add_column("label_events", sa.Column("labels", sa.JSON()))
    op.add_column("label_events", sa.Column("agreed", sa.Boolean()))
    op.add_column("answers", sa.Column("tags", sa.JSON()))
    op.add_column("leases", sa.Column("suggested", sa.JSON()))
    op.add_column("versions", sa.Column("task", sa.Text(), nullable=False, server_default="single"))
    op.add_column("versions", sa.Column("thresholds", sa.JSON()))
    op.create_table(
        "image_tags",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("class_id", ID, nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_image_tags_image_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id", "class_id", name="pk_image_tags"),
    )
    op.create_index("ix_image_tags_class", "image_tags", ["class_id"])
