"""Boxes, particle detectors and what they find. Coordinates are pixels from the upright picture's top left corner."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Items, Many, Name, optional

BOXES_PER_IMAGE = 20_000
BOXES_PER_REQUEST = 500_000
LABELS_PER_DETECTOR = 20
DRAWINGS_PER_REQUEST = 32

Method = Literal["gentleboost", "pca"]
Pixels = Annotated[float, Field(ge=-1e7, le=1e7)]


class Box(Body):
    label: Name
    left: Pixels
    top: Pixels
    right: Pixels
    bottom: Pixels
    difficult: bool = Field(default=False, description="Neither an example nor background.")

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if min(self.right - self.left, self.bottom - self.top) < 1:
            raise ValueError("give edges in pixels, with right at least 1 past left, and bottom at least 1 past top")
        return self


class ImageBoxes(Body):
    id: str
    boxes: Many[Box] = Field(max_length=BOXES_PER_IMAGE, description="Empty for pure background.")
    width: int | None = Field(default=None, ge=1, description="Of the picture that was boxed; checked if given.")
    height: int | None = Field(default=None, ge=1)


class Boxes(Body):
    images: Many[ImageBoxes] = Field(min_length=1, max_length=limits.FILES_PER_REQUEST)

    @field_validator("images", mode="before")
    @classmethod
    def _few_boxes(cls, images: object) -> object:
        """Counted before any is built."""
        given = [one.get("boxes") for one in images if isinstance(one, dict)] if isinstance(images, list) else []
        if sum(len(boxes) for boxes in given if isinstance(boxes, list)) > BOXES_PER_REQUEST:
            raise ValueError(f"there are more boxes than the limit of {BOXES_PER_REQUEST:,}. Split the request")
        return images


class BoxesAccepted(BaseModel):
    images: int
    boxes: int


class StoredBoxes(ImageBoxes):
    stale: bool = Field(default=False, description="The file was replaced since, so training leaves it out.")


class BoxPage(BaseModel):
    items: list[StoredBoxes]
    next_cursor: str | None


class DetectorSettings(Body):
    method: Method = "gentleboost"
    stumps: int = Field(default=256, ge=1, le=2048)
    components: int = Field(default=1, ge=1, le=128, description="For `pca`.")
    mirror: bool = Field(default=True, description="An object's mirror image is the same kind of object.")


class DetectorRequest(DetectorSettings):
    labels: Many[Name] = Field(default=[], max_length=LABELS_PER_DETECTOR, description="By default, all.")


class Quality(BaseModel):
    """At the default threshold, which was chosen on these same images."""

    images: int
    boxes: int
    precision: float | None
    recall: float


class DetectorLabel(BaseModel):
    label: str
    boxes: int
    sizes: tuple[float, float] = Field(description="The smallest and largest object that is looked for, in pixels.")
    held_out: Quality | None = Field(description="Null if there were too few images to spare some.")


class DetectorInfo(BaseModel):
    version: int
    job: str
    created_at: datetime
    settings: DetectorSettings
    images: int
    labels: list[DetectorLabel]


class DetectorList(BaseModel):
    items: list[DetectorInfo]


class DetectInput(Body):
    ids: Items[str] | None = Field(default=None, description="Images in the pool.")
    sources: Items[str] | None = Field(default=None, description="Files below an allowed root.")

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.sources is None) == (self.ids is None):
            raise ValueError("give either `ids` or `sources`, or send multipart `files`")
        return self


class DetectQuery(Body):
    version: int | None = Field(default=None, ge=1, lt=2**31, description="By default, the newest.")
    label: list[Name] = Field(default=[], description="By default, all that the detector knows.")
    threshold: float = Field(default=0.5, ge=0.01, le=1, description="The least score to report.")
    magnification: float = Field(default=1, ge=0.1, le=10, description="Object size here, over that in training.")
    draw: bool = Field(default=False, description="Add a `drawing` to each item.")


class Found(BaseModel):
    label: str
    score: float
    left: float
    top: float
    right: float
    bottom: float


class ImageDetections(BaseModel):
    id: str
    width: int | None = optional()
    height: int | None = optional()
    count: int | None = optional()
    counts: dict[str, int] | None = optional()
    boxes: list[Found] | None = optional()
    drawing: str | None = optional()  # a JPEG, in Base64
    error: str | None = optional()


class Detections(BaseModel):
    detector_version: int
    detections: list[ImageDetections]
