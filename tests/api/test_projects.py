"""Projects and classes."""

import pytest

from tests.support.client import ok, refusal, until
from tests.support.palette import PALETTE, blobs, picture, pictures


def test_classes_keep_their_order_and_are_never_dropped_by_omission(project):
    assert project.configure(classes=["ant", "blue", " red "])["classes"] == ["red", "green", "blue", "ant"]
    assert project.configure(seed=3)["classes"] == ["red", "green", "blue", "ant"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"encoder": "resnet"}, "siglip2-base"),
        ({"encoder": "palette+palette"}, "twice"),
        ({"learner": "forest"}, "logistic"),
        ({"strategy": "best"}, "margin"),
        ({"strategy": "vote-margin", "strategy_options": {"size": 3}}, "committee_size"),
        ({"strategy": "vote-margin", "strategy_options": {"learner": "forest"}}, "logistic"),
        ({"strategy": "rare-class", "strategy_options": {"target_class": "pink"}}, "red, green, blue"),
        ({"learner": "svm", "learner_options": {"kernel": "wavy"}}, "rbf"),
        ({"task": "multi", "learner": "svm"}, "hinge"),
        ({"classes": [""]}, "1 to 200"),
        ({"classes": [str(i) for i in range(1001)]}, "1000"),
        ({"classes": [str(i) for i in range(999)]}, "1000"),
        ({"crop": [0.5, 0, 0.4, 1]}, "left, top, right, bottom"),
    ],
)
def test_a_wrong_setting_is_refused_with_what_would_be_right(project, settings, cause):
    before = project.status()
    assert cause in refusal(project.put(project.url, json=settings), 422)
    assert project.status() == before


def test_the_registries_are_listed(deployment):
    for route, member in (("strategies", "badge"), ("learners", "svm"), ("encoders", "external")):
        items = {item["name"]: item for item in ok(deployment.http.get(f"/{route}"))["items"]}
        assert items[member]["description"]
        assert "single" in items[member]["tasks"]


def test_rename_merge_relabel_and_remove(external):
    ids, vectors = blobs(3)
    external.add(ids, vectors)
    external.label(ids)
    assert "merge" in refusal(external.post("classes/rename", json={"name": "a", "to": "b"}), 409)
    ok(external.post("classes/rename", json={"name": "a", "to": "x/y"}))
    merged = ok(external.post("classes/merge", json={"name": "b", "into": "c"}))
    assert merged["items"] == [{"name": "x/y", "labeled": 3}, {"name": "c", "labeled": 6}]
    assert [item["label"] for item in external.predict(ids=["a/0", "b/0"])] == ["x/y", "c"]
    assert "relabel" in refusal(external.delete("classes/x/y"), 409)
    ok(external.post("classes/relabel", json={"name": "x/y"}))
    assert sorted(external.ids(9)) == ids[:3]
    assert ok(external.delete("classes/x/y"))["items"] == [{"name": "c", "labeled": 6}]


def test_deleting_a_project_erases_its_files_and_frees_its_name(deployment, project):
    project.upload(pictures(2))
    project.label(["red/0.png"])
    url, stored = project.images()[0]["url"], deployment.stored_files(project, "images")
    assert project.name in [item["name"] for item in ok(deployment.http.get("/projects"))["items"]]
    ok(project.delete(project.url))
    assert "PUT" in refusal(project.get(project.url), 404)
    refusal(project.get(url), 404)
    assert project.configure()["counts"]["images"] == 0
    assert len(stored) == 6
    until(lambda: not any(map(deployment.coordinator.backend.store.has, stored)))


def test_changing_the_encoder_embeds_again_and_keeps_labels_and_pins(project):
    project.upload(pictures(4))
    project.label(["red/0.png", "blue/0.png"])
    old = ok(project.post("models"))["version"]
    ok(project.put("models/serving", json={"version": old}))
    before = project.predict(ids=["green/1.png"])
    project.configure(encoder="palette+coarse")
    project.settle()
    assert {len(vector) for vector in project.vectors().values()} == {52 + 16}
    newest = ok(project.post("models"))
    assert (newest["labels"], newest["encoder"]) == (2, "palette.1+coarse.1")
    assert project.predict(ids=["green/1.png"]) == before


def test_vectors_of_new_weights_never_mix_with_the_old(project, monkeypatch):
    project.upload(pictures(2))
    project.label(["red/0.png"])
    ok(project.post("models"))
    monkeypatch.setattr(PALETTE, "identity", "palette.2")
    encoded = PALETTE.encoded
    assert "palette.2" in refusal(project.post("predict", files={"files": ("new.png", picture("red"))}), 409)
    project.settle()
    assert (project.status()["encoder_identity"], PALETTE.encoded - encoded) == ("palette.2", 1 + 6)
    assert project.predict_files({"new.png": picture("red")})[0]["label"] == "red"


def test_crop_and_tiles_are_part_of_the_identity(project):
    project.upload(pictures(1))
    project.configure(crop=[0, 0, 0.5, 1], tiles=[2, 3])
    project.settle()
    assert project.status()["encoder_identity"] == "palette.1.crop0.0_0.0_0.5_1.0.tiles2x3"
    assert {len(vector) for vector in project.vectors().values()} == {2 * 52}
    assert project.predict_files({"new.png": picture("green")})[0]["label"] == "green"
