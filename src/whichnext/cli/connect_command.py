"""`whichnext connect`: its options."""

import typer

app = typer.Typer(help="Label in another platform.", no_args_is_help=True, rich_markup_mode=None)
