"""The commands. Each imports its work only when it runs, so that --help is instant."""

import sys

import typer

from whichnext.cli import (
    backup_commands,
    cluster_command,
    connect_command,
    detect_command,
    exchange_commands,
    file_commands,
    serve_commands,
    simulate_command,
    token_command,
)
from whichnext.shared.errors import WhichnextError

app = typer.Typer(
    help="Which images should we label next?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(serve_commands.app)
app.add_typer(file_commands.app)
app.add_typer(simulate_command.app)
app.add_typer(detect_command.app)
app.add_typer(exchange_commands.app)
app.add_typer(backup_commands.app)
app.add_typer(cluster_command.app, name="cluster")
app.add_typer(connect_command.app, name="connect")
app.add_typer(token_command.app, name="token")


def main() -> None:
    try:
        app()
    except (WhichnextError, OSError) as error:
        sys.exit(f"Error: {error}")
