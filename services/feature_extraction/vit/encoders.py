"""The built-in transformer encoders."""

import re
from collections.abc import Callable

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Resources
from whichnext.services.feature_extraction.vit import dinov2, samples, siglip, text
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.compiler import compiled, run
from whichnext.services.feature_extraction.vit.graph import open_session
from whichnext.services.feature_extraction.vit.tower import SIDE, Tower
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, TOKENIZER, Source, Weights
from whichnext.shared.arrays import Array, unit
from whichnext.shared.contracts.extraction import EncoderInfo, View

# Raise it with any change to decoding, calibration or views: stored pools are then embedded again.
RECIPE = 1

SIGLIP2_BASE = Source("siglip2-base", "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
DINOV2_SMALL = Source("dinov2-small", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
DINOV2_BASE = Source("dinov2-base", "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415")

PROMPTS = (
    "a photo of a {}.",
    "an image of {}",
    "a close-up photo of {}.",
    "a photo of the {}, a type of scene, object or texture.",
)


class _VisionEncoder:
    _filter: Image.Resampling  # the one that the model was published with
    _tower: Callable[[Checkpoint], Tower]

    def __init__(self, source: Source, resources: Resources) -> None:
        self._source = source
        self._resources = resources
        self._weights = Weights(resources.weights, resources.cache)
        self._checkpoint = Checkpoint(self._weights.file(source, CHECKPOINT))
        self._build = f"{source.name}.{self._weights.digest(self._checkpoint.path)}.r{RECIPE}"
        tower = self._tower(self._checkpoint)
        graph = compiled(tower, resources.cache / "graphs" / self._build, samples.pictures)
        self._session = open_session(graph.folder)
        meaning = View(name=source.name, size=tower.width, kind="meaning", reads_names=source is SIGLIP2_BASE)
        textures = [
            View(name=f"{source.name}.{statistic}{passed}", size=tower.width, kind="texture")
            for passed, statistic in tower.taps
        ]
        self.info = EncoderInfo(identity=f"{self._build}.{graph.precision}", views=[meaning, *textures])

    def encode(self, image: Image.Image) -> Array:
        # No crop: a defect at the edge matters.
        pixels = image.resize((SIDE, SIDE), self._filter).convert("RGB")
        return run(self._session, np.asarray(pixels, np.float32))


class Dinov2(_VisionEncoder):
    _filter = Image.Resampling.BICUBIC
    _tower = staticmethod(dinov2.vision_tower)


class Siglip2(_VisionEncoder):
    _filter = Image.Resampling.BILINEAR
    _tower = staticmethod(siglip.vision_tower)

    def encode_names(self, names: list[str]) -> Array:
        vectors = text.embed_texts(
            self._checkpoint,
            self._weights.file(self._source, TOKENIZER),
            self._resources.cache / "graphs" / f"{self._build}.text",
            [prompt.format(_in_words(name)) for name in names for prompt in PROMPTS],
            self._resources.streams.map,
        )
        return unit(unit(vectors).reshape(len(names), len(PROMPTS), -1).mean(axis=1))


def _in_words(name: str) -> str:
    """`TallBuilding` and `tall_building` both read as "tall building"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", name).strip().lower()
