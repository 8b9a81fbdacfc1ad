"""`whichnext embed` and `whichnext predict`: their options."""

from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer()


@app.command()
def embed(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    out: Annotated[Path, o.option("out", "The .npz file to write.", dir_okay=False)],
    encoder: o.Encoder = None,
    encoder_option: o.EncoderOption = None,
    crop: o.Crop = None,
    tiles: o.Tiles = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Turn a folder's images into vectors, with no server."""
    from whichnext.cli import embedding

    embedding.embed(
        o.settings(weights=weights, cache=cache, device=device, runtime=runtime),
        folder,
        out,
        o.project_settings(encoder=encoder, encoder_options=encoder_option, crop=crop, tiles=tiles),
    )


@app.command()
def predict(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Image files, or folders of them.")],
    data: o.Data = None,
    project: o.Project = "default",
    weights: o.Weights = None,
    cache: o.Cache = None,
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Label files with the serving model, as CSV on standard output."""
    from whichnext.cli import predicting

    if not predicting.predict(
        o.settings(data=data, weights=weights, cache=cache, device=device, runtime=runtime), project, paths
    ):
        raise typer.Exit(1)
