"""Looking over a project: progress, the map, search, and images to confirm in bulk."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Name
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.api.pool import ImageInfo
from whichnext.shared.api.projects import ClassInfo, Status

GRID_IMAGES = 200
SEARCH_RESULTS = 200


class LastAudit(BaseModel):
    id: int
    n: int
    open: bool
    max_error: float
    per_tag: bool
    unmeasured: list[str]


class Progress(BaseModel):
    uid: str = Field(description="Differs between two projects that had the same name.")
    status: Status
    classes: list[ClassInfo]
    agreement: list[bool] = Field(description="Whether each recent label equalled its suggestion, oldest first.")
    ruled: int = Field(description="How many of the labelled images have their label from a rule.")
    audit: LastAudit | None


class MapPoint(ImageInfo):
    x: float
    y: float
    suggestion: Suggestion | None = Field(description="For an image without a label that no open audit has drawn.")


class PoolMap(BaseModel):
    points: list[MapPoint]


class SearchInput(Body):
    text: Name | None = None
    id: str | None = Field(default=None, description="An image in the pool.")

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if (self.text is None) == (self.id is None):
            raise ValueError("give either `text` or `id`, or send one multipart part `files`")
        return self


class Match(ImageInfo):
    score: float = Field(description="The cosine to the query.")


class Matches(BaseModel):
    items: list[Match]


class GridRequest(Body):
    label: Name | None = Field(default=None, description="By default, the class that is suggested most.")
    n: int = Field(default=24, ge=1, le=GRID_IMAGES)
    annotator: Name | None = None
    lease_seconds: float = Field(default=600, gt=0, le=limits.LEASE_SECONDS)
    cursor: str = Field(default="0", pattern=r"^[0-9]{1,19}$", description="An earlier answer's `next_cursor`.")


class GridItem(BaseModel):
    id: str
    url: str | None
    confidence: float


class Grid(BaseModel):
    label: str | None
    items: list[GridItem] = Field(description="Surest first.")
    suggested: dict[str, int] = Field(description="For how many of the images looked at each class is suggested.")
    next_cursor: str | None = Field(description="Where to look next; null if all free images were looked at.")
    lease_expires_at: datetime


class Folder(BaseModel):
    name: str
    path: str


class FolderList(BaseModel):
    path: str | None = Field(description="Null for the list of allowed roots.")
    parent: str | None = Field(description="Null where it is not allowed.")
    folders: list[Folder]
    images: int = Field(description="Files with an image's suffix in this folder itself.")
    complete: bool = Field(description="False if the folder has too many entries to list.")


class Download(BaseModel):
    query: str = Field(description="In place of the token and the query, for a minute, on GET of that one route.")


class DownloadRequest(Body):
    route: str = Field(pattern=r"^export(/model)?$")
    query: dict[str, str] = Field(default={}, max_length=20, fail_fast=True)
