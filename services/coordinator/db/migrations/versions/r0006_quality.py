"""Labels that were confirmed in review."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "confirmations",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("last_event", ID, nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("labels", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_confirmations_image_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name="fk_confirmations_project_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image_id", name="pk_confirmations"),
    )
    op.create_index("ix_confirmations_project", "confirmations", ["project_id"])
