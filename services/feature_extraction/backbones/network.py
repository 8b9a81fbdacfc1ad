"""A transformers model on a device: pixels in, its standard embedding and its texture views out."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from whichnext.services.feature_extraction.backbones.batching import Batcher
from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.vit import samples
from whichnext.services.feature_extraction.vit.tower import TEXTURE_TAPS
from whichnext.shared.arrays import Array, unit
from whichnext.shared.errors import Unavailable

log = logging.getLogger(__name__)

MIN_HALF_COSINE = 0.9995
_TAPPED_DEPTH = 12  # in a deeper or shallower model, the taps lie at the same shares of its depth


@dataclass(frozen=True)
class Backbone:
    model: Any
    size: tuple[int, int]  # width, height
    mixing: Array  # [3, 3]: the model takes `pixels @ mixing + offset`, of pixels from 0 to 255
    offset: Array
    pooled: bool = True  # otherwise its pooler has no weights, and the class token is its embedding
    projection: Any = None


class Network:
    """Weights, sums and norms stay in single precision. With `device.half`, products are taken in half."""

    def __init__(self, name: str, backbone: Backbone, device: Device) -> None:
        self._backbone = backbone
        self.place = device.for_torch(name)
        torch.set_num_threads(1)  # there is a lane for each core
        self._model = backbone.model.eval().to(self.place)
        self._projection = backbone.projection and backbone.projection.to(self.place)
        self._mixing, self._offset = (
            torch.tensor(values, dtype=torch.float32, device=self.place)
            for values in (backbone.mixing, backbone.offset)
        )
        check = [
            np.asarray(Image.fromarray(p.astype(np.uint8)).resize(backbone.size)) for p in samples.pictures().check
        ]
        exact = self._views(check, half=False)
        self.sizes = {view: values.shape[1] for view, values in exact.items()}
        as_chosen = self.place == device.kind
        self.half = device.half and as_chosen and self._holds_in_half(name, check, exact)
        self._most = device.batch if as_chosen else 1
        self.start = Batcher(self._vectors, self._most, device.cores if self._most == 1 else 1).start

    def _holds_in_half(self, name: str, check: list[Array], exact: dict[str, Tensor]) -> bool:
        pairs = zip(exact.values(), self._views(check, half=True).values(), strict=True)
        cosine = np.min([(unit(a.cpu().numpy()) * unit(b.cpu().numpy())).sum(axis=1) for a, b in pairs])
        if not (holds := bool(cosine >= MIN_HALF_COSINE)):
            log.warning("%s reaches a cosine of only %.4f in half precision; using single", name, cosine)
        return holds

    def _vectors(self, pictures: list[Array]) -> Array:
        try:
            return np.concatenate(
                [self._joined(pictures[at : at + self._most]) for at in range(0, len(pictures), self._most)]
            )
        except torch.OutOfMemoryError as error:
            if min(self._most, len(pictures)) == 1:
                raise Unavailable("The GPU has no memory left for one picture. Free some, or use another.") from error
        self._most = min(self._most, len(pictures)) // 2
        return self._vectors(pictures)

    def _joined(self, pictures: list[Array]) -> Array:
        vectors = torch.cat([*self._views(pictures, half=self.half).values()], dim=1)
        if self.half and not vectors.isfinite().all():  # an activation went beyond half precision's range
            vectors = torch.cat([*self._views(pictures, half=False).values()], dim=1)
        return vectors.cpu().numpy()

    @torch.inference_mode()
    def _views(self, pictures: list[Array], *, half: bool) -> dict[str, Tensor]:
        """Each is [pictures, size]. The pixels cross to the device as bytes."""
        pixels = torch.from_numpy(np.stack(pictures)).to(self.place).float() @ self._mixing + self._offset
        with torch.autocast(self.place, torch.float16, enabled=half):
            output = self._model(pixel_values=pixels.permute(0, 3, 1, 2).contiguous(), output_hidden_states=True)
            meaning = self._meaning(output)
        views, states = {"": meaning.float()}, output.hidden_states
        for passed, statistic in TEXTURE_TAPS:
            at = round(passed * (len(states) - 1) / _TAPPED_DEPTH)
            patches = _patches(states[at]).float()
            patches = torch.nn.functional.layer_norm(patches, patches.shape[-1:], eps=1e-6)
            views[f".{statistic}{at}"] = patches.mean(1) if statistic == "mean" else patches.std(1, correction=0)
        return views

    def _meaning(self, output: Any) -> Tensor:
        pooled: Tensor | None = output.get("pooler_output") if self._backbone.pooled else None
        if pooled is None:
            last: Tensor = output.last_hidden_state
            has_class_token = last.ndim == 3 and _patches(last).shape[1] < last.shape[1]
            pooled = last[:, 0] if has_class_token else _patches(last).mean(1)
        flat = pooled.flatten(1)
        return flat if self._projection is None else self._projection(flat)


def _patches(state: Tensor) -> Tensor:
    """[pictures, places, channels], from a feature map or from tokens, of which a square grid comes last."""
    if state.ndim == 4:
        return state.flatten(2).transpose(1, 2)
    return state[:, -(math.isqrt(state.shape[1]) ** 2) :]
