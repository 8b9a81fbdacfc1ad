"""Messages and progress bars, on standard error."""

import logging

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from whichnext.shared import logs

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Lines(logging.Handler):
    """Through the console, so that a line does not tear a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(self.format(record))


def show_log(form: logging.Formatter | None = None, *, requests: bool = False) -> None:
    """With `requests`, a line for each one too."""
    handler = logging.StreamHandler() if requests else _Lines()
    handler.setFormatter(form or logs.TextLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(capture=requests)
    logging.getLogger("whichnext").setLevel(logging.INFO)
    logging.getLogger(logs.REQUESTS).disabled = not requests


def progress() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
