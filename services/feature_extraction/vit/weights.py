"""Finding a model's files: in the folder that the user named, or on the model hub."""

import hashlib
import io
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from whichnext.shared.errors import Unavailable
from whichnext.shared.files import whole_file

log = logging.getLogger(__name__)

CHECKPOINT = "model.safetensors"
TOKENIZER = "tokenizer.model"


@dataclass(frozen=True)
class Source:
    name: str
    repository: str
    revision: str
    digest: str  # of its checkpoint at that revision


@dataclass(frozen=True)
class Weights:
    folder: Path | None  # when set, the hub is never contacted
    cache: Path

    def file(self, source: Source, name: str) -> Path:
        return _from_hub(source, name) if self.folder is None else _from_folder(self.folder, source, name)

    def digest(self, source: Source) -> str:
        """What tells these weights from any others."""
        return source.digest if self.folder is None else file_digest(self.file(source, CHECKPOINT), self.cache)


def file_digest(path: Path, cache: Path) -> str:
    """Remembered, since hashing a checkpoint takes seconds."""
    state = path.stat()
    key = hashlib.sha256(repr((path.resolve(), state.st_size, state.st_mtime_ns)).encode()).hexdigest()
    note = cache / "digests" / key
    if not note.exists():
        with path.open("rb") as weights, whole_file(note) as file:
            file.write(hashlib.file_digest(weights, "sha256").hexdigest()[:12].encode())
    return note.read_text()


def _from_folder(folder: Path, source: Source, name: str) -> Path:
    for inner in (source.name, source.repository, source.repository.split("/")[1], "."):
        if (folder / inner / name).is_file():
            return folder / inner / name
    raise Unavailable(
        f"{folder / source.name / name} is missing. Copy it from https://huggingface.co/{source.repository}, "
        "or leave out --weights to download it. The `fisher` encoder needs no weights."
    )


class LoggedProgress(tqdm):  # type: ignore[misc]
    """A line every few seconds. The hub's own bar hides in a service's log, and beside another bar."""

    def __init__(self, **options: Any) -> None:
        line = "{desc}: {percentage:.0f}% of {total_fmt}B, {remaining} left"
        super().__init__(**{**options, "file": io.StringIO(), "mininterval": 3, "delay": 1, "bar_format": line})

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:
            log.info("%s", self)
        return True


def _from_hub(source: Source, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    cached = try_to_load_from_cache(source.repository, name, revision=source.revision)
    if isinstance(cached, str):
        return Path(cached)
    log.info("Downloading %s of %s, once", name, source.repository)
    try:
        return Path(hf_hub_download(source.repository, name, revision=source.revision, tqdm_class=LoggedProgress))
    except Exception as error:  # The hub client passes on its transports' errors as they are.
        raise Unavailable(
            f"Could not download {name} of {source.repository} ({type(error).__name__}). Check the connection "
            f"and the free disk space, or put the file in DIR/{source.name} and pass --weights DIR. "
            "The `fisher` encoder needs no download."
        ) from error
