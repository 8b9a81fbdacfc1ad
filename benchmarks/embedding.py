"""JPEG files to SigLIP2 vectors, beside transformers and OpenVINO. Needs torch, openvino and nncf."""

import time
from functools import partial

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks import data, openvino_peer
from benchmarks.merging import tuning_sample
from whichnext import offline, wiring
from whichnext.services.feature_extraction.vit.encoders import SIGLIP2_BASE
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EncoderChoice
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files

EACH = 48
BATCHES = (1, 4, 8)  # each peer gets the fastest of these
CALIBRATION = 12  # images of each set, for NNCF
SOURCE = {"pretrained_model_name_or_path": SIGLIP2_BASE.repository, "revision": SIGLIP2_BASE.revision}
EXACT = "transformers, fp32"


def sample(folder):
    random = np.random.default_rng(0)
    sets = {
        name: [path for path in labelled_files(folder / name).files.values() if path.suffix == ".jpg"]
        for name in data.SETS
    }
    return {
        name: [paths[index] for index in random.choice(len(paths), EACH, replace=False)]
        for name, paths in sets.items()
        if paths
    }


def tower(dtype):
    return transformers.SiglipVisionModel.from_pretrained(**SOURCE, dtype=dtype).eval()


def with_transformers(model, batch):
    processor = transformers.SiglipImageProcessorPil.from_pretrained(**SOURCE)

    @torch.inference_mode()
    def embed(paths):
        vectors = []
        for start in range(0, len(paths), batch):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + batch]]
            vectors.append(model(processor(images, return_tensors="pt").pixel_values.to(model.dtype)).pooler_output)
        return torch.cat(vectors).float().numpy()

    return embed


def with_whichnext(cache, **options):
    extraction = wiring.feature_extraction(Settings(cache=cache))
    encoder = EncoderChoice(name=data.DEFAULT.encoder, options=options)

    def embed(paths):
        found = dict(offline.embed_files(extraction, encoder, {str(path): path for path in paths}, {}))
        return np.array([found[str(path)][:768] for path in paths], np.float32)

    return embed


def timed(embed, paths):
    time.sleep(0.3)  # the last side's threads stop spinning
    started = time.perf_counter()
    return embed(paths), time.perf_counter() - started


def at_its_best(name, with_batch, paths):
    def seconds(batch):
        (embed := with_batch(batch))(paths[: 2 * batch])
        return timed(embed, paths)[1]

    batch = min(BATCHES, key=seconds)
    print(f"{name} is fastest with batches of {batch}", flush=True)
    return with_batch(batch)


def all_sides(arguments, paths):
    calibration = tuning_sample(arguments.data, CALIBRATION)
    files = openvino_peer.converted(arguments.cache / "peer", partial(tower, torch.float32), calibration)
    peers = {
        "transformers, bf16": partial(with_transformers, tower(torch.bfloat16)),
        **{f"OpenVINO, {kind}": partial(openvino_peer.embedder, file) for kind, file in files.items()},
    }
    return {
        "whichnext": with_whichnext(arguments.cache),
        "whichnext, `precision=int8`": with_whichnext(arguments.cache, precision="int8"),
        EXACT: with_transformers(tower(torch.float32), max(BATCHES)),
        **{name: at_its_best(name, with_batch, paths) for name, with_batch in peers.items()},
    }


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="how often the sample is embedded")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    sets = sample(arguments.data)
    turns = [*sets.values()]
    sides = all_sides(arguments, turns[0])
    vectors, seconds = {name: [] for name in sides}, dict.fromkeys(sides, 0.0)
    for embed in sides.values():
        embed(turns[0][: 2 * max(BATCHES)])
    for paths in turns * arguments.rounds:  # taking turns, so that all meet the same load on the machine
        for name, embed in sides.items():
            found, took = timed(embed, paths)
            vectors[name].append(unit(found))
            seconds[name] += took
    print(f"{EACH} images of each of {', '.join(sets)}; torch has {torch.get_num_threads()} threads")
    print("| | Images a second | Ours is | Mean cosine to fp32 | Least | Mean by set |\n|---|---|---|---|---|---|")
    for name in sides:
        cosines = (np.array(vectors[name]) * vectors[EXACT]).sum(axis=2)[: len(sets)]
        speed = f"{EACH * len(vectors[name]) / seconds[name]:.1f} | {seconds[name] / seconds['whichnext']:.2f}x"
        by_set = " / ".join(f"{mean:.3f}" for mean in cosines.mean(axis=1))
        print(f"| {name} | {speed} | {cosines.mean():.4f} | {cosines.min():.3f} | {by_set} |")


if __name__ == "__main__":
    main()
