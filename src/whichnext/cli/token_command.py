"""`whichnext token`: the server's own, and those with a role."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichnext.cli import options as o

if TYPE_CHECKING:
    from whichnext.client.client import Client

app = typer.Typer()

_COLUMNS = ("id", "name", "role", "project", "annotator", "created_at", "created_by", "expires_at")


class Role(StrEnum):
    ADMINISTRATOR = "administrator"
    ANNOTATOR = "annotator"
    PREDICT = "predict"
    METRICS = "metrics"


@app.callback(invoke_without_command=True)
def token(context: typer.Context, data: o.Data = None) -> None:
    """Print the server's own token, which may do everything; or manage tokens that have a role."""
    context.obj = data
    if context.invoked_subcommand is None:
        print(o.settings(data=data).secret())


@app.command()
def create(
    context: typer.Context,
    role: Annotated[Role, o.option("role", "What it may do.")],
    project: Annotated[str | None, o.option("project", "The one project that it is for. By default, all.")] = None,
    annotator: Annotated[str | None, o.option("annotator", "With that role: the name on their answers.")] = None,
    name: Annotated[str | None, o.option("name", "What it is for, to know it in the list.")] = None,
    days: Annotated[float | None, o.option("days", "How long it lasts. By default, until it is revoked.")] = None,
    data: o.Data = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    with _client(data or context.obj) as client:
        made = client.create_token(
            role.value, name=name, project=project, annotator=annotator, expires_in=days and days * 86400
        )
    reach = "all projects" if made.project is None else f"the project {made.project!r}"
    print(f"Made token {made.id} for {reach}. It cannot be shown again.", file=sys.stderr)
    print(made.token)


@app.command("list")
def list_tokens(context: typer.Context, data: o.Data = None) -> None:
    """List the tokens as CSV, without their secrets. An empty project means all."""
    from whichnext.shared import spreadsheet

    with _client(data or context.obj) as client:
        found = [one.model_dump(mode="json") for one in client.tokens()]
    rows = [[one[column] or "" for column in _COLUMNS] for one in found]
    sys.stdout.buffer.write(spreadsheet.lines([_COLUMNS, *rows]).encode())


@app.command()
def revoke(
    context: typer.Context,
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `whichnext token list` gives it.")],
    keep_made: Annotated[bool, o.option("keep-made", "Keep the tokens that it made.")] = False,
    data: o.Data = None,
) -> None:
    """End a token at once, with the tokens that it made. Labels given with them stay."""
    with _client(data or context.obj) as client:
        client.revoke_token(token_id, keep_made=keep_made)


def _client(data: Path | None) -> "Client":
    from whichnext.cli.predicting import existing
    from whichnext.client.client import Client

    return Client.from_settings(existing(o.settings(data=data)), background=False)
