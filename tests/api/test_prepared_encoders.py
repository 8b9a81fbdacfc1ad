"""Encoders that need something first: a fit on the pool, or a file that the user names."""

import numpy as np
import pytest
from PIL import Image

from tests.support import yolo
from tests.support.client import npz, ok, refusal, until
from tests.support.deployment import Deployment
from tests.support.files import write
from tests.support.palette import encoded, picture, pictures
from tests.support.stripes import striped, stripes

SMALL = {"encoder": "fisher", "encoder_options": {"components": 4, "keypoints": "dense"}}
CLASSES = ["upright", "level"]
UNSEEN = {f"{name}/new.png": striped(name, 999) for name in CLASSES}


def identity(project):
    return project.status()["encoder_identity"]


def sample(deployment, project):
    return deployment.coordinator.project(project.name).space.prepared.sample


def labels_of(predictions):
    return [item["label"] for item in predictions]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"encoder": "fisher", "encoder_options": {"components": 1}}, "components"),
        ({"encoder": "fisher", "encoder_options": {"components": 512}}, "the limit is 100000"),
        ({"encoder": "palette+fisher", "encoder_options": {"k": 8}}, "components, pca, keypoints"),
        ({"encoder_options": {"components": 8}}, "are: none"),
        ({"encoder": "external", "encoder_options": {"components": 8}}, "no options"),
        ({"encoder": "objects", "encoder_options": {"detector": "yolo11n.pt"}}, "yolo export"),
    ],
)
def test_wrong_options_are_refused_and_change_nothing(project, settings, cause):
    before = project.status()
    assert cause in refusal(project.put(project.url, json=settings), 422)
    assert project.status() == before


def test_a_fit_on_few_images_is_made_again_and_a_pinned_version_keeps_its_own(deployment):
    project = deployment.project(classes=CLASSES, **SMALL)
    assert project.batch()["state"] == "exhausted"
    refusal(project.post("predict", files=[("files", pair) for pair in UNSEEN.items()]), 409)
    project.upload(first := stripes(2))
    project.label(list(first))
    early, version = identity(project), ok(project.post("models"))["version"]
    ok(project.put("models/serving", json={"version": version}))
    pinned = project.predict_files(UNSEEN), project.predict(ids=list(first))

    project.upload(stripes(3, start=2))
    assert (identity(project), sample(deployment, project)) == (early, 4)
    project.upload(stripes(5, start=5))
    assert identity(project) != early
    assert (sample(deployment, project), len(project.labels())) == (20, 4)
    deployment.sweep()
    assert (project.predict_files(UNSEEN), project.predict(ids=list(first))) == pinned

    ok(project.post("models"))
    ok(project.put("models/serving", json={"version": "latest"}))
    assert labels_of(project.predict_files(UNSEEN)) == CLASSES
    assert len(project.ids(5)) == 5


def test_an_import_is_fitted_once_and_a_full_sample_for_good(deployment, folder):
    project = deployment.project(classes=CLASSES, **SMALL)
    assert project.import_files(source=str(write(folder, stripes(65))))["failed"] == 0
    first = identity(project)
    assert sample(deployment, project) == 130
    project.upload({f"copy/{index}.png": striped("level", 0) for index in range(400)})
    assert identity(project) == first


def test_blank_and_broken_images_do_not_count_as_a_sample(deployment, folder):
    project = deployment.project(classes=CLASSES, **SMALL)
    project.import_files(source=str(write(folder, {"blank.png": encoded(Image.new("L", (40, 40))), "bad.png": b"?"})))
    assert (project.counts()["embedded"], project.counts()["failed"], sample(deployment, project)) == (1, 1, 0)
    project.upload(stripes(4))
    assert sample(deployment, project) == 8


def test_a_prediction_waits_for_the_first_fit(deployment):
    project = deployment.project(classes=CLASSES, **SMALL)
    project.upload(images := stripes(30), settle=False)
    project.label(list(images))
    assert labels_of(project.predict_files(UNSEEN)) == CLASSES


