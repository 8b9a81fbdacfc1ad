"""SIFT descriptors to Fisher vectors on one core, beside cyvlfeat."""

import time

import numpy as np
from cyvlfeat.fisher import fisher
from threadpoolctl import threadpool_limits

from benchmarks import data
from whichnext.services.feature_extraction.fisher import encoder, sift
from whichnext.services.feature_extraction.fisher.mixture import Mixture
from whichnext.services.feature_extraction.framing import pictures
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import Framing
from whichnext.simulation.labelled_files import labelled_files

ROUNDS = 3


def compare(name, descriptors):
    """Both get the same centred single-precision descriptors. cyvlfeat leaves out the 255 terms for the weights."""
    fitted = encoder.fit(descriptors[::2], encoder.FisherOptions())
    mixture = Mixture(fitted["weights"], fitted["means"], fitted["variances"])
    parameters, images = (mixture.means, mixture.variances, mixture.weights), descriptors[1::2]
    sides = {
        "whichnext": mixture.fisher_vector,
        "cyvlfeat": lambda points: fisher(points, *parameters, improved=True),
        "cyvlfeat, fast=True": lambda points: fisher(points, *parameters, improved=True, fast=True),
    }
    seconds, cosines = dict.fromkeys(sides, 0.0), []
    with threadpool_limits(1):
        for points in [encoder.reduced(found, fitted) for found in images] * ROUNDS:
            vectors = {}
            for side, encode in sides.items():  # taking turns, so that all meet the same load on the machine
                started = time.process_time()
                vectors[side] = encode(points)
                seconds[side] += time.process_time() - started
            cosines.append(unit(vectors["whichnext"][255:]) @ vectors["cyvlfeat"])
    print(f"{name}: {np.mean([*map(len, images)]):.0f} descriptors an image; least cosine {min(cosines):.5f}")
    for side, spent in seconds.items():
        print(
            f"  {side}: {1000 * spent / len(cosines):.2f} ms of CPU an image, {spent / seconds['whichnext']:.2f}x ours"
        )


def main():
    paths = list(labelled_files(data.parser(__doc__).parse_args().data / "caltech101").files.values())[::30]
    images = [next(pictures(path.read_bytes(), Framing())) for path in paths]
    for name, dense in (("Harris-Laplace", False), ("Dense", True)):
        compare(name, [sift.descriptors(image, dense=dense) for image in images])


if __name__ == "__main__":
    main()
