"""A model as one ONNX file agrees with /predict, whatever the learner."""

import json

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from tests.support.client import ok, refusal, until
from tests.support.model_file import ModelFile
from tests.support.palette import blobs, encoded, pictures, tagged, tags_of, truth
from tests.support.stripes import stripes
from tests.support.yolo import colour_detector, fixed
from whichnext.services.model_training.graphs.heads import HEADS
from whichnext.services.model_training.registry import LEARNERS

TOLERANCE = 1e-3
TASKS = [
    (name, task) for name, one in LEARNERS.members.items() for task in ("single", "multi")[: 1 + bool(one.for_tags)]
]
KERNELS = [("svm", "single", {"kernel": kernel}) for kernel in ("linear", "polynomial", "sigmoid")]


def gap(project, vectors, **query):
    vectors = np.array(vectors, np.float32)
    return ModelFile(project, **query).gap(project.predict(vectors=vectors.tolist(), params=query), vectors=vectors)


def test_every_learner_has_a_graph():
    assert set(HEADS) == set(TASKS)


@pytest.mark.parametrize(("learner", "task", "options"), [(*pair, {}) for pair in TASKS] + KERNELS)
def test_vectors_give_the_probabilities_of_predict(deployment, learner, task, options):
    settings = {"learner": learner, "learner_options": options, "task": task}
    project = deployment.project(classes=["unused", "a", "b", "c"], encoder="external", **settings)
    ids, vectors = blobs(30, spread=1.5) if task == "single" else tagged(90)
    project.add(ids[:-10], vectors[:-10])
    if task == "single":
        project.label(ids[:-10:2])
    else:
        ok(project.post("labels", json={"labels": [{"id": i, "labels": tags_of(i)} for i in ids[:-10:2]]}))
    ok(project.post("models"))
    assert gap(project, vectors) < TOLERANCE


@pytest.mark.parametrize("task", ["single", "multi"])
def test_class_names_count_from_before_the_first_image(deployment, task):
    project, vectors = (
        deployment.project(classes=["red", "green", "blue"], task=task),
        np.random.default_rng(0).random((9, 52)),
    )
    for step in (lambda: None, lambda: project.upload(pictures(6)), lambda: project.label(["red/0.png", "blue/0.png"])):
        step()
        ok(project.post("models"))
        assert gap(project, [*vectors, *project.vectors().values()], input="vectors") < TOLERANCE


def test_versions_thresholds_and_metadata(deployment):
    project = deployment.project(classes=["a", "b", "c"], encoder="external", learner="logistic")
    project.add(*(pool := blobs(20, spread=2)))
    assert "nothing to go on" in refusal(project.get("export/model"), 409)
    project.label(["a/0"])
    first = ok(project.post("models"))["version"]
    project.label(pool[0][::3])
    project.configure(thresholds={"a": 0.99, "b": 0.01})
    newest = ok(project.post("models"))["version"]
    assert max(gap(project, pool[1]), gap(project, pool[1], version=first)) < TOLERANCE
    file = ModelFile(project)
    assert (file.classes, file.metadata["task"], file.metadata["version"]) == (["a", "b", "c"], "single", str(newest))
    assert (json.loads(file.metadata["thresholds"]), file.domains) == ({"a": 0.99, "b": 0.01}, {""})
    assert "takes vectors" in refusal(project.get("export/model", params={"input": "pixels"}), 409)
    until(lambda: not deployment.stored_files(project, "exports"))


@pytest.mark.parametrize(
    ("encoder", "learner", "cause"),
    [("palette", "auto", "Python code"), ("fisher", "svm", "SIFT")],
)
def test_an_encoder_that_is_no_graph_is_exported_only_from_its_vectors(deployment, encoder, learner, cause):
    options = {"components": 4, "keypoints": "dense"} if encoder == "fisher" else {}
    files = stripes(5) if encoder == "fisher" else pictures(4)
    project = deployment.project(
        classes=sorted({*map(truth, files)}), encoder=encoder, encoder_options=options, learner=learner
    )
    project.upload(files)
    project.label(list(files)[::2])
    ok(project.post("models"))
    assert cause in refusal(project.get("export/model"), 409)
    assert gap(project, list(project.vectors().values()), input="vectors") < TOLERANCE


BOX = [8, 8, 4, 4]
DETECTORS = {
    "candidates": colour_detector(),
    "final boxes": fixed([[*BOX, 0.5, 2], [*BOX, 0.75, 2], [*BOX, 0.25, 0]], end2end=True).SerializeToString(),
    "with confidence": fixed(
        [[*BOX, 0.5, 0.9, 0.1, 0.3]], shape=(2, 1, 32, 32), kind=TensorProto.FLOAT16
    ).SerializeToString(),
}


@pytest.mark.parametrize("layout", DETECTORS)
def test_a_yolo_detector_goes_into_the_file(deployment, folder, layout):
    (folder / "yolo.onnx").write_bytes(DETECTORS[layout])
    detector = {"encoder": "objects", "encoder_options": {"detector": str(folder / "yolo.onnx")}, "tiles": [3, 1]}
    project = deployment.project(classes=["red", "green", "blue"], learner="mlp", **detector)
    project.upload(files := pictures(3))
    project.label(list(files))
    ok(project.post("models"))
    noise = np.random.default_rng(0).integers(0, 200, (45, 70, 3), np.uint8)
    assert (
        ModelFile(project).gap(project.predict_files({"new.png": encoded(Image.fromarray(noise))}), pixels=noise)
        < TOLERANCE
    )
