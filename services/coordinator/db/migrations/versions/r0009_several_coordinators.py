"""Leases by which several coordinators share jobs and webhooks."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("attempt", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("held_until", sa.Double()))
    op.add_column("webhooks", sa.Column("held_until", sa.Double()))
