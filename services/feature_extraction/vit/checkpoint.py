"""Reading layers from a safetensors file, a tensor or a few rows at a time."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from whichnext.services.feature_extraction.vit.tower import Linear, Norm
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Unavailable

EPSILON = 1e-6  # of every layer norm in SigLIP2 and DINOv2


class Checkpoint:
    """Each read maps the file anew, so that pages already used do not stay resident."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def tensor(self, name: str, rows: list[int] | None = None) -> Array:
        try:
            with safe_open(self.path, "np") as file:
                if rows is None:
                    return np.asarray(file.get_tensor(name), np.float32)
                table = file.get_slice(name)
                return np.concatenate([table[row : row + 1] for row in rows], dtype=np.float32)
        except SafetensorError as error:
            raise Unavailable(
                f"{self.path} is damaged or holds another model ({error}). Replace it with a whole copy."
            ) from error

    def linear(self, *names: str) -> Linear:
        """One layer, or several that share their input, joined."""
        weights = [self.tensor(f"{name}.weight") for name in names]
        weight = np.concatenate(weights) if len(weights) > 1 else weights[0]
        bias = np.concatenate([self.tensor(f"{name}.bias") for name in names])
        return Linear(weight.reshape(len(weight), -1), bias)

    def norm(self, name: str) -> Norm:
        return Norm(self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias"), EPSILON)
