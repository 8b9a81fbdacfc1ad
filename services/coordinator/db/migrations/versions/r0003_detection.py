"""Boxes and particle detectors."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _owner(of: str, table: str) -> tuple[sa.Column[int], sa.ForeignKeyConstraint]:
    reference = sa.ForeignKeyConstraint([f"{of}_id"], [f"{of}s.id"], name=f"fk_{table}_{of}_id", ondelete="CASCADE")
    return sa.Column(f"{of}_id", _ID, nullable=False), reference


def upgrade() -> None:
    op.create_table(
        "boxed_images",
        *_owner("image", "boxed_images"),
        *_owner("project", "boxed_images"),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("boxes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("image_id", name="pk_boxed_images"),
    )
    op.create_index("ix_boxed_images_project", "boxed_images", ["project_id"])
    op.create_table(
        "detector_versions",
        *_owner("project", "detector_versions"),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("images", sa.Integer, nullable=False),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("project_id", "number", name="pk_detector_versions"),
        sa.UniqueConstraint("job_id", name="uq_detector_versions_job_id"),
    )
