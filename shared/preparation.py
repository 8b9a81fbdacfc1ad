"""Putting into the store what an encoder needs: a copy of the file that a user named, or a fit on a pool's sample."""

import logging
import os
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

_ROWS = 64_000  # in a sample
_MODEL_BYTES = 1024 * limits.MIB

_copies: Recent[str] = Recent(64)


def copied(store: Store, path: Path) -> str:
    """The key of a copy, so that workers need no access to the file and older versions outlive a change to it."""

    def copy() -> str:
        data = path.read_bytes()
        key = f"{FOLDER}/{digest(data)}"
        if not store.renew(key):
            store.put(key, data)
        return key

    try:
        if not path.is_file():
            raise Invalid(f"There is no file {path}. Check the path.")
        with path.open("rb") as file:
            state = os.fstat(file.fileno())
    except OSError as error:
        raise Invalid(f"{path} cannot be read ({error.strerror}). Check its path and permissions.") from error
    if state.st_size > _MODEL_BYTES:
        raise TooLarge(f"{path} is over the limit of {_MODEL_BYTES // limits.MIB} MiB. Export a smaller model.")
    key = _copies.get((path, state.st_size, state.st_mtime_ns, state.st_ctime_ns), copy)
    return key if store.renew(key) else copy()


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
