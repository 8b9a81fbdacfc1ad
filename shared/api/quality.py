"""Likely wrong labels, duplicates, and images that fit no class."""

from typing import Literal

from pydantic import BaseModel, Field

from whichnext.shared.api.base import Body, Items, optional
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.api.pool import ImageInfo, Source

GROUP_MEMBERS = 100


class LabelIssue(BaseModel):
    id: str
    url: str | None
    label: str | None = Field(description="As it stands. Of tags, the likeliest to be there by mistake, if any is.")
    suggested: str | None = Field(description="The likeliest other class. Of tags, the likeliest missing, if any is.")
    score: float = Field(description="The estimated chance that the label is wrong.")
    labels: list[str] | None = optional()
    suggested_labels: list[str] | None = optional()
    unknown: list[str] | None = optional()
    source: Source


class LabelIssues(BaseModel):
    items: list[LabelIssue]
    model_version: int | None


class Confirmation(Body):
    ids: Items[str] = Field(description="Labelled images whose labels were looked at and are right.")


class DuplicateGroup(BaseModel):
    id: str = Field(description="That of its first image.")
    kind: Literal["exact", "near"] = Field(description="`exact` if all have the same bytes or the same vector.")
    size: int
    images: list[ImageInfo] = Field(description=f"Oldest first, and at most {GROUP_MEMBERS}.")


class Duplicates(BaseModel):
    items: list[DuplicateGroup]
    next_cursor: str | None
    complete: bool = Field(description="False while a large pool is still being searched. Ask again then.")
    groups: int = Field(description="In the whole pool.")
    redundant: int = Field(description="Images in the whole pool beyond the first of each group.")


class NovelImage(ImageInfo):
    novelty: float = Field(description="How badly it fits every class: 0 for a typical image of the pool.")
    novel: bool = Field(description="Whether `novelty` is 1 or more.")
    suggestion: Suggestion


class NovelImages(BaseModel):
    items: list[NovelImage]
    model_version: int | None
