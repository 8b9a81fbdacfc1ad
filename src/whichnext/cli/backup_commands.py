"""`whichnext backup` and `whichnext restore`."""

from pathlib import Path
from typing import Annotated

import typer

from whichnext.cli import options as o

app = typer.Typer()

# Without a variable, since a WHICHNEXT_PROJECT that was set for other commands must not narrow a backup unnoticed.
Only = Annotated[str | None, typer.Option("--project", help="Only this project. By default, all.")]


@app.command()
def backup(
    dest: Annotated[str, typer.Argument(help="A new or empty folder.")], project: Only = None, data: o.Data = None
) -> None:
    """Save projects with their labels, images, vectors and models. The server may go on running."""
    from whichnext.cli import backing_up

    backing_up.backup(o.settings(data=data), _folder(dest), project)


@app.command()
def restore(
    source: Annotated[str, typer.Argument(help="A folder that `whichnext backup` wrote.")],
    project: Only = None,
    name: Annotated[str | None, typer.Option("--as", help="Another name for the one project.")] = None,
    data: o.Data = None,
) -> None:
    """Add a backup's projects to a deployment, on any database and store. It never replaces a project."""
    from whichnext.cli import backing_up

    backing_up.restore(o.settings(data=data), _folder(source), project, name)


def _folder(text: str) -> Path:
    if "://" in text:
        raise typer.BadParameter("A backup is a folder on this machine. Copy it to or from S3 with another tool.")
    return Path(text)
