"""Finding a model's files: in the folder that the user named, or on the model hub."""

import io
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from whichnext.services.feature_extraction.vit.fingerprints import file_checksum, file_digest
from whichnext.shared.errors import DiskFull, Unavailable
from whichnext.shared.files import NO_ROOM

log = logging.getLogger(__name__)

CHECKPOINT = "model.safetensors"
TOKENIZER = "tokenizer.model"


@dataclass(frozen=True)
class Source:
    name: str
    repository: str
    revision: str
    digest: str  # of its checkpoint at that revision
    checksums: Mapping[str, str]  # by name, of the files that are read


@dataclass(frozen=True)
class Weights:
    folder: Path | None  # when set, the hub is never contacted
    cache: Path

    def file(self, source: Source, name: str) -> Path:
        return _from_hub(source, name, self.cache) if self.folder is None else _from_folder(self.folder, source, name)

    def digest(self, source: Source) -> str:
        """What tells these weights from any others."""
        return source.digest if self.folder is None else file_digest(self.file(source, CHECKPOINT), self.cache)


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


def _from_hub(source: Source, name: str, cache: Path) -> Path:
    """A copy in the hub's cache that is damaged is downloaded again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    def is_whole(path: Path) -> bool:
        return name not in source.checksums or file_checksum(path, cache) == source.checksums[name]

    cached = try_to_load_from_cache(source.repository, name, revision=source.revision)
    if isinstance(cached, str) and is_whole(Path(cached)):
        return Path(cached)
    damage = f"{cached} is damaged. " if isinstance(cached, str) else ""
    log.log(logging.WARNING if damage else logging.INFO, "%sDownloading %s of %s", damage, name, source.repository)
    remedy = f"or put the file in DIR/{source.name} and pass --weights DIR. The `fisher` encoder needs no download."
    try:
        path = hf_hub_download(
            source.repository, name, revision=source.revision, force_download=bool(damage), tqdm_class=LoggedProgress
        )
    except Exception as error:  # The hub client passes on its transports' errors as they are.
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise DiskFull.under(
                f"the model hub's cache (HF_HOME), where {name} of {source.repository} goes,"
            ) from error
        raise Unavailable(
            f"{damage}Could not download {name} of {source.repository} ({type(error).__name__}). "
            f"Check the connection and the free disk space, and try again, {remedy}"
        ) from error
    if not is_whole(Path(path)):
        raise Unavailable(f"{name} of {source.repository} arrived damaged. Check any proxy and try again, {remedy}")
    return Path(path)
