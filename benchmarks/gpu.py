"""Files to vectors beside the plain transformers loop on the same device: a GPU, or without one the CPU."""

import time

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks import data
from whichnext import offline, wiring
from whichnext.services.feature_extraction import device
from whichnext.services.feature_extraction.vit.encoders import SIGLIP2_BASE
from whichnext.shared import folders
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EncoderChoice
from whichnext.shared.settings import Settings

PEER_BATCH = 32


def plain_loop(place, dtype):
    source = {"pretrained_model_name_or_path": SIGLIP2_BASE.repository, "revision": SIGLIP2_BASE.revision}
    processor = transformers.SiglipImageProcessorPil.from_pretrained(**source)
    model = transformers.SiglipVisionModel.from_pretrained(**source, dtype=dtype).eval().to(place)

    @torch.inference_mode()
    def embed(paths):
        vectors = []
        for start in range(0, len(paths), PEER_BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + PEER_BATCH]]
            pixels = processor(images, return_tensors="pt").pixel_values.to(place, dtype)
            vectors.append(model(pixels).pooler_output.float().cpu())
        return torch.cat(vectors).numpy()

    return embed


def ours(settings):
    extraction, choice = wiring.feature_extraction(settings), EncoderChoice(name=SIGLIP2_BASE.name)

    def embed(paths):
        found = dict(offline.embed_files(extraction, choice, {str(path): path for path in paths}, {}))
        return np.array([found[str(path)][:768] for path in paths], np.float32)

    return embed


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runtime", default="torch")
    parser.add_argument("--images", type=int, help="by default 4,000 on a GPU and 64 on the CPU")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    chosen = device.choose(arguments.device, arguments.runtime)
    every = [path for name in data.SETS for path in folders.scan(arguments.data / name).files.values()]
    count = arguments.images or (4000 if chosen.kind == "cuda" else 64)
    paths = [every[index] for index in np.random.default_rng(0).permutation(len(every))[:count]]
    for path in paths:
        path.read_bytes()  # so that no side waits for the disk
    sides = {
        "whichnext": ours(Settings(cache=arguments.cache, device=arguments.device, runtime=arguments.runtime)),
        "transformers fp32": plain_loop(chosen.kind, torch.float32),
    }
    if chosen.kind == "cuda":
        sides["transformers fp16"] = plain_loop(chosen.kind, torch.float16)
    seconds, vectors = {}, {}
    for name, embed in sides.items():
        torch.set_num_threads(1 if name == "whichnext" else chosen.cores)
        embed(paths[: len(paths) // 8 + 1])
        started = time.perf_counter()
        vectors[name] = embed(paths)
        seconds[name] = time.perf_counter() - started
    print(f"{chosen}, {chosen.cores} cores, {len(paths)} images")
    for name in sides:
        cosine = (unit(vectors[name]) * unit(vectors["transformers fp32"])).sum(axis=1).mean()
        rate = f"{len(paths) / seconds[name]:.1f} images/s, {seconds[name] / seconds['whichnext']:.2f}x our time"
        print(f"{name}: {rate}; mean cosine to fp32 {cosine:.5f}")


if __name__ == "__main__":
    main()
