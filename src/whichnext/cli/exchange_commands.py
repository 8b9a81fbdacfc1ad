"""Commands that move labels and models in and out: their options."""

import typer

app = typer.Typer()
