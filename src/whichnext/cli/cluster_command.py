"""`whichnext cluster` and its options."""

from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer(help="Run a Dask cluster at WHICHNEXT_DASK_URL.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def scheduler() -> None:
    """Hand shards to the workers. It listens at WHICHNEXT_DASK_URL."""
    from whichnext.cli import clustering

    clustering.schedule(o.settings())


@app.command()
def worker(
    cores: Annotated[int | None, o.option("cores", "How many cores it uses. By default, all.", min=1)] = None,
    data: o.Data = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
    device: o.Device = None,
    runtime: o.Runtime = None,
) -> None:
    """Embed and predict shards. It waits for the scheduler, and starts again after a crash."""
    from whichnext.cli import clustering

    clustering.work(o.settings(cores=cores, data=data, weights=weights, cache=cache, device=device, runtime=runtime))
