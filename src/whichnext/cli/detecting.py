"""`whichnext detect`: through the server that owns the data folder, or by itself if none runs."""

import base64
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from whichnext.cli import terminal, voc_folder
from whichnext.cli.predicting import existing
from whichnext.client import files
from whichnext.client.client import Client
from whichnext.client.project import Project
from whichnext.shared import spreadsheet
from whichnext.shared.api.detection import DetectorInfo, DetectorRequest, DetectQuery, ImageDetections
from whichnext.shared.contracts.extraction import EXTERNAL
from whichnext.shared.errors import Invalid, NotFound
from whichnext.shared.files import whole_file
from whichnext.shared.settings import Settings

_DRAWN = ".boxes.jpg"
_BOX_COLUMNS = ["id", "label", "score", "left", "top", "right", "bottom", "count", "error"]
_COUNT_COLUMNS = ["id", "label", "count", "error"]


@dataclass(frozen=True)
class Training:
    folder: Path
    split: str | None
    replace: bool
    request: DetectorRequest


def run(
    settings: Settings,
    name: str,
    training: Training | None,
    paths: list[Path],
    query: DetectQuery,
    counts: bool,
    draw: Path | None,
) -> bool:
    """False if any file failed."""
    terminal.show_log()
    entries = [
        ((path / below if path.is_dir() else path).as_posix(), below, content)
        for path in paths
        for below, content in files.entries(path)
        if not (path.is_dir() and below.endswith(_DRAWN))
    ]
    settings, succeeded = settings if training else existing(settings), True
    with Client.from_settings(settings, retries=0, background=training is not None) as client:
        if name not in {status.name for status in client.projects()}:
            if not training:
                raise NotFound(f"There is no project {name!r}. Train a detector with --train, or give --project.")
            client.project(name, encoder=EXTERNAL)  # detection needs no embedding, and so no download
        project = client.project(name)
        if training:
            version, succeeded = _train(project, training)
            query = query.model_copy(update={"version": query.version or version})
        header, taken = [_COUNT_COLUMNS if counts else _BOX_COLUMNS], Counter[Path]()
        found = project.detect([(shown, content) for shown, _, content in entries], **query.model_dump())
        with terminal.progress() as bars:
            for (_, below, _), item in bars.track(
                zip(entries, found, strict=True), len(entries), description="Searching"
            ):
                rows = _count_rows(item) if counts else _box_rows(item)
                sys.stdout.buffer.write(spreadsheet.lines(header + rows).encode())
                header, succeeded = [], succeeded and item.error is None
                if draw and item.drawing:
                    with whole_file(_drawing_path(draw / below, taken), durable=False) as file:
                        file.write(base64.b64decode(item.drawing))
    return succeeded


def _train(project: Project, training: Training) -> tuple[int, bool]:
    """The new version, and whether every image could be used."""
    boxed, prefix = voc_folder.read(training.folder, training.split), training.folder.resolve().name + "/"
    outcomes = project.upload({one.id: path for one, path in boxed}, id_prefix=prefix, replace=training.replace)
    problems = [(outcome.id, outcome.error) for outcome in outcomes if outcome.error]
    _report(problems)
    pairs = zip(boxed, outcomes, strict=True)
    project.set_boxes(one.model_copy(update={"id": outcome.id}) for (one, _), outcome in pairs if not outcome.error)
    job = project.wait_for(project.train_detector(**training.request.model_dump()))
    _report([(error.id, error.error) for error in job.errors])
    if job.state == "failed":
        raise Invalid(job.detail)
    detector = next(one for one in project.detectors() if one.job == job.id)
    _describe(detector)
    return detector.version, not (problems or job.errors)


def _report(problems: list[tuple[str, str]]) -> None:
    for name, error in problems:
        terminal.console.print(f"{name} is left out: {error}")


def _describe(detector: DetectorInfo) -> None:
    terminal.console.print(f"Detector {detector.version}, from {detector.images} images:")
    for one in detector.labels:
        verdict = "too few images to test on"
        if held := one.held_out:
            verdict = f"precision {held.precision or 0:.2f}, recall {held.recall:.2f} on {held.images} held-out images"
        terminal.console.print(f"  {one.label}: {one.boxes} boxes; {verdict}")


def _box_rows(item: ImageDetections) -> list[list[str]]:
    """An image in which nothing was found has a row too. `count` is that of the row's label."""
    rows = [
        [item.id, *map(str, box.model_dump().values()), str((item.counts or {})[box.label]), ""]
        for box in item.boxes or ()
    ]
    return rows or [[item.id, *[""] * 6, "" if item.error else "0", item.error or ""]]


def _count_rows(item: ImageDetections) -> list[list[str]]:
    rows = [[item.id, label, str(count), ""] for label, count in (item.counts or {}).items()]
    return rows or [[item.id, "", "", item.error or ""]]


def _drawing_path(original: Path, taken: Counter[Path]) -> Path:
    """Never an original's, nor that of another drawing of this run."""
    key = Path(str(original.with_suffix("")).casefold())
    taken[key] += 1
    return original.with_name(original.stem + (f"~{taken[key]}" if taken[key] > 1 else "") + _DRAWN)
