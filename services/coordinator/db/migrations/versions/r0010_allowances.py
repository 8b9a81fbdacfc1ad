"""A project's roots, quotas and usage, and the request that caused a job."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("projects", sa.Column("allowance", sa.JSON()))
    for counter in ("image_count", "file_bytes"):
        op.add_column("projects", sa.Column(counter, sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE projects SET image_count = (SELECT count(*) FROM images WHERE project_id = projects.id), "
        "file_bytes = (SELECT coalesce(sum(size), 0) FROM images WHERE project_id = projects.id AND path IS NULL)"
    )
    op.add_column("jobs", sa.Column("request_id", sa.Text()))
