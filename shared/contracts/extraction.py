"""Feature extraction: bytes to vectors."""

from typing import Literal, Protocol

from whichnext.shared.contracts.wire import Catalog, Nothing, Options, Wire, WireArray
from whichnext.shared.http.client import ServiceClient

EXTERNAL = "external"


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
    service = "feature-extraction"

    def catalog(self, request: Nothing) -> Catalog:
        return self.call("catalog", request, Catalog)

    def needs(self, request: EncoderChoice) -> Needs:
        return self.call("needs", request, Needs)

    def sample(self, request: SampleRequest) -> Sampled:
        return self.call("sample", request, Sampled)

    def fit(self, request: EncoderFitRequest) -> Nothing:
        return self.call("fit", request, Nothing)

    def describe(self, request: EncoderChoice) -> EncoderInfo:
        return self.call("describe", request, EncoderInfo)

    def embed(self, request: EmbedRequest) -> Embedded:
        return self.call("embed", request, Embedded)

    def embed_names(self, request: NamesRequest) -> NameVectors:
        return self.call("embed_names", request, NameVectors)
