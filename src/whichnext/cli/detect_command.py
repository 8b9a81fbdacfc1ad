"""`whichnext detect`: its options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer()


class Method(StrEnum):
    GENTLEBOOST = "gentleboost"
    PCA = "pca"


@app.command()
def detect(
    paths: Annotated[list[Path] | None, typer.Argument(exists=True, help="Image files, or folders of them.")] = None,
    train: Annotated[
        Path | None,
        o.option("train", "First train on this folder of images and VOC XML.", exists=True, file_okay=False),
    ] = None,
    split: Annotated[str | None, o.option("split", "Take only the images in ImageSets/Main/SPLIT.txt.")] = None,
    replace: Annotated[bool, o.option("replace", "Take images that have changed since the last --train.")] = False,
    method: Annotated[Method | None, o.option("method", "For --train. By default, gentleboost.")] = None,
    stumps: Annotated[int | None, o.option("stumps", "For --train. By default, 256.")] = None,
    no_mirror: Annotated[bool, o.option("no-mirror", "For --train: a mirror image is another object.")] = False,
    label: Annotated[list[str] | None, o.option("label", "A kind of object. By default, all.")] = None,
    detector: Annotated[int | None, o.option("detector", "Its version. By default, the newest.")] = None,
    threshold: Annotated[float, o.option("threshold", "The least score to report.")] = 0.5,
    magnification: Annotated[float, o.option("magnification", "Object size here, over that in training.")] = 1,
    counts: Annotated[bool, o.option("counts", "Print a count for each image and label, and no boxes.")] = False,
    draw: Annotated[Path | None, o.option("draw", "Write the images here with their boxes.", file_okay=False)] = None,
    data: o.Data = None,
    project: o.Project = "particles",
) -> None:
    """Find and count particles, as CSV on standard output."""
    from whichnext.cli import detecting
    from whichnext.shared.api.detection import DetectorRequest, DetectQuery
    from whichnext.shared.errors import Invalid
    from whichnext.shared.options import parse

    if not train and (not paths or split or replace or method or stumps or no_mirror):
        raise Invalid("Name images to search, or a folder to --train on. The options of training need --train.")
    given = {"labels": label, "method": method, "stumps": stumps, "mirror": not no_mirror}
    request = parse(DetectorRequest, {name: value for name, value in given.items() if value is not None})
    search = {"version": detector, "label": label or [], "threshold": threshold, "magnification": magnification}
    query = parse(DetectQuery, {**search, "draw": draw is not None})
    training = detecting.Training(train, split, replace, request) if train else None
    if not detecting.run(o.settings(data=data), project, training, paths or [], query, counts, draw):
        raise typer.Exit(1)
