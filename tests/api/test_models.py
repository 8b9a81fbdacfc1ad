"""Versions, predictions and stream sampling."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.client import ok, refusal
from tests.support.palette import blobs, picture, pictures


def test_a_prediction_is_the_same_by_id_by_file_and_in_any_company(project):
    files = pictures(6)
    project.upload(files)
    project.label(["red/0.png", "green/0.png"])
    by_id = project.predict(ids=[*files, "absent"])
    assert "no image" in by_id.pop()["error"]
    alone = [project.predict(vectors=[vector.tolist()])[0] for vector in map(project.vectors().get, files)]
    for others in (project.predict_files(files), alone):
        for one, other in zip(by_id, others, strict=True):
            assert other["scores"] == pytest.approx(one["scores"], abs=1e-6)
    assert sum(by_id[0]["scores"].values()) == pytest.approx(1)
    assert project.predict(ids=["red/1.png"], params={"top_k": 1})[0]["scores"] == {
        "red": pytest.approx(by_id[1]["confidence"])
    }


def test_with_nothing_to_go_on_predict_says_so(external):
    assert "label first" in refusal(external.post("predict", json={"vectors": [[1, 2]]}), 409)
    external.add(*blobs(2))
    assert "label first" in refusal(external.post("predict", json={"ids": ["a/0"]}), 409)


@pytest.mark.parametrize("learner", ["auto", "logistic", "svm"])
def test_classes_with_five_one_and_no_labels(external, learner):
    ids, vectors = blobs(8)
    external.add(ids, vectors)
    external.label([*ids[:5], "b/0"])
    version = ok(external.post("models", json={"learner": learner}))
    assert (version["learner"], version["labels"], external.status()["learner"]) == (learner, 6, learner)
    found = external.predict(ids=["a/7", "b/7", "c/7"])
    assert [item["label"] for item in found[:2]] == ["a", "b"]
    assert [sum(item["scores"].values()) for item in found] == pytest.approx([1] * 3)


def test_a_pin_holds_predictions_still_while_batches_learn(external):
    external.add(*blobs(10))
    external.label(["a/0", "b/0"])
    first = ok(external.post("models"))["version"]
    before = external.predict(ids=["c/5"])
    assert ok(external.put("models/serving", json={"version": first}))["serving"] == first
    external.label(["c/0"])
    assert external.batch()["model_version"] > first
    assert external.predict(ids=["c/5"]) == before
    ok(external.put("models/serving", json={"version": "latest"}))
    assert external.predict(ids=["c/5"])[0]["label"] == "c"
    assert external.predict(ids=["c/5"], params={"version": first}) == before
    refusal(external.put("models/serving", json={"version": 999}), 404)


def test_names_match_the_scores_of_the_version_that_answered(deployment):
    project = deployment.project(classes=["b", "c"], encoder="external")
    project.add(*blobs(10))
    project.label(["b/0", "c/0"])
    with ThreadPoolExecutor(2) as threads:
        during = threads.map(lambda _: ok(project.post("predict", json={"ids": ["b/5", "c/5"]})), range(30))
        project.configure(classes=["a"])
        project.label(["a/0"])
        answers = list(during)
    classes = {item["version"]: item["classes"] for item in ok(project.get("models"))["items"]}
    for answer in answers:
        assert [item["label"] for item in answer["predictions"]] == ["b", "c"]
        assert list(answer["predictions"][0]["scores"]) == classes[answer["model_version"]]
    assert project.predict(ids=["a/5"])[0]["label"] == "a"


def test_old_versions_are_thinned_but_a_pinned_one_stays(external, deployment):
    ids, vectors = blobs(20)
    external.add(ids, vectors)
    for name in ids:
        external.label([name])
        if ok(external.post("models"))["version"] == 3:
            ok(external.put("models/serving", json={"version": 3}))
            pinned = external.predict(ids=ids)
            ok(external.put("models/serving", json={"version": "latest"}))
    deployment.sweep()
    kept = [item["version"] for item in ok(external.get("models"))["items"]]
    assert len(deployment.stored_files(external, "models")) == len(kept) < 40
    assert "thinned" in refusal(external.post("predict?version=5", json={"ids": ids[:1]}), 410)
    assert external.predict(ids=ids, params={"version": 3}) == pinned
    assert all(external.predict(ids=ids[:1], params={"version": version}) for version in kept)


def test_a_stream_keeps_the_doubtful_within_its_budget(external):
    ids, vectors = blobs(10, "ab")
    external.add(ids, vectors)
    external.label(ids)
    arriving = blobs(200, "ab", seed=5)[1][np.random.default_rng(0).permutation(400)]
    between = np.arange(400) % 20 == 19
    arriving[between] = vectors.mean(axis=0) + 0.05 * np.random.default_rng(1).normal(size=(20, 12))
    found = []
    for part in np.split(arriving, 4):
        found += ok(external.post("stream", json={"vectors": part.tolist()}, params={"budget": 0.05}))["predictions"]
    kept = np.array([item["kept"] for item in found])
    assert kept.sum() <= 21
    assert (kept & between).sum() >= 15
    assert sorted(external.ids(100)) == sorted(item["kept_as"] for item in found if item["kept"])


def test_predict_keeps_files_only_when_asked(project):
    frames = [("files", ("frame.png", picture(colour))) for colour in ("purple", "purple")]
    assert "kept" not in ok(project.post("predict", files=frames))["predictions"][0]
    assert project.counts()["images"] == 0
    found = ok(project.post("predict?keep=true&budget=1", files=[*frames, frames[0]]))["predictions"]
    assert [item["kept"] for item in found] == [True, True, False]
    assert project.counts()["embedded"] == 2
    assert not ok(project.post("stream?budget=0", files={"files": ("x", picture("purple"))}))["predictions"][0]["kept"]


def test_a_stream_can_start_an_empty_project(external):
    found = ok(external.post("stream?budget=0.5", json={"vectors": blobs(4)[1].tolist()}))
    assert 4 <= sum(item["kept"] for item in found["predictions"]) == external.counts()["images"] <= 7


def test_a_class_with_a_threshold_is_given_from_that_score_on_and_never_below(external):
    ids, vectors = blobs(30, spread=2.0)
    external.add(ids, vectors)
    external.label(ids[::6])
    plain = ok(external.post("models"))
    external.configure(thresholds={"a": 0.15, "b": 0.9})
    assert (ok(external.post("models"))["thresholds"], "thresholds" in plain) == ({"a": 0.15, "b": 0.9}, False)
    before, after = external.predict({"version": plain["version"]}, ids=ids), external.predict(ids=ids)
    expected = ["b" if s["b"] >= 0.9 else "a" if s["a"] >= 0.15 else "c" for s in (item["scores"] for item in after)]
    assert [item["label"] for item in after] == expected != [item["label"] for item in before]
    assert all(item["confidence"] == item["scores"][item["label"]] for item in after)
