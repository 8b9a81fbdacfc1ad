"""`whichnext import-labels` and the exports: through the server that owns the data folder, or alone if none runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whichnext.cli import terminal
from whichnext.cli.predicting import existing
from whichnext.cli.terminal import console
from whichnext.client.client import Client
from whichnext.client.project import Project
from whichnext.shared.api.exchange import Include
from whichnext.shared.errors import Invalid
from whichnext.shared.settings import Settings


@contextmanager
def opened(settings: Settings, name: str, *, background: bool = False) -> Iterator[Project]:
    terminal.show_log()
    with Client.from_settings(existing(settings), retries=0, background=background) as client:
        yield client.project(name)


def import_labels(settings: Settings, name: str, file: Path, options: dict[str, Any]) -> None:
    """With background work, since the file waits for any import of images that was left unfinished."""
    with opened(settings, name, background=True) as project:
        try:
            report = project.import_labels(file, **options)
        except Invalid as refusal:
            if not refusal.errors:
                raise
            for problem in refusal.errors:
                console.print(f"{problem['place']}: {problem['error']}")
            raise Invalid(f"No label was saved. Rows to fix: {len(refusal.errors):,}.") from None
    for row in report.unmatched:
        console.print(f"{row.place}: {row.error}")
    print(f"Labels {'that would be ' * report.dry_run}saved: {report.accepted:,}")
    for title, value in (
        ("New classes", ", ".join(report.created_classes)),
        ("Left out as unmatched", len(report.unmatched)),
        ("Left out as given by a rule or a model", report.not_human),
    ):
        if value:
            print(f"{title}: {value}")


def export(settings: Settings, name: str, out: Path, form: str | None, include: Include) -> None:
    if form is None and out.suffix.lower() not in (".csv", ".jsonl"):
        raise Invalid(f"The name {out.name} does not tell the format. Give --format.")
    with opened(settings, name) as project:
        project.export(out, format=form or out.suffix[1:].lower(), include=include)
