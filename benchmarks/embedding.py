"""JPEG files to SigLIP2 vectors, beside transformers in fp32 and bf16. Needs torch."""

import time

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks import data
from whichnext import offline, wiring
from whichnext.services.feature_extraction.vit.encoders import SIGLIP2_BASE
from whichnext.shared.arrays import unit
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files

EACH = 48
PEER_BATCH = 8  # the fastest of 1, 8 and 16


def sample(folder):
    random = np.random.default_rng(0)
    sets = [
        [path for path in labelled_files(folder / name).files.values() if path.suffix == ".jpg"] for name in data.SETS
    ]
    return [paths[index] for paths in sets if paths for index in random.choice(len(paths), EACH, replace=False)]


def with_transformers(dtype):
    source = {"pretrained_model_name_or_path": SIGLIP2_BASE.repository, "revision": SIGLIP2_BASE.revision}
    processor = transformers.SiglipImageProcessorPil.from_pretrained(**source)
    model = transformers.SiglipVisionModel.from_pretrained(**source, dtype=dtype).eval()

    @torch.inference_mode()
    def embed(paths):
        vectors = []
        for start in range(0, len(paths), PEER_BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + PEER_BATCH]]
            vectors.append(model(processor(images, return_tensors="pt").pixel_values.to(dtype)).pooler_output)
        return torch.cat(vectors).float().numpy()

    return embed


def with_whichnext(cache):
    extraction = wiring.feature_extraction(Settings(cache=cache))

    def embed(paths):
        found = dict(offline.embed_files(extraction, data.DEFAULT.encoder_choice(), {str(p): p for p in paths}, {}))
        return np.array([found[str(path)][:768] for path in paths], np.float32)

    return embed


def main():
    arguments = data.parser(__doc__).parse_args()
    transformers.logging.set_verbosity_error()
    paths = sample(arguments.data)
    sides = {
        "whichnext": with_whichnext(arguments.cache),
        "fp32": with_transformers(torch.float32),
        "bf16": with_transformers(torch.bfloat16),
    }
    vectors, seconds = {name: [] for name in sides}, dict.fromkeys(sides, 0.0)
    for embed in sides.values():
        embed(paths[:PEER_BATCH])
    for start in range(0, len(paths), EACH):  # taking turns, so that all meet the same load on the machine
        for name, embed in sides.items():
            started = time.perf_counter()
            vectors[name].append(embed(paths[start : start + EACH]))
            seconds[name] += time.perf_counter() - started
    for name in sides:
        cosine = (unit(np.vstack(vectors[name])) * unit(np.vstack(vectors["fp32"]))).sum(axis=1)
        rate = f"{len(paths) / seconds[name]:.1f} images/s, {seconds[name] / seconds['whichnext']:.2f}x our time"
        print(f"{name}: {rate}; cosine to fp32: mean {cosine.mean():.4f}, least {cosine.min():.4f} (n = {len(paths)})")


if __name__ == "__main__":
    main()
