"""`whichnext predict`: through the server that owns the data folder, or by itself if none runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import httpx

from whichnext import wiring
from whichnext.cli import terminal
from whichnext.cli.serving import ADDRESS_FILE
from whichnext.services.coordinator import predictions
from whichnext.services.coordinator.admission import Upload
from whichnext.services.coordinator.db.database import InUse
from whichnext.shared import folders, limits, spreadsheet
from whichnext.shared.api.base import printable
from whichnext.shared.api.models import Prediction, Predictions
from whichnext.shared.errors import BadImage, NotFound
from whichnext.shared.http.client import connect, raise_problem
from whichnext.shared.settings import Settings

_CALL_FILES = 64
_CALL_BYTES = 64 * limits.MIB

Predict = Callable[[list[bytes], int | None], Predictions]


def predict(settings: Settings, project: str, paths: list[Path]) -> bool:
    """False if any file failed. All rows come from one model version."""
    terminal.show_log()
    files = [entry for path in paths for entry in _files(path)]
    version, succeeded = None, True
    with _predictor(settings, project) as ask, terminal.progress() as progress:
        bar = progress.add_task("Predicting", total=len(files))
        header = [("id", "label", "confidence", "error")]
        for call in _calls(files):
            contents = [content for _, content in call if isinstance(content, bytes)]
            answer = ask(contents, version) if contents else Predictions(model_version=version, predictions=[])
            version, answered, rows = answer.model_version, iter(answer.predictions), header
            for name, content in call:
                item = next(answered) if isinstance(content, bytes) else Prediction(id=name, error=content)
                confidence = "" if item.confidence is None else f"{item.confidence:.4f}"
                rows.append((printable(name), item.label or "", confidence, printable(item.error or "")))
                succeeded &= item.error is None
            sys.stdout.buffer.write(spreadsheet.lines(rows).encode())
            header = []
            progress.advance(bar, len(call))
    return succeeded


def _files(path: Path) -> list[tuple[str, Path | str]]:
    """Each with its path, or with why it cannot be read."""
    if not path.is_dir():
        return [(path.as_posix(), path)]
    found = folders.scan(path)
    if not found.files and not found.errors:
        raise NotFound(f"There are no images in {path}. Check the path.")
    entries: dict[str, Path | str] = {**found.files, **found.errors}
    return [((path / name).as_posix(), entry) for name, entry in entries.items()]


def _calls(files: list[tuple[str, Path | str]]) -> Iterator[list[tuple[str, bytes | str]]]:
    call: list[tuple[str, bytes | str]] = []
    for name, entry in files:
        try:
            call.append((name, entry if isinstance(entry, str) else folders.read_image_file(entry)))
        except BadImage as error:
            call.append((name, str(error)))
        if len(call) == _CALL_FILES or sum(len(content) for _, content in call) >= _CALL_BYTES:
            yield call
            call = []
    if call:
        yield call


@contextmanager
def _predictor(settings: Settings, project: str) -> Iterator[Predict]:
    if not (settings.database_url or settings.data.is_dir()):
        raise NotFound(f"There is no data folder {settings.data}. Give the --data that `whichnext serve` used.")
    try:
        coordinator = wiring.coordinator(settings)
    except InUse as in_use:
        try:
            with connect((settings.data / ADDRESS_FILE).read_text(), settings.secret()) as http:
                yield partial(_ask_server, http, project)
        except (httpx.TransportError, FileNotFoundError):
            raise in_use from None
        return

    def ask(contents: list[bytes], version: int | None) -> Predictions:
        files = [Upload("image", partial(bytes, content)) for content in contents]
        return predictions.predict(
            coordinator.backend, coordinator.trainer, coordinator.project(project), files, version, 1
        )

    with coordinator:
        yield ask


def _ask_server(http: httpx.Client, project: str, contents: list[bytes], version: int | None) -> Predictions:
    query = {"top_k": 1, **({"version": version} if version else {})}
    files = [("files", ("image", content)) for content in contents]
    response = http.post(f"/projects/{quote(project, safe='')}/predict", params=query, files=files)
    raise_problem(response)
    return Predictions.model_validate_json(response.content)
