"""Feature extraction: bytes to vectors."""

from typing import Literal, Protocol

import numpy as np

from whichnext.shared.contracts.wire import Catalog, Nothing, Options, Wire, WireArray
from whichnext.shared.errors import Down, Unavailable, WhichnextError, listing
from whichnext.shared.http.replicas import LOADING, QUICK, TRAINING, Replicas, ServiceClient, together

EXTERNAL = "external"
HUB_PREFIX = "hf:"

_SMALLEST_PART = 2  # images


class View(Wire):
    """One stretch of a vector.

    A `meaning` view has cosine geometry. A `texture` or `tiles` view is standardised by dimension first.
    A `histogram` view is of unit length already, and learners that can do so take it as it is.
    An `objects` view has one score from 0 to 1 for each kind of object.
    Of a `plain` view nothing is known, and its length may matter.
    """

    name: str
    size: int
    kind: Literal["meaning", "texture", "tiles", "histogram", "objects", "plain"]
    reads_names: bool = False  # class names can be embedded into this view
    objects: list[str] = []  # what each number of an `objects` view scores


class Framing(Wire):
    """What part of each picture is encoded, and in how many tiles."""

    crop: tuple[float, float, float, float] | None = None  # left, top, right, bottom, as shares of the picture
    tiles: tuple[int, int] | None = None  # columns, rows


class Prepared(Wire):
    """What was put in the store for the parts of an encoder that need it: a user's file, or a fit."""

    keys: dict[str, str] = {}  # by the part's name
    pool: int = 0  # how many images the fits could choose from
    sample: int = 0  # how many of them they learnt from


class EncoderChoice(Wire):
    name: str
    options: Options = {}  # in a fusion, each part takes those that it declares
    framing: Framing = Framing()
    prepared: Prepared = Prepared()
    keep: str = ""  # the identity of the vectors at hand, whose precision is kept on any device
    names_soon: bool = False  # class names are about to be read, for which an encoder may get ready as it loads


class Needs(Wire):
    """What the caller has to prepare."""

    files: dict[str, str] = {}  # by the part's name, a path that is not among the worker's own weights
    fits: list[str] = []  # the parts that are fitted on a sample of the pool


class EncoderInfo(Wire):
    identity: str  # weights, preprocessing and precision; vectors of two identities never mix
    views: list[View]
    prepared: Prepared = Prepared()  # what it takes to make more vectors of this identity

    def matches(self, other: "EncoderInfo | None") -> bool:
        return other is not None and (self.identity, self.views) == (other.identity, other.views)

    @property
    def dimensions(self) -> int:
        return sum(view.size for view in self.views)

    @property
    def reads_names(self) -> bool:
        return any(view.reads_names for view in self.views)


class EmbedRequest(Wire):
    encoder: EncoderChoice
    images: list[bytes | str]  # a file's bytes, or its key in the store
    urgent: bool = False  # a caller is waiting: go ahead of background work


class Embedded(Wire):
    encoder: EncoderInfo
    vectors: WireArray  # [images, dimensions], half precision; zero where there is an error
    errors: list[str | None]
    queued: float = 0  # seconds until the first image had its turn


class SampleRequest(Wire):
    encoder: EncoderChoice
    part: str
    images: list[bytes | str]
    rows: int  # at most, from each image


class Sampled(Wire):
    rows: list[WireArray]  # for each image that could be read and showed anything


class EncoderFitRequest(Wire):
    encoder: EncoderChoice
    part: str
    rows: list[WireArray]
    key: str  # where the fit is to be stored


class NamesRequest(Wire):
    encoder: EncoderChoice
    names: list[str]


class NameVectors(Wire):
    vectors: WireArray  # [names, size of the view that reads names]


class FeatureExtraction(Protocol):
    def catalog(self, request: Nothing) -> Catalog: ...

    def needs(self, request: EncoderChoice) -> Needs:
        """Refuses wrong names and options, and any named file that is at hand and unusable. Downloads nothing."""

    def sample(self, request: SampleRequest) -> Sampled: ...

    def fit(self, request: EncoderFitRequest) -> Nothing: ...

    def describe(self, request: EncoderChoice) -> EncoderInfo:
        """Loads the encoder, downloading it if need be."""

    def embed(self, request: EmbedRequest) -> Embedded: ...

    def embed_names(self, request: NamesRequest) -> NameVectors: ...


class FeatureExtractionClient(ServiceClient):
    def __init__(self, replicas: Replicas) -> None:
        super().__init__(replicas)
        self._agreed: dict[int, str] = {}  # by the hash of an encoder's choice, the identity that all last gave it

    def catalog(self, request: Nothing) -> Catalog:
        return self.call("catalog", request, Catalog, QUICK)

    def needs(self, request: EncoderChoice) -> Needs:
        return self.call("needs", request, Needs, LOADING)

    def sample(self, request: SampleRequest) -> Sampled:
        return self.call("sample", request, Sampled, LOADING)

    def fit(self, request: EncoderFitRequest) -> Nothing:
        return self.call("fit", request, Nothing, TRAINING)

    def describe(self, request: EncoderChoice) -> EncoderInfo:
        """From all replicas: a pool that followed each one's identity in turn would be embedded again for ever."""
        answers = self.call_each("describe", request, EncoderInfo, LOADING)
        infos = {url: info for url, info in answers.items() if isinstance(info, EncoderInfo)}
        failures = [error for error in answers.values() if isinstance(error, WhichnextError)]
        if refusals := [error for error in failures if not isinstance(error, Down)]:
            raise refusals[0]
        if not infos:
            raise failures[0]
        first = _agreeing(infos)
        self._agreed[hash(request.pack())] = first.identity
        return first

    def embed(self, request: EmbedRequest) -> Embedded:
        """An equal part of the images goes to each replica that is up."""
        replicas = self._replicas
        order = replicas.order()
        count = max(1, min(len(replicas.healthy()), len(request.images) // _SMALLEST_PART))
        firsts = sorted(order, key=lambda replica: not replica.up)[:count]

        def one(index: int) -> Embedded:
            start, end = (len(request.images) * edge // count for edge in (index, index + 1))
            part = request.model_copy(update={"images": request.images[start:end]})
            return Embedded.unpack(replicas.call("embed", part.pack(), LOADING, replicas.starting_with(firsts[index])))

        parts = together(one, range(count))
        info = _agreeing({firsts[index].url: part.encoder for index, part in enumerate(parts)})
        if len(order) > 1 and self._agreed.get(hash(request.encoder.pack())) != info.identity:
            info = _agreeing({firsts[0].url: info, "the others": self.describe(request.encoder)})
        vectors = np.concatenate([part.vectors for part in parts])
        errors = [error for part in parts for error in part.errors]
        return Embedded(encoder=info, vectors=vectors, errors=errors, queued=min(part.queued for part in parts))

    def embed_names(self, request: NamesRequest) -> NameVectors:
        return self.call("embed_names", request, NameVectors, LOADING)


def _agreeing(infos: dict[str, EncoderInfo]) -> EncoderInfo:
    first, *others = infos.values()
    if not all(map(first.matches, others)):
        found = listing([f"{info.identity} at {url}" for url, info in infos.items()])
        raise Unavailable(
            f"The feature-extraction replicas make vectors that cannot be mixed: {found}. "
            "Give them the same release, weights and kind of device."
        )
    return first
