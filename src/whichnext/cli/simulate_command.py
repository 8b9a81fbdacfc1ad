"""`whichnext simulate`: its options."""

from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o
from whichnext.shared import limits

app = typer.Typer()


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
