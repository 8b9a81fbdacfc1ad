"""DETR with a ResNet-50 (Carion et al., 2020), run straight from its checkpoint. Only class scores are computed."""

import json
import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from whichnext.services.feature_extraction.encoder import Resources
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.dinov2 import DEVIATION, MEAN
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, Source, Weights
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo, View

# Raise it with any change to decoding or to how scores are read: stored pools are then embedded again.
RECIPE = 1

_UNTRAINED = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}  # COCO numbers these classes, but has no boxes of them
_BACKBONE = "model.backbone.conv_encoder.model"
_BLOCKS = (3, 4, 6, 3)
_LAYERS = 6
_HEADS = 8
_WIDTH = 256
_LONGEST = 5 / 3  # the long side over `side`, as in training
_STRIDE = 32


class Detr:
    def __init__(self, source: Source, resources: Resources, side: int) -> None:
        weights = Weights(resources.weights, resources.cache)
        labels = json.loads(weights.file(source, "config.json").read_bytes())["id2label"]
        self._classes = [index for index in range(len(labels)) if index not in _UNTRAINED]
        self._side = side
        torch.set_num_threads(1)  # there is a stream for each core
        self.place = resources.device.for_torch(source.name)
        # Without instructions of its own, bfloat16 is slower than single precision.
        quick = self.place == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        precision = resources.precision or ("bfloat16" if quick else "float32")
        self._network = Network(Checkpoint(weights.file(source, CHECKPOINT)), getattr(torch, precision), self.place)
        names = [labels[str(index)] for index in self._classes]
        self.info = EncoderInfo(
            identity=f"objects.{source.name}.{weights.digest(source)}.r{RECIPE}.{side}.{precision}",
            views=[View(name="objects", size=len(names), kind="objects", objects=names)],
        )

    def encode(self, image: Image.Image) -> Array:
        return np.asarray(self._network.probabilities(network_input(image, self._side))[:, self._classes].max(axis=0))


def network_input(image: Image.Image, side: int) -> Array:
    """[height, width, 3]. Sides are rounded to the stride, since oneDNN prepares and keeps kernels for each shape."""
    factor = min(side / min(image.size), _LONGEST * side / max(image.size))
    width, height = (_STRIDE * max(1, round(length * factor / _STRIDE)) for length in image.size)
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR).convert("RGB"), np.float32)
    return np.asarray((pixels / 255 - MEAN) / DEVIATION, np.float32)


class Network:
    """Matrix products run in `precision`. The transformer's running sums and norms stay in single precision."""

    def __init__(self, checkpoint: Checkpoint, precision: torch.dtype, place: str = "cpu") -> None:
        self._place = place
        self._checkpoint = checkpoint
        self._precision = precision
        self._layers: dict[str, tuple[Tensor, Tensor]] = {}
        self._queries = self._read("model.query_position_embeddings.weight")
        self.probabilities(np.zeros((_STRIDE, _STRIDE, 3), np.float32))  # reads every layer, before threads share them

    @torch.inference_mode()
    def probabilities(self, pixels: Array) -> Array:
        """[100 boxes, classes], the last class being no object."""
        grid = self._backbone(torch.from_numpy(pixels)[None].to(self._place, self._precision).permute(0, 3, 1, 2))
        places = _positions(*grid.shape[2:]).to(self._place)
        seen = self._linear("model.input_projection", grid[0].flatten(1).T)
        for layer in (f"model.encoder.layers.{index}" for index in range(_LAYERS)):
            seen = self._attended(f"{layer}.self_attn", seen, places, seen, places)
            seen = self._fed_forward(layer, seen)
        boxes = torch.zeros_like(self._queries)
        for layer in (f"model.decoder.layers.{index}" for index in range(_LAYERS)):
            boxes = self._attended(f"{layer}.self_attn", boxes, self._queries, boxes, self._queries)
            boxes = self._attended(f"{layer}.encoder_attn", boxes, self._queries, seen, places)
            boxes = self._fed_forward(layer, boxes)
        boxes = self._norm("model.decoder.layernorm", boxes)
        scores = functional.linear(boxes, *self._layer("class_labels_classifier", torch.float32))
        return scores.softmax(dim=1).cpu().numpy()

    def _backbone(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self._convolved(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for stage, blocks in enumerate(_BLOCKS, 1):
            for index in range(blocks):
                at, stride = f"layer{stage}.{index}.", 2 if stage > 1 and not index else 1
                inner = self._convolved(x, f"{at}conv1", f"{at}bn1").relu_()
                inner = self._convolved(inner, f"{at}conv2", f"{at}bn2", stride).relu_()
                if not index:
                    x = self._convolved(x, f"{at}downsample.0", f"{at}downsample.1", stride)
                x = self._convolved(inner, f"{at}conv3", f"{at}bn3").add_(x).relu_()
        return x

    def _convolved(self, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        """With the batch norm that follows it folded in."""
        if name not in self._layers:
            gain, bias, mean, variance = (
                self._read(f"{_BACKBONE}.{norm}.{what}") for what in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / (variance + 1e-5).sqrt()
            weight = (self._read(f"{_BACKBONE}.{name}.weight") * gain[:, None, None, None]).to(self._precision)
            weight = weight.contiguous(memory_format=torch.channels_last)
            self._layers[name] = weight, (bias - mean * gain).to(self._precision)
        weight, bias = self._layers[name]
        return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    def _attended(self, name: str, x: Tensor, x_places: Tensor, source: Tensor, source_places: Tensor) -> Tensor:
        inputs = {"q": x + x_places, "k": source + source_places, "v": source}
        query, key, value = (
            self._linear(f"{name}.{role}_proj", rows).reshape(len(rows), _HEADS, -1).transpose(0, 1)[None]
            for role, rows in inputs.items()
        )
        mixed = functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        return self._norm(f"{name}_layer_norm", x.float() + self._linear(f"{name}.out_proj", mixed))

    def _fed_forward(self, layer: str, x: Tensor) -> Tensor:
        hidden = self._linear(f"{layer}.fc1", x).relu_()
        return self._norm(f"{layer}.final_layer_norm", x + self._linear(f"{layer}.fc2", hidden))

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._layer(name, self._precision)
        return functional.linear(x.to(self._precision), weight.flatten(1), bias)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, [_WIDTH], *self._layer(name, torch.float32))

    def _layer(self, name: str, precision: torch.dtype) -> tuple[Tensor, Tensor]:
        if name not in self._layers:
            self._layers[name] = self._read(f"{name}.weight").to(precision), self._read(f"{name}.bias").to(precision)
        return self._layers[name]

    def _read(self, name: str) -> Tensor:
        return torch.tensor(self._checkpoint.tensor(name), device=self._place)


def _positions(height: int, width: int) -> Tensor:
    """[height · width, 256]: sines and cosines of each cell's row, then of its column."""

    def waves(count: int) -> Tensor:
        angles = torch.arange(1, count + 1)[:, None] / count * 2 * math.pi / 10_000 ** (torch.arange(64) / 64)
        return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)

    return torch.cat([waves(height).repeat_interleave(width, dim=0), waves(width).repeat(height, 1)], dim=1)
