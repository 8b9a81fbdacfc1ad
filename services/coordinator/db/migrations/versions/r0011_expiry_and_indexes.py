"""Tokens that expire, and audits that each project numbers for itself."""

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
