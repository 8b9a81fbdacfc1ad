"""Batches, leases and labels."""

from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Items, Many, Name, optional
from whichnext.shared.api.pool import Source
from whichnext.shared.contracts.wire import Options

BatchState = Literal["ok", "embedding", "all_leased", "exhausted"]


class BatchRequest(Body):
    n: int = Field(default=10, json_schema_extra={"minimum": 1, "maximum": limits.BATCH})
    annotator: Name | None = None
    strategy: str | None = None
    strategy_options: Options | None = None
    lease_seconds: float = Field(default=600, ge=0, le=limits.LEASE_SECONDS)
    prefix: str | None = None
    added_after: AwareDatetime | None = None
    further_opinions: bool = Field(default=True, description="False for a caller that cannot choose who answers.")

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if not 1 <= self.n <= limits.BATCH:
            raise ValueError(f"n is {self.n}; it must be from 1 to the limit of {limits.BATCH}")
        return self


class Suggestion(BaseModel):
    label: str | None = Field(description="For tags, the likeliest of `labels`, or null if there is none.")
    labels: list[str] | None = optional()
    confidence: float

    @property
    def names(self) -> list[str]:
        return [self.label or ""] if self.labels is None else self.labels


class BatchItem(BaseModel):
    id: str
    url: str | None
    reason: str
    suggestion: Suggestion | None
    audit: int | None = optional()
    lease_expires_at: datetime | None


class Batch(BaseModel):
    items: list[BatchItem]
    strategy: str = Field(description="The one really used, which is `auto` while the one asked for cannot work.")
    model_version: int | None
    labels_behind: int
    state: BatchState


class Release(Body):
    ids: Items[str] | None = Field(default=None, description="By default, all that the annotator holds.")
    annotator: Name | None = None


class Renewal(Release):
    lease_seconds: float = Field(default=600, gt=0, le=limits.LEASE_SECONDS)


class Leases(BaseModel):
    ids: list[str] = Field(description="The leases that this call changed.")
    lease_expires_at: datetime | None


class LabelItem(Body):
    id: str
    label: str | None = None
    labels: Many[str] | None = None
    unknown: Many[str] = Field(default=[], description="With `labels`: tags that were not judged.")
    skip: bool = False

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if (self.label is not None) + (self.labels is not None) + self.skip != 1:
            raise ValueError("give exactly one of `label`, `labels` and `skip: true`")
        return self


class Labels(Body):
    annotator: Name | None = None
    labels: Items[LabelItem]
    final: bool = Field(default=False, description="A review's answers, which outrank all opinions.")


class Accepted(BaseModel):
    accepted: int


class LabelEvent(BaseModel):
    kind: Literal["label", "skip", "undo", "merge"]
    label: str | None
    labels: list[str] | None = optional()
    source: Source
    annotator: str | None
    created_at: datetime


class LabelHistory(BaseModel):
    items: list[LabelEvent]


class Said(BaseModel):
    annotator: str | None
    labels: list[str]


class Disagreement(BaseModel):
    id: str
    url: str | None
    consensus: list[str] | None = Field(description="What trains meanwhile; null where the annotators are tied.")
    opinions: list[Said]


class Disagreements(BaseModel):
    items: list[Disagreement]
    total: int


class AnnotatorInfo(BaseModel):
    name: str | None
    labels: int
    compared: int = Field(description="Pairs of their answer and another person's on the same image.")
    agreement: float | None = Field(description="The share of those pairs that are the same.")


class AnnotatorList(BaseModel):
    items: list[AnnotatorInfo]
