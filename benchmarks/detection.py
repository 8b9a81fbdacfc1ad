"""The detector's speed on BCCD: boosting beside scikit-learn's AdaBoost, and training and /detect over HTTP."""

import io
import time

import numpy as np
from PIL import Image
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.reproduce.particles import LABELS, examples
from benchmarks.server import serve, spread, timed
from whichnext.cli import voc_folder
from whichnext.client.client import Client
from whichnext.services.model_training.boosting import boost
from whichnext.services.model_training.particles import training
from whichnext.services.model_training.particles.channels import FEATURES
from whichnext.services.model_training.particles.samples import Sampler
from whichnext.services.model_training.particles.scorers import TRIED


def matrix(taught, shapes, stumps):
    """What the detector's last fit sees: windows on objects, and random and mined background."""
    sampler = Sampler(taught, shapes, True, np.random.default_rng(0))
    objects = sampler.objects(FEATURES)[0]
    features = np.vstack([objects, training.mined(sampler, objects, stumps)])
    return features, np.arange(len(features)) < len(objects)


def boosting(folder, label, stumps):
    taught, shapes = examples(folder, "train", label)
    features, positive = matrix(taught, shapes, stumps)
    others, truth = matrix(examples(folder, "val", label, shapes)[0], shapes, stumps)
    print(f"{label}: {stumps} stumps on {features.shape[0]:,} x {features.shape[1]:,}; AUC on the like matrix of val")
    peer = AdaBoostClassifier(n_estimators=stumps, random_state=0)
    theirs = timed(peer.fit, features, positive)
    area = roc_auc_score(truth, peer.decision_function(others))
    print(f"  AdaBoost, {len(peer.estimators_)} stumps fitted: {theirs:.1f} s, AUC {area:.4f}")
    for tried in (TRIED, features.shape[1]):
        started = time.perf_counter()
        fitted = boost(features, positive[:, None], stumps, tried, np.random.default_rng(0))
        ours, area = time.perf_counter() - started, roc_auc_score(truth, fitted.scores(others)[:, 0])
        print(f"  ours, trying {tried:,} features a round: {ours:.2f} s ({theirs / ours:.0f}x), AUC {area:.4f}")


def serving(folder):
    boxed, files = voc_folder.read(folder, "trainval"), [path for _, path in voc_folder.read(folder, "test")]
    with serve("--encoder", "external") as server, server.client() as http:
        project = Client(server.url, http.headers["authorization"].split()[1]).project(encoder="external")
        project.upload({image.id: path for image, path in boxed})
        project.set_boxes(image for image, _ in boxed)
        seconds = timed(lambda: project.wait_for(project.train_detector()))
        print(f"Training all three labels on {len(boxed)} images, mining included: {seconds:.0f} s")

        def detect(content, **query):
            answer = http.post("/detect", files={"files": ("image", content)}, params=query).json()
            assert "count" in answer["detections"][0], answer

        queries = {label: {"label": label} for label in LABELS} | {"all three": {}, "all three, drawn": {"draw": True}}
        for name, query in queries.items():
            print(f"640 x 480, {name}: {spread([timed(detect, file.read_bytes(), **query) for file in files])}")
        Image.fromarray(np.tile(np.asarray(Image.open(files[0])), (12, 12, 1))).save(large := io.BytesIO(), "JPEG")
        with server.watched(lambda other: other.get("/healthz")) as (_, resident):
            seconds = timed(detect, large.getvalue())
        print(f"7,680 x 5,760, all three: {seconds:.1f} s, at most {max(resident):.2f} GB resident")


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--stumps", type=int, default=32, help="for the comparison; AdaBoost takes seconds for each")
    parser.add_argument("--only", choices=("boosting", "serving"))
    arguments = parser.parse_args()
    for label in LABELS if arguments.only != "serving" else ():
        boosting(arguments.data / "bccd", label, arguments.stumps)
    if arguments.only != "boosting":
        serving(arguments.data / "bccd")


if __name__ == "__main__":
    main()
