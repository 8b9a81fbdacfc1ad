"""The feature-extraction service."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.encoder import Encoder, Fitting, ReadsNames, Resources
from whichnext.services.feature_extraction.framing import Framed, pictures
from whichnext.services.feature_extraction.fusion import Fusion
from whichnext.services.feature_extraction.parts import Part, parts_of
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.services.feature_extraction.streams import Streams
from whichnext.shared import metrics, preparation
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.extraction import (
    Embedded,
    EmbedRequest,
    EncoderChoice,
    EncoderFitRequest,
    EncoderInfo,
    NamesRequest,
    NameVectors,
    Needs,
    Sampled,
    SampleRequest,
)
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.errors import BadImage, Invalid, Unavailable
from whichnext.shared.store import Store

log = logging.getLogger(__name__)

_IMAGES = metrics.counter("embedded_images", "Images that went through an encoder.", "outcome")
_SECONDS = metrics.histogram("embedding_seconds", "Time to decode one image and, with onnxruntime, to encode it.")
_HALF_MAX = float(np.finfo(np.float16).max)


class FeatureExtractionService:
    def __init__(self, store: Store, cache: Path, weights: Path | None = None, device: Device | None = None) -> None:
        self._store = store
        self._device = device = device or Device()
        self._resources = Resources(weights, cache, Streams(device.cores), device=device)
        self._loaded: Recent[Encoder] = Recent(8)
        self._names: Recent[Array] = Recent(4, anonymous=True)

    def catalog(self, request: Nothing) -> Catalog:
        members = ENCODERS.members.items()
        return Catalog(
            items=[Member(name=name, description=kind.description) for name, kind in members], device=str(self._device)
        )

    def needs(self, request: EncoderChoice) -> Needs:
        parts, files = parts_of(request).values(), {}
        for part in parts:
            own = part.file_among(self._resources.weights)
            if part.path and not own:
                files[part.name] = part.path
            if part.path and (own or part.key):
                self._encoder(part)
        return Needs(files=files, fits=[part.name for part in parts if part.kind.fitting])

    def sample(self, request: SampleRequest) -> Sampled:
        part, fitting = _fitted_part(request.encoder, request.part)

        def one(image: bytes | str) -> Array:
            try:
                seen = pictures(self._bytes(image), request.encoder.framing)
                rows = np.concatenate([fitting.rows(picture, part.options) for picture in seen])
            except BadImage:
                return np.empty(0)
            return rows[np.random.default_rng(0).permutation(len(rows))[: request.rows]]

        found = self._resources.streams.map(one, request.images, urgent=False)
        return Sampled(rows=[rows for rows in found if len(rows)])

    def fit(self, request: EncoderFitRequest) -> Nothing:
        part, fitting = _fitted_part(request.encoder, request.part)
        self._store.put_arrays(request.key, fitting.fit(request.rows, part.options), {})
        return Nothing()

    def describe(self, request: EncoderChoice) -> EncoderInfo:
        return self._framed(request)[1]

    def embed(self, request: EmbedRequest) -> Embedded:
        encoder, info = self._framed(request.encoder)
        vectors = np.zeros((len(request.images), info.dimensions), np.float16)
        arrived, waits = time.monotonic(), list[float]()

        def start(image: bytes | str) -> Callable[[], Array] | str:
            waits.append(time.monotonic() - arrived)
            try:
                with _SECONDS.time():
                    return encoder.start(self._bytes(image))
            except BadImage as error:
                _IMAGES.labels("failed").inc()
                return str(error)

        results = self._resources.streams.map(start, request.images, urgent=request.urgent)
        for index, result in enumerate(results):
            if not isinstance(result, str):
                vectors[index] = _checked(result())
                _IMAGES.labels("embedded").inc()
        errors = [result if isinstance(result, str) else None for result in results]
        return Embedded(encoder=info, vectors=vectors, errors=errors, queued=min(waits, default=0))

    def embed_names(self, request: NamesRequest) -> NameVectors:
        for part in parts_of(request.encoder).values():
            encoder = None if part.path or part.kind.fitting else self._encoder(part, names_soon=True)
            if encoder and encoder.info.reads_names and isinstance(encoder, ReadsNames):
                key = encoder.info.identity, *request.names
                return NameVectors(vectors=self._names.get(key, partial(encoder.encode_names, request.names)))
        raise Invalid(f"{request.encoder.name} cannot read class names. Use siglip2-base for that.")

    def _bytes(self, image: bytes | str) -> bytes:
        return self._store.get(image) if isinstance(image, str) else image

    def _framed(self, choice: EncoderChoice) -> tuple[Framed, EncoderInfo]:
        parts = [self._encoder(part, names_soon=choice.names_soon) for part in parts_of(choice).values()]
        encoder = Framed(Fusion(parts), choice.framing)
        return encoder, encoder.info.model_copy(update={"prepared": choice.prepared})

    def _encoder(self, part: Part, *, names_soon: bool = False) -> Encoder:
        own, precision = part.file_among(self._resources.weights), part.precision(self._device)

        def load() -> Encoder:
            resources = replace(
                self._resources, options=part.options, file=own, precision=precision, names_soon=names_soon
            )
            if part.path and not own:
                if part.key is None:
                    raise Unavailable(f"{part.path} is not among the weights of the feature-extraction service.")
                resources = replace(resources, file=self._store.local(part.key))
            elif part.key and part.kind.fitting:
                resources = replace(resources, fitted=self._store.get_arrays(part.key)[0])
            encoder = part.kind.load(resources)
            if self._device.kind == "cuda":
                log.info("%s runs on %s", part.name, getattr(encoder, "place", "cpu, as it has no code for a GPU"))
            return encoder

        source = _state(own) if own else part.key
        return self._loaded.get((part.name, part.options.model_dump_json(), source, precision), load)


def _checked(vector: Array) -> Array:
    if not np.all(np.abs(vector) <= _HALF_MAX):
        raise Unavailable(f"The encoder gave NaN or a number beyond {_HALF_MAX:.0f}. Check its weights.")
    return vector


def _state(path: Path) -> tuple[tuple[int, int], ...]:
    files = preparation.model_files(path, str(path)) if path.is_dir() else [path]
    return tuple((state.st_size, state.st_mtime_ns) for state in map(Path.stat, files))


def _fitted_part(choice: EncoderChoice, name: str) -> tuple[Part, Fitting]:
    part = parts_of(choice).get(name)
    if part is None or part.kind.fitting is None:
        raise Invalid(f"{name!r} is no part of {choice.name!r} that is fitted.")
    return part, part.kind.fitting
