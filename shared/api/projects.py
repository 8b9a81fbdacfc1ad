"""Projects and their classes."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from whichnext.shared import limits
from whichnext.shared.api.allowances import Quota, Usage
from whichnext.shared.api.audits import Advice
from whichnext.shared.api.base import Body, Many, Name
from whichnext.shared.contracts.extraction import EncoderChoice, Framing
from whichnext.shared.contracts.strategy import DEFAULT_STRATEGY
from whichnext.shared.contracts.wire import Options, Task

Share = Annotated[float, Field(ge=0, le=1)]
TileCount = Annotated[int, Field(ge=1, le=8)]


class ProjectConfig(Body):
    task: Task = "single"
    encoder: str = ""
    encoder_options: Options = {}
    crop: tuple[Share, Share, Share, Share] | None = Field(
        default=None, description="The part to look at: left, top, right, bottom, as shares of each picture."
    )
    tiles: tuple[TileCount, TileCount] | None = Field(default=None, description="Columns and rows.")
    learner: str = "auto"
    learner_options: Options = {}
    strategy: str = DEFAULT_STRATEGY
    strategy_options: Options = {}
    use_names: bool = Field(default=True, description="Let what the class names mean guide the model.")
    thresholds: dict[Name, Share] = Field(
        default={}, fail_fast=True, description="The score from which a class or tag is given."
    )
    rules: Many[Annotated[str, Field(max_length=limits.RULE_LENGTH)]] = Field(
        default=[], max_length=limits.RULES, description='Such as "sofa or tv, and no car: indoor".'
    )
    opinions: int = Field(default=1, ge=1, le=limits.OPINIONS, description="How many people label an image.")
    opinions_on: Literal["all", "doubtful"] | Share = Field(default="all", description="Which images, or what share.")
    stream_budget: Share = Field(default=0.05, description="The share of streamed images that may be kept.")
    seed: int = Field(default=0, ge=0, lt=2**32)

    @field_validator("crop")
    @classmethod
    def _has_area(cls, crop: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if crop and min(crop[2] - crop[0], crop[3] - crop[1]) < 0.01:
            raise ValueError("give left, top, right, bottom, at least 0.01 wide and high")
        return crop

    def encoder_choice(self) -> EncoderChoice:
        tiles = None if self.tiles == (1, 1) else self.tiles
        return EncoderChoice(
            name=self.encoder, options=self.encoder_options, framing=Framing(crop=self.crop, tiles=tiles)
        )


class ProjectChange(ProjectConfig):
    """What is left out stays as it is."""

    classes: Many[Name] = Field(default=[], max_length=limits.CLASSES)


class Counts(BaseModel):
    images: int
    embedded: int
    failed: int
    labeled: int
    skipped: int
    leased: int
    auto: int = Field(description="Labelled by the model, under the last audit's bound.")
    disputed: int = Field(description="Their annotators are tied, so they have no label until reviewed.")


class Status(ProjectConfig):
    name: str
    classes: list[str]
    encoder_identity: str | None
    counts: Counts
    usage: Usage
    quota: Quota
    advice: Advice
    model_version: int | None = Field(description="The version that /predict answers with.")
    problem: str | None = Field(description="Why embedding is stalled, if it is.")


class ProjectList(BaseModel):
    items: list[Status]


class ClassInfo(BaseModel):
    name: str
    labeled: int


class ClassList(BaseModel):
    items: list[ClassInfo]


class ClassChoice(Body):
    name: Name


class ClassRename(ClassChoice):
    to: Name


class ClassMerge(ClassChoice):
    into: Name
