"""`whichnext connect`: its options. A platform's credentials come only from the environment."""

import os
from typing import Annotated

import typer

from whichnext.cli import options as o
from whichnext.shared import limits

app = typer.Typer(help="Label in another platform.", no_args_is_help=True, rich_markup_mode=None)

Url = Annotated[str, o.option("url", "The platform's address.")]
Title = Annotated[str | None, o.option("title", "The project there, by title or number. By default, as --project.")]
Server = Annotated[str | None, o.option("server", "A whichnext server, with WHICHNEXT_TOKEN, in place of --data.")]
Window = Annotated[int, o.option("window", "How many open tasks to keep there.", min=1, max=limits.BATCH)]
Interval = Annotated[float, o.option("interval", "Seconds between looks at the platform.", min=0.1, max=3600)]
Forget = Annotated[bool, o.option("forget-deleted", "Withdraw the labels of a finished task that is deleted there.")]
Once = Annotated[bool, o.option("once", "Make one pass, and exit with 1 if an answer could not be used.")]


@app.command("label-studio")
def label_studio(
    url: Url,
    project: o.Project = "default",
    title: Title = None,
    window: Window = 10,
    interval: Interval = 1,
    forget_deleted: Forget = False,
    once: Once = False,
    server: Server = None,
    data: o.Data = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
) -> None:
    """Keep our next images queued in Label Studio, and bring the answers back. Set LABEL_STUDIO_API_KEY."""
    from whichnext.cli import connecting
    from whichnext.connectors.label_studio import LabelStudio
    from whichnext.connectors.label_studio_access import TOKEN_VARIABLE

    platform = LabelStudio(url, os.environ.get(TOKEN_VARIABLE, ""))
    ours = server or o.settings(data=data, weights=weights, cache=cache)
    connecting.run(ours, project, platform, title, connecting.Options(window, forget_deleted), interval, once=once)


@app.command()
def cvat(
    url: Url,
    project: o.Project = "default",
    title: Title = None,
    organization: Annotated[str | None, o.option("organization", "Its short name in CVAT.")] = None,
    batch: Annotated[int, o.option("batch", "Images in each task.", min=1, max=limits.BATCH)] = 25,
    window: Window = 2,
    interval: Interval = 5,
    forget_deleted: Forget = False,
    once: Once = False,
    server: Server = None,
    data: o.Data = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
) -> None:
    """Make a CVAT task of each batch, and take labels from completed jobs.

    Set CVAT_ACCESS_TOKEN, or CVAT_USERNAME and CVAT_PASSWORD.
    """
    from whichnext.cli import connecting
    from whichnext.connectors.cvat import TOKEN_VARIABLE, Cvat

    token, user = os.environ.get(TOKEN_VARIABLE, ""), os.environ.get("CVAT_USERNAME")
    credentials = (user, os.environ.get("CVAT_PASSWORD", "")) if user and not token else token
    platform = Cvat(url, credentials, batch, organization)
    ours = server or o.settings(data=data, weights=weights, cache=cache)
    connecting.run(ours, project, platform, title, connecting.Options(window, forget_deleted), interval, once=once)
