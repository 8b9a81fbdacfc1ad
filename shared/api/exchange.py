"""Labels and models as files."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from whichnext.shared.api.base import Body, Name

Include = Literal["human", "auto", "all"]
ModelInput = Literal["pixels", "vectors"]


def _unless_empty(default: Any, description: str) -> Any:
    return Field(default=default, exclude_if=lambda value: not value, description=description)


class LabelImportOptions(Body):
    annotator: Name | None = Field(default=None, description="In place of those that the file names.")
    format: str | None = Field(default=None, description="As for an export. By default, told from the content.")
    id_column: str | None = Field(default=None, description="The column or key that names the image.")
    label_column: str | None = Field(default=None, description="The column, key or control that holds the label.")
    create_classes: bool = False
    skip_unmatched: bool = Field(default=False, description="Leave out rows that name no image, or several.")
    dry_run: bool = False


class RowProblem(BaseModel):
    place: str
    error: str


class LabelImport(BaseModel):
    accepted: int
    dry_run: bool = _unless_empty(False, "Nothing was saved.")
    created_classes: list[str] = _unless_empty([], "In order.")
    unmatched: list[RowProblem] = _unless_empty([], "Every row that `skip_unmatched` left out.")
    not_human: int = _unless_empty(0, "Labels that a rule or a model gave, which are never imported.")
