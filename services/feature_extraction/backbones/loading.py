"""Building transformers' models from files that are read here, so that no code or pickle of theirs is ever loaded."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import safe_open
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from whichnext.services.feature_extraction.backbones.network import Backbone
from whichnext.services.feature_extraction.vit import dinov2
from whichnext.services.feature_extraction.vit.tower import SIDE, Tower
from whichnext.shared.errors import listing

# Settings by which a configuration has transformers fetch or load something else.
_LOADERS = {"auto_map", "quantization_config", "transformers_weights", "attn_implementation", "experts_implementation"}

transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def built_in(checkpoint: Path, tower: Tower) -> Backbone:
    """It needs no configuration file, so that a folder of weights serves both runtimes."""
    library: Any = transformers
    shape = {"hidden_size": tower.width, "num_attention_heads": tower.heads, "num_hidden_layers": tower.depth}
    if tower.first_patch:
        kind, config = library.Dinov2Model, library.Dinov2Config(**shape, image_size=518, patch_size=dinov2.PATCH)
        mean, deviation = dinov2.MEAN, dinov2.DEVIATION
    else:
        kind, config = library.SiglipVisionModel, library.SiglipVisionConfig(**shape)
        mean = deviation = np.full(3, 0.5, np.float32)
    model, _ = _filled(kind, config, [checkpoint])
    return Backbone(model, (SIDE, SIDE), np.diag(1 / (255 * deviation)), -mean / deviation)


def published(folder: Path, checkpoints: Sequence[Path]) -> tuple[Backbone, Image.Resampling]:
    """Of a model with a text tower too, the vision tower. Also gives the filter that it was published with."""
    settings = json.loads((folder / "config.json").read_bytes(), object_hook=_harmless)
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers knows no model type {settings.get('model_type')!r}, and no other code is run")
    config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0  # a masked autoencoder would hide most of the picture
    model, pooled = _filled(transformers.AutoModel._model_mapping[type(config)], config, checkpoints)
    library: Any = AutoImageProcessor
    processor = library.from_pretrained(folder, trust_remote_code=False, backend="pil")
    # What it makes of black and of the three primaries tells its size, scaling and order of channels.
    plain = [Image.new("RGB", (SIDE, SIDE), colour) for colour in ("#000", "#f00", "#0f0", "#00f")]
    seen = processor(plain, return_tensors="pt")["pixel_values"].numpy()
    height, width = seen.shape[2:]
    black, *primaries = seen[:, :, height // 2, width // 2]
    vision, projection = getattr(model, "vision_model", model), getattr(model, "visual_projection", None)
    backbone = Backbone(vision, (width, height), (np.array(primaries) - black) / 255, black, pooled, projection)
    resample = getattr(processor, "resample", None)
    return backbone, Image.Resampling.BICUBIC if resample is None else Image.Resampling(resample)


def _harmless(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not (name.startswith("_") or name in _LOADERS)}


def _filled(kind: Any, config: Any, checkpoints: Sequence[Path]) -> tuple[Any, bool]:
    """The model, and whether its pooler has weights. transformers would fill any that are missing at random."""
    tensors: dict[str, torch.Tensor] = {}
    for path in checkpoints:
        with safe_open(path, "pt") as file:
            names = file.keys()
            tensors |= {name: file.get_tensor(name) for name in names if not name.startswith("text_model.")}
    model, report = kind.from_pretrained(
        None, config=config, state_dict=tensors, dtype=torch.float32, output_loading_info=True
    )
    missing = sorted(name for name in report["missing_keys"] if not name.startswith("text_model."))
    if needed := [name for name in missing if "pooler." not in name and not name.endswith(("mask_token", "_tracked"))]:
        raise ValueError(f"its weights lack {listing(needed, most=3)}")
    return model, not any("pooler." in name for name in missing)