def test_a_fusion_predicts_from_names_before_there_is_a_pool_to_fit_on(deployment):
    project = deployment.project(classes=["red", "blue"], **{**SMALL, "encoder": "fisher+palette"})
    assert "unfitted" in (ok(project.post("models"))["encoder"])
    assert labels_of(project.predict_files({"a.png": picture("blue")})) == ["blue"]
    project.upload(pictures(2, ("red", "blue")))
    assert "unfitted" not in identity(project)
    assert {len(vector) for vector in project.vectors().values()} == {4 * 257 - 1 + 52}


def test_vectors_of_another_fit_are_refused(deployment):
    project = deployment.project(classes=CLASSES, **SMALL)
    body = {"content": npz(ids=["a"], vectors=np.ones((1, 1027))), "headers": {"Content-Type": "application/x-npz"}}
    assert "send the files" in refusal(project.post("vectors", params={"encoder": "fisher.0123"}, **body), 409)


def test_the_fit_outlives_a_restart(tmp_path):
    with Deployment(tmp_path) as first:
        project = first.project("kept", classes=CLASSES, **SMALL)
        project.upload(stripes(4))
        project.label(list(stripes(4)))
        ok(project.post("models"))
        before = identity(project), project.predict_files(UNSEEN)
        project.upload(stripes(8, start=4), settle=False)
    with Deployment(tmp_path) as second:
        project = second.project("kept")
        project.settle()
        assert identity(project) == before[0]
        assert labels_of(project.predict_files(UNSEEN)) == labels_of(before[1]) == CLASSES


def detecting(path):
    return {"encoder": "objects", "encoder_options": {"detector": str(path)}}


def test_a_detector_file_must_be_allowed_present_and_sound(deployment, project, folder, tmp_path):
    write(tmp_path, {"outside.onnx": yolo.colour_detector()})
    write(folder, {"cut.onnx": yolo.colour_detector()[:200]})
    for path, status, cause in [
        (tmp_path / "outside.onnx", 403, "--allow-root"),
        (tmp_path / "absent.onnx", 403, "--allow-root"),
        (folder / "absent.onnx", 422, "There is no file"),
        (folder / f"{'long' * 99}.onnx", 422, "too long"),
        (folder / "cut.onnx", 422, "cut short"),
    ]:
        assert cause in refusal(project.put(project.url, json=detecting(path)), status)


def test_a_changed_detector_embeds_the_pool_again_and_a_removed_one_still_serves(deployment, folder):
    path = write(folder, {"detector.onnx": yolo.colour_detector()}) / "detector.onnx"
    project = deployment.project(classes=["red", "green", "blue"], **detecting(path))
    project.upload({**(images := pictures(3)), "black.png": encoded(Image.new("RGB", (9, 9)))})
    project.label(list(images))
    version, before = ok(project.post("models"))["version"], project.vectors()
    assert before["red/0.png"].argmax() == 0
    assert project.predict(vectors=[before["black.png"].tolist()])[0]["label"]

    path.write_bytes(yolo.colour_detector(gain=0.5))
    project.upload({"red/more.png": picture("red")})
    np.testing.assert_allclose(project.vectors()["red/0.png"], before["red/0.png"] / 2, atol=1e-3)
    path.write_bytes(yolo.colour_detector(gain=0.25))
    halved = identity(project)
    project.configure(**detecting(path))
    until(lambda: identity(project) != halved)
    path.unlink()
    deployment.sweep()
    project.upload({"blue/more.png": picture("blue")})
    assert project.counts()["embedded"] == 12
    assert labels_of(project.predict_files({"new.png": picture("green")}, version=version)) == ["green"]


def test_a_deleted_projects_fit_is_cleared_away(deployment):
    project = deployment.project(classes=CLASSES, **SMALL)
    project.upload(stripes(1))
    key = deployment.coordinator.project(project.name).space.prepared.keys["fisher"]
    deployment.sweep()
    assert deployment.coordinator.backend.store.has(key)
    ok(project.delete(project.url))
    deployment.sweep()
    assert not deployment.coordinator.backend.store.has(key)
