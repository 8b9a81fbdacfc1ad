"""Model versions and their predictions."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from whichnext.shared import spreadsheet
from whichnext.shared.api.base import Body, Items, optional
from whichnext.shared.api.pool import Vector
from whichnext.shared.contracts.wire import Options


class TrainRequest(Body):
    learner: str | None = Field(default=None, description="Becomes the project's learner.")
    learner_options: Options | None = None


class VersionInfo(BaseModel):
    version: int
    learner: str
    labels: int
    created_at: datetime
    classes: list[str]
    encoder: str
    seed: int
    thresholds: dict[str, float] | None = optional()


class VersionList(BaseModel):
    items: list[VersionInfo]
    serving: int | None
    pinned: bool


class Serving(Body):
    version: Annotated[int, Field(ge=1, lt=2**31)] | Literal["latest"]


class PredictInput(Body):
    ids: Items[str] | None = Field(default=None, description="Images in the pool, or names for `vectors`.")
    sources: Items[str] | None = Field(default=None, description="Files below an allowed root.")
    vectors: Items[Vector] | None = None

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.sources is None) == (self.ids is None and self.vectors is None):
            raise ValueError("give one of `ids`, `sources` and `vectors`, or send multipart `files`")
        if self.ids is not None and self.vectors is not None and len(self.ids) != len(self.vectors):
            raise ValueError(f"there are {len(self.ids)} ids for {len(self.vectors)} vectors")
        return self


class BulkPrediction(Body):
    version: int | None = Field(default=None, ge=1, lt=2**31, description="By default the serving one.")
    top_k: int | None = Field(default=None, ge=1, lt=2**31, description="As for /predict.")


class Influence(BaseModel):
    name: str
    score: float = Field(description="The detector's.")
    effect: float = Field(description="How far the predicted class's score would fall without this object.")


class Prediction(BaseModel):
    id: str
    label: str | None = optional()
    labels: list[str] | None = optional()
    confidence: float | None = optional()
    scores: dict[str, float] | None = optional()
    novel: bool | None = optional()  # it fits no class, whatever the confidence
    novelty: float | None = optional()  # 0 for a typical image of the pool; novel from 1 on
    objects: list[Influence] | None = optional()
    error: str | None = optional()
    kept: bool | None = optional()
    kept_as: str | None = optional()
    reason: str | None = optional()

    def cells(self) -> tuple[str, str]:
        """The label and the confidence, for a CSV file."""
        label = (self.label or "") if self.labels is None else spreadsheet.tags_cell(sorted(self.labels))
        return label, "" if self.confidence is None else f"{self.confidence:.4f}"


class Predictions(BaseModel):
    model_version: int | None
    predictions: list[Prediction]
