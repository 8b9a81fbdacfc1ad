"""The built-in transformer encoders."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Resources
from whichnext.services.feature_extraction.precision import FLOAT, INT8, MERGED
from whichnext.services.feature_extraction.vit import dinov2, samples, siglip
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.compiler import compiled, run
from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, Session, cuda_session, open_session
from whichnext.services.feature_extraction.vit.text import TextTower
from whichnext.services.feature_extraction.vit.tower import SIDE, Tower
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, TOKENIZER, Source, Weights
from whichnext.shared.arrays import Array, unit
from whichnext.shared.contracts.extraction import EncoderInfo, View

# Raising it embeds every stored pool again. A faster way to the same views is a new precision, which old pools ignore.
RECIPE = 1

SIGLIP2_BASE = Source(
    "siglip2-base",
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "612923381c76",
    {CHECKPOINT: "7508ec3e", TOKENIZER: "da2664bb"},
)
DINOV2_SMALL = Source(
    "dinov2-small",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd5",
    {CHECKPOINT: "15fa9fa0"},
)
DINOV2_BASE = Source(
    "dinov2-base",
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "d73036b56966",
    {CHECKPOINT: "f0060fe0"},
)

_TO_FLOAT = "The encoder option `precision=float` embeds it again, in a form that GPUs and CPUs share."

PROMPTS = (
    "a photo of a {}.",
    "an image of {}",
    "a close-up photo of {}.",
    "a photo of the {}, a type of scene, object or texture.",
)
_MANY_NAMES = 200  # more at once get the first prompt alone, in a quarter of the time


@dataclass(frozen=True)
class _Files:
    source: Source
    weights: Weights
    checkpoint: Checkpoint
    recipe: str  # an identity, but for its precision
    resources: Resources

    @classmethod
    def of(cls, source: Source, resources: Resources) -> "_Files":
        weights = Weights(resources.weights, resources.cache)
        checkpoint = Checkpoint(weights.file(source, CHECKPOINT))
        return cls(source, weights, checkpoint, f"{source.name}.{weights.digest(source)}.r{RECIPE}", resources)

    def folder(self, graph: str | None) -> Path:
        """Where the text tower, or the vision tower of a precision, is compiled to."""
        return self.resources.cache / "graphs" / (self.recipe if graph == INT8 else f"{self.recipe}.{graph}")


class VisionEncoder:
    def __init__(self, files: _Files, tower: Tower, resample: Image.Resampling, *, reads_names: bool) -> None:
        """`resample` is the filter that the model was published with."""
        name, device, precision = files.source.name, files.resources.device, files.resources.precision
        self._session: Session | None = None
        if precision == FLOAT and device.runtime == "torch":
            from whichnext.services.feature_extraction.backbones import loading, network  # torch is optional

            tower.block(0)  # names a damaged file
            self._network = network.Network(name, loading.built_in(files.checkpoint.path, tower), device)
            self.place = device.kind
        else:
            if precision != FLOAT and device.kind == "cuda":
                device.fall_back(f"This pool has int8 vectors of {name}, which no GPU makes. {_TO_FLOAT}")
            self.place = device.kind if precision == FLOAT else "cpu"
            graph = compiled(tower, files.folder(precision), None if precision == FLOAT else samples.pictures)
            self.folder, precision = graph.folder, graph.precision
            on_gpu = self.place == "cuda"
            self._session = cuda_session(str(graph.folder / GRAPH_FILE)) if on_gpu else open_session(graph.folder)
        self.resample = resample
        meaning = View(name=name, size=tower.width, kind="meaning", reads_names=reads_names)
        textures = [
            View(name=f"{name}.{what}{passed}", size=tower.width, kind="texture") for passed, what in tower.taps
        ]
        self.info = EncoderInfo(identity=f"{files.recipe}.{precision}", views=[meaning, *textures])

    def encode(self, image: Image.Image) -> Array:
        return self.start(image)()

    def start(self, image: Image.Image) -> Callable[[], Array]:
        # No crop: a defect at the edge matters.
        pixels = image.resize((SIDE, SIDE), self.resample).convert("RGB")
        if self._session is None:
            return self._network.start(np.asarray(pixels))
        vector = run(self._session, np.asarray(pixels, np.float32))
        return lambda: vector


class Dinov2(VisionEncoder):
    def __init__(self, source: Source, resources: Resources) -> None:
        files = _Files.of(source, resources)
        super().__init__(files, dinov2.vision_tower(files.checkpoint), Image.Resampling.BICUBIC, reads_names=False)


class Siglip2(VisionEncoder):
    def __init__(self, source: Source, resources: Resources) -> None:
        self._files = files = _Files.of(source, resources)
        self._streams = resources.streams
        tower = siglip.merging_tower if resources.precision == MERGED else siglip.vision_tower
        with ThreadPoolExecutor(1) as beside:
            if resources.names_soon:
                # Compiling both towers at once brings the first batch sooner. A failure shows when names are read.
                beside.submit(lambda: self._text().graph())
            super().__init__(files, tower(files.checkpoint), Image.Resampling.BILINEAR, reads_names=True)

    def encode_names(self, names: list[str]) -> Array:
        prompts = PROMPTS[:1] if len(names) > _MANY_NAMES else PROMPTS
        texts = [prompt.format(_in_words(name)) for name in names for prompt in prompts]
        vectors = self._text().embed(texts, self._streams.map)
        return unit(unit(vectors).reshape(len(names), len(prompts), -1).mean(axis=1))

    def _text(self) -> TextTower:
        files = self._files
        tokenizer = files.weights.file(files.source, TOKENIZER)
        return TextTower(files.checkpoint, tokenizer, files.folder("text"))


def _in_words(name: str) -> str:
    """`TallBuilding` and `tall_building` both read as "tall building"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", name).strip().lower()
