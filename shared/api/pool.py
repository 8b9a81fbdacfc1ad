"""Images, vectors and the jobs that import them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from whichnext.shared.api.base import Body, Items, Many, optional

ImageState = Literal["embedding", "failed", "unlabeled", "leased", "labeled", "skipped", "auto", "disputed"]

Source = Literal["human", "rule", "auto"]

# NaN and null pass here, so that they fail their own item and not the request.
Vector = Many[Annotated[float, Field(allow_inf_nan=True)] | None]


class Outcome(BaseModel):
    id: str
    status: Literal["added", "exists", "rejected"]
    error: str | None = optional()


class Outcomes(BaseModel):
    items: list[Outcome]


class Vectors(Body):
    ids: Many[str]
    vectors: Many[Vector]


class ImageInfo(BaseModel):
    id: str
    url: str | None
    state: ImageState
    label: str | None = optional()
    labels: list[str] | None = optional()
    source: Source | None = optional()
    error: str | None = optional()


class ImagePage(BaseModel):
    items: list[ImageInfo]
    next_cursor: str | None


class ImportItem(Body):
    id: str
    source: str


class Import(Body):
    source: str | None = Field(default=None, description="A folder or s3:// prefix below an allowed root.")
    items: Items[ImportItem] | None = None
    id_prefix: str = ""
    replace: bool = False
    copy_files: bool = Field(default=False, alias="copy", description="Keep a copy in the store.")
    labels_from_folders: bool = Field(default=False, description="Label each image that nobody answered yet.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.source is None) == (self.items is None):
            raise ValueError("give either `source` or `items`")
        return self


class ItemError(BaseModel):
    id: str
    error: str


class Job(BaseModel):
    id: str
    kind: str
    state: Literal["queued", "running", "done", "failed"]
    done: int
    total: int
    added: int
    passed_over: int = Field(description="Hidden files and folders, and files that are not images.")
    failed: int
    errors: list[ItemError] = Field(description="The first 1,000.")
    detail: str | None = Field(description="Why the job failed or is stalled.")


class JobList(BaseModel):
    items: list[Job]
