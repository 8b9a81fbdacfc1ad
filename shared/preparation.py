"""Putting into the store what an encoder needs: a copy of the file that a user named, or a fit on a pool's sample."""

import io
import logging
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from whichnext.shared import limits
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.calls import in_calls
from whichnext.shared.contracts.extraction import EncoderChoice, EncoderFitRequest, FeatureExtraction, SampleRequest
from whichnext.shared.errors import BadImage, Invalid, TooLarge
from whichnext.shared.store import Store, digest

log = logging.getLogger(__name__)

FOLDER = "encoders"
SAMPLE = 256  # images that a fit learns from
CANDIDATES = 4 * SAMPLE  # images that are tried, as some may be blank or damaged
MODEL_SETTINGS = ("config.json", "preprocessor_config.json")
MODEL_WEIGHTS = "model.safetensors"
MODEL_SHARDS = "model-*-of-*.safetensors"

_ROWS = 64_000  # in a sample
_MODEL_BYTES = 1024 * limits.MIB

_copies: Recent[str] = Recent(64)


def model_files(folder: Path, name: str) -> list[Path]:
    """All that is ever read of a folder as transformers saves it."""
    whole = folder / MODEL_WEIGHTS
    weights = [whole] if whole.is_file() else sorted(folder.glob(MODEL_SHARDS))
    if not weights:
        raise Invalid(f"{name} has no {MODEL_WEIGHTS}. Other formats can hold code; save the model as safetensors.")
    if missing := [file for file in MODEL_SETTINGS if not (folder / file).is_file()]:
        raise Invalid(f"{name} has no {missing[0]}. Save the model and its image processor with `save_pretrained`.")
    return [*(folder / file for file in MODEL_SETTINGS), *weights]


def copied(store: Store, path: Path, allowed: Callable[[Path], object] = lambda _: None) -> str:
    """The key of a copy, so that workers need no access to the file and older versions outlive a change to it.

    A model's folder is copied as a zip. `allowed` raises for a file in it that links to where it must not.
    """

    def copy() -> str:
        data = _zipped(files) if path.is_dir() else path.read_bytes()
        key = f"{FOLDER}/{digest(data)}"
        store.keep(key, data)
        return key

    states = []
    try:
        if not (path.is_file() or path.is_dir()):
            raise Invalid(f"There is no file {path}. Check the path.")
        files = model_files(path, str(path)) if path.is_dir() else [path]
        for one in files:
            allowed(one)
            with one.open("rb") as file:
                states.append(os.fstat(file.fileno()))
    except OSError as error:
        raise Invalid(f"{path} cannot be read ({error.strerror}). Check its path and permissions.") from error
    if sum(state.st_size for state in states) > _MODEL_BYTES:
        raise TooLarge(f"{path} is over the limit of {_MODEL_BYTES // limits.MIB} MiB. Put it in the --weights folder.")
    key = _copies.get((path, *((state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states)), copy)
    return key if store.renew(key) else copy()


def _zipped(files: list[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in files:
            archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes())
    return buffer.getvalue()


def fit(
    extraction: FeatureExtraction,
    encoder: EncoderChoice,
    part: str,
    candidates: Sequence[Callable[[], bytes | str]],
    key: str,
) -> int:
    """Fit one part of an encoder on the first usable candidates, and say how many those were."""

    def readable() -> Iterator[tuple[None, bytes | str]]:
        for load in candidates:
            with suppress(BadImage):  # embedding reports it
                yield None, load()

    wanted = min(max(len(candidates), 1), SAMPLE)
    log.info("Fitting %s on a sample of %d images", part, wanted)
    rows: list[Array] = []
    for call in in_calls(readable()):
        request = SampleRequest(encoder=encoder, part=part, images=[image for _, image in call], rows=_ROWS // wanted)
        rows += extraction.sample(request).rows[: wanted - len(rows)]
        if len(rows) == wanted:
            break
    extraction.fit(EncoderFitRequest(encoder=encoder, part=part, rows=rows, key=key))
    return len(rows)
