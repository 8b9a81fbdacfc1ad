"""`whichnext serve` and `whichnext service`: their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer()


class Service(StrEnum):
    COORDINATOR = "coordinator"
    FEATURE_EXTRACTION = "feature-extraction"
    MODEL_TRAINING = "model-training"
    QUERY_STRATEGY = "query-strategy"


@app.command()
def serve(
    folder: Annotated[
        Path | None, typer.Argument(envvar="WHICHNEXT_FOLDER", exists=True, file_okay=False, help="Images to import.")
    ] = None,
    classes: Annotated[str | None, o.option("classes", "Class names, separated by commas.")] = None,
    task: o.Task = None,
    encoder: o.Encoder = None,
    encoder_option: o.EncoderOption = None,
    crop: o.Crop = None,
    tiles: o.Tiles = None,
    port: Annotated[int, o.option("port", "0 takes any free port.", min=0, max=65535)] = 8000,
    host: o.Host = "127.0.0.1",
    data: o.Data = None,
    project: o.Project = "default",
    watch: Annotated[bool, o.option("watch", "Import new files in FOLDER once they are whole.")] = False,
    labels_from_folders: Annotated[
        bool, o.option("labels-from-folders", "Label each image with the name of its folder.")
    ] = False,
    demo: Annotated[bool, o.option("demo", "Serve 600 handwritten digits, from a data folder of their own.")] = False,
    allow_root: o.AllowRoot = None,
    allow_host: o.AllowHost = None,
    public_url: o.PublicUrl = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
    log_format: o.LogFormat = "text",
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Run all four services in one process."""
    from whichnext.cli import serving

    settings = o.settings(
        data=data,
        weights=weights,
        cache=cache,
        device=device,
        runtime=runtime,
        allow_root=allow_root,
        encoder=encoder,
        host=host,
        allow_host=allow_host,
        public_url=public_url,
    )
    change = o.project_settings(
        classes=classes, task=task, encoder=encoder, encoder_options=encoder_option, crop=crop, tiles=tiles
    )
    serving.serve(settings, port, log_format, serving.Start(project, change, folder, watch, demo, labels_from_folders))


@app.command()
def service(
    name: Service,
    port: Annotated[
        int | None, o.option("port", "By default 8000 to 8003, in the order above.", min=0, max=65535)
    ] = None,
    host: o.Host = "127.0.0.1",
    data: o.Data = None,
    encoder: o.Encoder = None,
    allow_root: o.AllowRoot = None,
    allow_host: o.AllowHost = None,
    public_url: o.PublicUrl = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
    log_format: o.LogFormat = "json",
    max_calls: o.MaxCalls = None,
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Run one service of a split deployment."""
    from whichnext.cli import serving

    settings = o.settings(
        data=data,
        weights=weights,
        cache=cache,
        device=device,
        runtime=runtime,
        allow_root=allow_root,
        encoder=encoder,
        host=host,
        allow_host=allow_host,
        public_url=public_url,
    )
    port = 8000 + list(Service).index(name) if port is None else port
    if name is Service.COORDINATOR:
        serving.serve(settings, port, log_format, None)
    else:
        serving.serve_worker(name.value, settings, port, log_format, max_calls)
