"""The commands and their options. Each imports its work only when it runs, so that --help is instant."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import (
    backup_commands,
    cluster_command,
    connect_command,
    detect_command,
    exchange_commands,
    token_command,
)
from whichnext.cli import options as o
from whichnext.shared import limits
from whichnext.shared.errors import WhichnextError

app = typer.Typer(
    help="Which images should we label next?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.add_typer(detect_command.app)
app.add_typer(exchange_commands.app)
app.add_typer(backup_commands.app)
app.add_typer(cluster_command.app, name="cluster")
app.add_typer(connect_command.app, name="connect")
app.add_typer(token_command.app, name="token")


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

    places = {
        "data": data,
        "weights": weights,
        "cache": cache,
        "device": device,
        "runtime": runtime,
        "allow_root": allow_root,
    }
    settings = o.settings(**places, encoder=encoder, host=host, allow_host=allow_host, public_url=public_url)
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

    places = {
        "data": data,
        "weights": weights,
        "cache": cache,
        "device": device,
        "runtime": runtime,
        "allow_root": allow_root,
    }
    settings = o.settings(**places, encoder=encoder, host=host, allow_host=allow_host, public_url=public_url)
    port = 8000 + list(Service).index(name) if port is None else port
    if name is Service.COORDINATOR:
        serving.serve(settings, port, log_format, None)
    else:
        serving.serve_worker(name.value, settings, port, log_format, max_calls)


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


@app.command()
def simulate(
    dataset: Annotated[Path, typer.Argument(exists=True, help="Class folders, or a CSV of files or of features.")],
    task: o.Task = None,
    strategy: Annotated[str, o.option("strategy", "Separated by commas. Options: NAME:KEY=VALUE.")] = "auto,random",
    learner: Annotated[str, o.option("learner", "With options, as svm:kernel=linear.")] = "auto",
    encoder: o.Encoder = None,
    encoder_option: o.EncoderOption = None,
    crop: o.Crop = None,
    tiles: o.Tiles = None,
    batch: Annotated[int, o.option("batch", "Labels in each round.", min=1, max=limits.BATCH)] = 5,
    budget: Annotated[int | None, o.option("budget", "Labels in all. By default, 20 rounds' worth.", min=1)] = None,
    seeds: Annotated[int, o.option("seeds", "How many runs of each strategy.", min=1, max=1000)] = 3,
    start_per_class: Annotated[int, o.option("start-per-class", "Labels given before round one.", min=0)] = 0,
    test_share: Annotated[
        float, o.option("test-share", "Held out. 0 scores the rest of the pool.", min=0, max=0.9)
    ] = 0.28,
    noise: Annotated[float, o.option("noise", "The share of answers that are wrong.", min=0, max=1)] = 0,
    top_k: Annotated[
        int | None, o.option("top-k", "Score the best so many tags, not those at a threshold.", min=1)
    ] = None,
    hide_names: Annotated[bool, o.option("hide-names", "Keep the model from reading the class names.")] = False,
    label_column: Annotated[str | None, o.option("label-column", "In a CSV. By default `label`, or the first.")] = None,
    out: Annotated[Path, o.option("out", "The folder for the results.", file_okay=False)] = Path("simulation"),
    weights: o.Weights = None,
    cache: o.Cache = None,
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Replay known labels as the oracle, and report how each strategy learns."""
    from whichnext.cli import simulating

    config = o.project_settings(
        encoder=encoder, encoder_options=encoder_option, crop=crop, tiles=tiles, use_names=not hide_names, task=task
    )
    experiment = simulating.Experiment(
        strategy.split(","), learner, batch, budget, seeds, start_per_class, test_share, noise, top_k
    )
    simulating.simulate(
        o.settings(weights=weights, cache=cache, device=device, runtime=runtime),
        dataset,
        label_column,
        config,
        experiment,
        out,
    )


def main() -> None:
    try:
        app()
    except (WhichnextError, OSError) as error:
        sys.exit(f"Error: {error}")
