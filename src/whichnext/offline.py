"""Files to vectors without a coordinator."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from whichnext.shared import preparation
from whichnext.shared.arrays import Array
from whichnext.shared.calls import in_calls
from whichnext.shared.contracts.extraction import Embedded, EmbedRequest, EncoderChoice, FeatureExtraction, Prepared
from whichnext.shared.errors import BadImage
from whichnext.shared.folders import read_image_file
from whichnext.shared.store import Store, digest

_CALLS_AT_ONCE = 2


def prepared(
    extraction: FeatureExtraction, store: Store, encoder: EncoderChoice, files: Mapping[str, Path]
) -> EncoderChoice:
    """The encoder, fitted on the files if it needs that. A fit that `store` has for the same sample is used again."""
    needs = extraction.needs(encoder)
    keys = {part: preparation.copied(store, Path(path)) for part, path in needs.files.items()}
    for part in needs.fits:
        shuffled = sorted(files, key=lambda name: digest(name.encode(errors="replace")))
        paths = [files[name] for name in shuffled[: preparation.CANDIDATES]]
        # Before its fit, an encoder's identity stands for its recipe, options and framing.
        inputs = extraction.describe(encoder.model_copy(update={"prepared": Prepared(keys=keys)})).identity
        keys[part] = f"{preparation.FOLDER}/{digest(repr((inputs, [*_digests(paths)])).encode())}"
        if not store.has(keys[part]):
            preparation.fit(extraction, encoder, part, [partial(read_image_file, path) for path in paths], keys[part])
    return encoder.model_copy(update={"prepared": Prepared(keys=keys)})


def embed_files(
    extraction: FeatureExtraction, encoder: EncoderChoice, files: Mapping[str, Path], known: dict[str, Array]
) -> Iterator[tuple[str, Array | str]]:
    """Each id with its vector or its error, in no set order. `known` holds vectors by digest, and grows."""
    waiting: dict[str, list[str]] = {}
    settled: list[tuple[str, Array | str]] = []

    def unknown() -> Iterator[tuple[str, bytes]]:
        for name, path in files.items():
            try:
                data = read_image_file(path)
            except BadImage as error:
                settled.append((name, str(error)))
                continue
            content = digest(data)
            if content in known:
                settled.append((name, known[content]))
            elif content in waiting:
                waiting[content].append(name)
            else:
                waiting[content] = [name]
                yield content, data

    for call, reply in _overlapped(extraction, encoder, map(dict, in_calls(unknown()))):
        for content, vector, error in zip(call, reply.vectors, reply.errors, strict=True):
            if error is None:
                known[content] = vector
            settled += [(name, error or vector) for name in waiting.pop(content)]
        yield from settled
        settled.clear()
    yield from settled


def _overlapped(
    extraction: FeatureExtraction, encoder: EncoderChoice, calls: Iterator[dict[str, bytes]]
) -> Iterator[tuple[dict[str, bytes], Embedded]]:
    """One call is read and another decoded while the device works on a third."""
    flying: deque[tuple[dict[str, bytes], Future[Embedded]]] = deque()
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        for call in calls:
            landed = [(flying[0][0], flying.popleft()[1].result())] if len(flying) == _CALLS_AT_ONCE else []
            flying.append((call, pool.submit(extraction.embed, EmbedRequest(encoder=encoder, images=[*call.values()]))))
            yield from landed
        yield from ((call, reply.result()) for call, reply in flying)


def _digests(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(BadImage):
            yield digest(read_image_file(path))
