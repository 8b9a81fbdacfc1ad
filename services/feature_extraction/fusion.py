"""Several encoders' vectors, end to end."""

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.encoder import Encoder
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
        return np.concatenate([part.encode(image) for part in self._parts])
