"""`whichnext detect`: its options."""

import typer

app = typer.Typer()
