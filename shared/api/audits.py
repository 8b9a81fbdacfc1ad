"""Audits, and advice on what to do next."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Name, optional

MAX_ERROR = 0.05

ErrorBound = Annotated[float, Field(ge=0.001, le=0.5)]


class Extension(Body):
    n: int = Field(ge=1, le=limits.AUDIT_IMAGES, description="How many images to draw.")


class AuditRequest(Extension):
    max_error: ErrorBound = Field(default=MAX_ERROR, description="The most error among automatic labels.")
    per_tag: bool = Field(default=False, description="Bound each tag's error, not the share of images with any.")
    rare_class: Name | None = Field(default=None, description="Spend half the sample on bounding its recall.")


class Estimate(BaseModel):
    estimate: float | None
    low: float | None = Field(description="Exact, at 95% or more. An open audit gives no bound.")
    high: float | None


class RareRecall(BaseModel):
    name: str
    estimate: float | None
    low: float


class AutoLabel(BaseModel):
    threshold: float
    count: int


class ClassFigures(BaseModel):
    name: str
    audited: int = Field(description="Images of the random sample that people gave this class.")
    precision: float | None
    recall: float | None


class Confusion(BaseModel):
    true: str
    predicted: str
    count: int


class Findings(BaseModel):
    state: Literal["open", "done"] = "open"
    labeled: int = 0
    skipped: int = Field(default=0, description="Skipped, deleted, replaced or disputed. Each counts as an error.")
    accuracy: Estimate = Estimate(estimate=None, low=None, high=None)
    auto_label: AutoLabel | None = None
    rare_recall: RareRecall | None = optional()
    classes: list[ClassFigures] = []
    confusion: list[Confusion] = Field(default=[], description="The cells that are not 0; none for tags.")
    unmeasured: list[str] = Field(default=[], description="Classes that the bound does not speak for.")


class Audit(Findings):
    id: int
    model_version: int
    n: int
    population: int
    max_error: float
    per_tag: bool
    extensions_left: int
    more_labels: int | None = Field(description="How many the wanted bound would take, if errors go on as they have.")
    note: str
    created_at: datetime


class AuditList(BaseModel):
    items: list[Audit]


class Advice(BaseModel):
    action: Literal["keep_labelling", "audit_now", "done"]
    reason: str
    audit_size: int | None = optional()
