"""Tokens that expire, and audits that each project numbers for itself."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("expires_at", sa.Double()))
    op.add_column("audits", sa.Column("number", sa.BigInteger()))
    op.execute("UPDATE audits SET number = id")
