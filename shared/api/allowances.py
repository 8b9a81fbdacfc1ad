"""What one project may read and hold."""

from typing import Annotated

from pydantic import BaseModel, Field

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Many

Amount = Annotated[int, Field(ge=0, lt=2**63)]


class Quota(Body):
    images: Amount | None = Field(default=None, description="Null for no limit.")
    bytes: Amount | None = Field(default=None, description="Of stored files and vectors. Null for no limit.")


class Allowance(Quota):
    """In a change, what is left out stays as it is."""

    roots: Many[Annotated[str, Field(min_length=1)]] | None = Field(
        default=None,
        max_length=limits.PROJECT_ROOTS,
        description="Folders or s3:// prefixes within the server's roots. The project reads from these alone. "
        "With null it reads from all of the server's, but not for a token that is limited to it.",
    )


class Usage(BaseModel):
    images: int
    bytes: int = Field(description="Of files, a vector for each image, and models and old vectors beyond 64 MiB.")
