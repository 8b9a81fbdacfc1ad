"""`whichnext predict`: through the server that owns the data folder, or by itself if none runs."""

import sys
from pathlib import Path

from whichnext.cli import terminal
from whichnext.client import files
from whichnext.client.client import Client
from whichnext.shared import spreadsheet
from whichnext.shared.api.models import Prediction
from whichnext.shared.errors import NotFound
from whichnext.shared.settings import Settings

_HEADER = ["id", "label", "confidence", "error", "objects"]


def existing(settings: Settings) -> Settings:
    if not (settings.database_url or settings.data.is_dir()):
        raise NotFound(f"There is no data folder {settings.data}. Give the --data that `whichnext serve` used.")
    return settings


def predict(settings: Settings, name: str, paths: list[Path]) -> bool:
    """False if any file failed. All rows come from one model version."""
    terminal.show_log()
    entries = [
        ((path / below if path.is_dir() else path).as_posix(), content)
        for path in paths
        for below, content in files.entries(path)
    ]
    succeeded = True
    with Client.from_settings(existing(settings), retries=0, background=False) as client, terminal.progress() as bars:
        project = client.project(name)
        bar, width = bars.add_task("Predicting", total=len(entries)), 0
        for part in project.predict_in_parts(entries, top_k=1 if project.status().task == "single" else None):
            rows = [*([] if width else [_HEADER]), *map(_row, part.predictions)]
            width = width or len(_HEADER) - all(item.objects is None for item in part.predictions)
            sys.stdout.buffer.write(spreadsheet.lines(row[:width] for row in rows).encode())
            succeeded &= all(item.error is None for item in part.predictions)
            bars.advance(bar, len(part.predictions))
    return succeeded


def _row(item: Prediction) -> list[str]:
    objects = spreadsheet.tags_cell([found.name for found in item.objects or ()])
    return [item.id, *item.cells(), item.error or "", objects]
