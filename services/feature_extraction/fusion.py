"""Several encoders' vectors, end to end."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Encoder, started
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo


class Fusion:
    def __init__(self, parts: list[Encoder]) -> None:
        self._parts = parts
        self.info = EncoderInfo(
            identity="+".join(part.info.identity for part in parts),
            views=[view for part in parts for view in part.info.views],
        )

    def encode(self, image: Image.Image) -> Array:
        return self.start(image)()

    def start(self, image: Image.Image) -> Callable[[], Array]:
        vectors = [started(part, image) for part in self._parts]
        return lambda: np.concatenate([vector() for vector in vectors])
