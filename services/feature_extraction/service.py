"""The feature-extraction service."""

from pathlib import Path

import numpy as np

from whichnext.services.feature_extraction.encoder import Encoder, ReadsNames, Resources
from whichnext.services.feature_extraction.framing import Framed
from whichnext.services.feature_extraction.fusion import Fusion
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.services.feature_extraction.streams import Streams
from whichnext.shared import metrics
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.extraction import (
    Embedded,
    EmbedRequest,
    EncoderChoice,
    EncoderInfo,
    NamesRequest,
    NameVectors,
)
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.decoding import decode
from whichnext.shared.errors import BadImage, Invalid, Unavailable
from whichnext.shared.store import Store

_IMAGES = metrics.counter("embedded_images", "Images that went through an encoder.", "outcome")
_SECONDS = metrics.histogram("embedding_seconds", "Time to decode and encode one image.")
_HALF_MAX = float(np.finfo(np.float16).max)


class FeatureExtractionService:
    def __init__(self, store: Store, cache: Path, weights: Path | None = None) -> None:
        self._store = store
        self._resources = Resources(weights, cache, Streams())
        self._loaded: Recent[Encoder] = Recent(4)
        self._names: Recent[Array] = Recent(4)

    def catalog(self, request: Nothing) -> Catalog:
        members = ENCODERS.members.items()
        return Catalog(items=[Member(name=name, description=kind.description) for name, kind in members])

    def describe(self, request: EncoderChoice) -> EncoderInfo:
        return Framed(self._encoder(request.name), request.framing).info

    def embed(self, request: EmbedRequest) -> Embedded:
        encoder = Framed(self._encoder(request.encoder.name), request.encoder.framing)
        vectors = np.zeros((len(request.images), encoder.info.dimensions), np.float16)

        def one(index: int) -> str | None:
            try:
                vectors[index] = self._vector(encoder, request.images[index])
            except BadImage as error:
                _IMAGES.labels("failed").inc()
                return str(error)
            _IMAGES.labels("embedded").inc()
            return None

        errors = self._resources.streams.map(one, range(len(vectors)), urgent=request.urgent)
        return Embedded(encoder=encoder.info, vectors=vectors, errors=errors)

    def embed_names(self, request: NamesRequest) -> NameVectors:
        encoder = self._encoder(request.encoder.name)
        if not (encoder.info.reads_names and isinstance(encoder, ReadsNames)):
            raise Invalid(f"{request.encoder.name} cannot read class names. Use siglip2-base for that.")
        key = request.encoder.name, *request.names
        return NameVectors(vectors=self._names.get(key, lambda: encoder.encode_names(request.names)))

    def _vector(self, encoder: Framed, image: bytes | str) -> Array:
        with _SECONDS.time():
            data = self._store.get(image) if isinstance(image, str) else image
            vector = encoder.encode(decode(data, encoder.min_side))
        if not np.all(np.abs(vector) <= _HALF_MAX):
            raise Unavailable(f"The encoder gave NaN or a number beyond {_HALF_MAX:.0f}. Check its weights.")
        return vector

    def _encoder(self, name: str) -> Encoder:
        parts = name.split("+")
        if len(parts) > 1:
            return Fusion([self._encoder(part) for part in parts])
        kind = ENCODERS[name]
        return self._loaded.get(name, lambda: kind.load(self._resources))
