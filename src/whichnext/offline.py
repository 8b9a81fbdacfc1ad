"""Files to vectors without a coordinator."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from whichnext.shared import limits, store
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, FeatureExtraction
from whichnext.shared.errors import BadImage
from whichnext.shared.folders import read_image_file

_CALL_FILES = 64
_CALL_BYTES = 64 * limits.MIB


def embed_files(
    extraction: FeatureExtraction, encoder: EncoderChoice, files: Mapping[str, Path], known: dict[str, Array]
) -> Iterator[tuple[str, Array | str]]:
    """Each id with its vector or its error, in no set order. `known` holds vectors by digest, and grows."""
    waiting: dict[str, list[str]] = {}
    call: list[bytes | str] = []

    def flush() -> Iterator[tuple[str, Array | str]]:
        reply = extraction.embed(EmbedRequest(encoder=encoder, images=call))
        for (digest, names), vector, error in zip(waiting.items(), reply.vectors, reply.errors, strict=True):
            if error is None:
                known[digest] = vector
            yield from ((name, error or vector) for name in names)
        waiting.clear()
        call.clear()

    for name, path in files.items():
        try:
            data = read_image_file(path)
        except BadImage as error:
            yield name, str(error)
            continue
        digest = store.digest(data)
        if digest in known:
            yield name, known[digest]
            continue
        if digest not in waiting:
            call.append(data)
        waiting.setdefault(digest, []).append(name)
        if len(call) == _CALL_FILES or sum(map(len, call)) >= _CALL_BYTES:
            yield from flush()
    if call:
        yield from flush()
