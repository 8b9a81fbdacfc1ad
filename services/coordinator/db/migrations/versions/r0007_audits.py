"""Audits, advice, and several opinions on an image."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _owner(table: str, owner: str) -> tuple[sa.Column[int], sa.ForeignKeyConstraint]:
    name = f"fk_{table}_{owner}_id"
    reference = sa.ForeignKeyConstraint([f"{owner}_id"], [f"{owner}s.id"], name=name, ondelete="CASCADE")
    return sa.Column(f"{owner}_id", ID, nullable=False), reference


def upgrade() -> None:
    for flag in ("wants_opinion", "contested"):
        op.add_column("images", sa.Column(flag, sa.Boolean()))
        only = sa.text(f"{flag} IS NOT NULL")
        op.create_index(
            f"ix_images_{flag}", "images", ["project_id", "event_id"], sqlite_where=only, postgresql_where=only
        )
    op.add_column("answers", sa.Column("final", sa.Boolean()))
    for table in ("label_events", "leases"):
        op.add_column(table, sa.Column("confidence", sa.Double()))
    op.create_table(
        "audits",
        sa.Column("id", ID, nullable=False),
        *_owner("audits", "project"),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("class_ids", sa.JSON(), nullable=False),
        sa.Column("max_error", sa.Double(), nullable=False),
        sa.Column("per_tag", sa.Boolean(), nullable=False),
        sa.Column("rare_column", sa.Integer()),
        sa.Column("population", sa.BigInteger(), nullable=False),
        sa.Column("looks", sa.JSON(), nullable=False),
        sa.Column("frame", sa.JSON()),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.Column("settled", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audits"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audits_project", "audits", ["project_id"])
    op.create_table(
        "audit_images",
        *_owner("audit_images", "audit"),
        sa.Column("image_id", ID, nullable=False),
        sa.Column("row", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger()),
        sa.Column("confidence", sa.Double()),
        sa.Column("rare_score", sa.Double()),
        sa.Column("given", sa.JSON()),
        sa.Column("look", sa.SmallInteger()),
        sa.Column("replaced", sa.Boolean()),
        sa.PrimaryKeyConstraint("audit_id", "image_id", name="pk_audit_images"),
    )
    op.create_index("ix_audit_images_order", "audit_images", ["audit_id", "look", "position"])
    op.create_table(
        "trends",
        *_owner("trends", "project"),
        sa.Column("unseen", sa.JSON(), nullable=False),
        sa.Column("checkpoint", sa.JSON(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", name="pk_trends"),
    )
