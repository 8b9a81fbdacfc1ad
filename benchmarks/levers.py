"""What each of SigLIP2's shortcuts gives: one thread's CPU time for an image, and the cosine to the float graph."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import data
from benchmarks.merging import tuning_sample
from whichnext.services.feature_extraction.vit import compiler, graph, samples, siglip
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.encoders import SIGLIP2_BASE
from whichnext.services.feature_extraction.vit.tower import SIDE
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, Weights
from whichnext.shared.arrays import unit

EACH = 16
SCHEDULES = ({5: 120}, {3: 162, 5: 114, 7: 90}, {3: 144, 5: 96, 7: 72}, siglip.MERGES, {2: 150, 4: 96, 6: 60, 8: 42})


def towers(checkpoint):
    merging = siglip.merging_tower(checkpoint)

    def varied(**changes):
        return replace(merging, shortcuts=replace(merging.shortcuts, **changes))

    return {
        "float": siglip.vision_tower(checkpoint),
        "int8": siglip.vision_tower(checkpoint),
        "all tokens and channels": varied(merges={}, sparse=()),
        f"tokens {siglip.MERGES}, all channels": varied(sparse=()),
        **{f"tokens {merges}": varied(merges=merges) for merges in SCHEDULES},
    }


def main():
    arguments = data.parser(__doc__).parse_args()
    checkpoint = Checkpoint(Weights(None, arguments.cache).file(SIGLIP2_BASE, CHECKPOINT))
    paths = tuning_sample(arguments.data, EACH)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sessions = {}
        for name, tower in towers(checkpoint).items():
            calibration = None if name == "float" else samples.pictures
            sessions[name] = graph.open_session(
                compiler.compiled(tower, Path(folder, str(len(sessions))), calibration).folder
            )
        vectors, seconds = ({name: [] for name in sessions} for _ in range(2))
        for path in paths:
            picture = Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            for name, session in sessions.items():
                started = time.thread_time()
                vector = compiler.run(session, np.asarray(picture, np.float32))
                seconds[name].append(time.thread_time() - started)
                vectors[name].append(unit(vector.reshape(-1, siglip.WIDTH)))
    print(f"| {len(paths)} images | CPU ms | Mean cosine | Least | Mean, in the worst texture view |\n{'|---' * 5}|")
    for name in sessions:
        cosines = (np.array(vectors[name]) * vectors["float"]).sum(axis=2)
        figures = f"{cosines[:, 0].mean():.4f} | {cosines[:, 0].min():.3f} | {cosines[:, 1:].mean(axis=0).min():.4f}"
        print(f"| {name} | {1000 * np.median(seconds[name]):.1f} | {figures} |")


if __name__ == "__main__":
    main()
