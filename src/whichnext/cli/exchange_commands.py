"""Commands that move labels and models in and out: their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer()

_USUAL_URL = "http://127.0.0.1:8000"  # of pictures, while no server runs that could say
_FORMATS = "csv, jsonl, label-studio, cvat, coco or folders"


class Include(StrEnum):
    HUMAN = "human"
    AUTO = "auto"
    ALL = "all"


class ModelInput(StrEnum):
    PIXELS = "pixels"
    VECTORS = "vectors"


@app.command()
def import_labels(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="CSV, or an export of ours, Label Studio's or CVAT's.")
    ],
    form: Annotated[str | None, o.option("format", f"{_FORMATS}. By default, told from the content.")] = None,
    id_column: Annotated[str | None, o.option("id-column", "The column or key that names the image.")] = None,
    label_column: Annotated[str | None, o.option("label-column", "The column, key or control with the label.")] = None,
    annotator: Annotated[str | None, o.option("annotator", "In place of those that the file names.")] = None,
    create_classes: Annotated[bool, o.option("create-classes", "Add the classes that the project lacks.")] = False,
    skip_unmatched: Annotated[bool, o.option("skip-unmatched", "Leave out rows that name no one image.")] = False,
    dry_run: Annotated[bool, o.option("dry-run", "Check the file, and save nothing.")] = False,
    data: o.Data = None,
    project: o.Project = "default",
    weights: o.Weights = None,
    cache: o.Cache = None,
) -> None:
    """Take labels from a file. None is saved unless every row is right."""
    from whichnext.cli import exchanging

    columns = {"format": form, "id_column": id_column, "label_column": label_column, "annotator": annotator}
    switches = {"create_classes": create_classes, "skip_unmatched": skip_unmatched, "dry_run": dry_run}
    exchanging.import_labels(o.settings(data=data, weights=weights, cache=cache), project, file, columns | switches)


@app.command()
def export(
    out: Annotated[Path, o.option("out", "The file to write.", dir_okay=False)],
    form: Annotated[str | None, o.option("format", f"{_FORMATS}. Needless for a .csv or .jsonl file.")] = None,
    include: Annotated[Include, o.option("include", "Labels by people, by other sources, or both.")] = Include.HUMAN,
    data: o.Data = None,
    project: o.Project = "default",
    public_url: o.PublicUrl = None,
) -> None:
    """Write the labels to a file."""
    from whichnext.cli import exchanging

    exchanging.export(o.settings(data=data, public_url=public_url or _USUAL_URL), project, out, form, include.value)


@app.command()
def export_model(
    out: Annotated[Path, o.option("out", "The .onnx file to write.", dir_okay=False)],
    version: Annotated[int | None, o.option("model-version", "By default, the serving one.", min=1)] = None,
    takes: Annotated[ModelInput | None, o.option("input", "By default pixels, unless the encoder is external.")] = None,
    portable: Annotated[bool, o.option("portable", "Standard operators only; agrees less closely.")] = False,
    data: o.Data = None,
    project: o.Project = "default",
    weights: o.Weights = None,
    cache: o.Cache = None,
) -> None:
    """Write the model as one ONNX file, from pixels to class probabilities."""
    from whichnext.cli import exchanging

    with exchanging.opened(o.settings(data=data, weights=weights, cache=cache), project) as opened:
        opened.export_model(out, version=version, input=takes.value if takes else None, portable=portable)
