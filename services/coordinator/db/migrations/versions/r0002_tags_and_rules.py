"""Several tags for an image, and labels from rules."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
