"""Progress, the map, search, the grid, and the folders on offer."""

from collections import Counter

import numpy as np
import pytest

from tests.support.client import ok, refusal
from tests.support.files import write
from tests.support.palette import blobs, picture, pictures, truth
from whichnext.services.coordinator.inspection import pool_map
from whichnext.services.coordinator.selection import grid


def found(project, limit=8, **query):
    return [item["id"] for item in ok(project.post("search", json=query, params={"limit": limit}))["items"]]


def test_agreement_counts_each_image_s_last_answer_to_a_suggestion(project):
    project.upload(pictures(4))
    first, second, third = project.batch(3)["items"]
    project.label({first["id"]: first["suggestion"]["label"]})
    project.label({second["id"]: "red" if second["suggestion"]["label"] != "red" else "blue"})
    project.label({third["id"]: third["suggestion"]["label"]})
    project.label([project.images(state="unlabeled")[0]["id"]])
    progress = ok(project.get("progress"))
    assert progress["agreement"] == [True, False, True]
    assert sum(one["labeled"] for one in progress["classes"]) == progress["status"]["counts"]["labeled"] == 4
    ok(project.delete("labels", params={"id": first["id"]}))
    assert ok(project.get("progress"))["agreement"] == [False, True]


def test_the_map_keeps_classes_together_and_holds_still_while_labels_arrive(external, monkeypatch):
    monkeypatch.setattr(pool_map, "SAMPLE", 60)
    ids, vectors = blobs(40)
    external.add(ids, vectors)
    before = ok(external.get("map"))["points"]
    assert len(before) == 60
    assert {point["suggestion"] for point in before} == {None}

    external.label(labelled := ids[::4])
    ok(external.post("models"))
    points = ok(external.get("map"))["points"]
    assert [(p["id"], p["x"], p["y"]) for p in points[:60]] == [(p["id"], p["x"], p["y"]) for p in before]
    assert {point["id"] for point in points if point["state"] == "labeled"} == set(labelled)
    assert all((point["suggestion"] or point)["label"] == truth(point["id"]) for point in points)
    at = np.array([complex(point["x"], point["y"]) for point in points])
    nearest = np.argsort(np.abs(at[:, None] - at), axis=1)[:, 1]
    assert [truth(points[other]["id"]) for other in nearest] == [truth(point["id"]) for point in points]


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_the_map_of_a_tiny_pool_of_equal_vectors_is_finite(external, count):
    if count:
        external.add([f"a/{index}" for index in range(count)], np.ones((count, 3), np.float32))
    points = ok(external.get("map"))["points"]
    assert len(points) == count
    assert all(0 <= point[axis] <= 1 for point in points for axis in "xy")


def test_search_by_words_id_and_file_finds_the_like_and_nothing_deleted(project):
    assert "nothing to search" in refusal(project.post("search", json={"text": "red"}), 409)
    project.upload(pictures(8))
    assert {truth(name) for name in found(project, text="blue")} == {"blue"}
    alike = found(project, id="green/3.png")
    assert (alike[0], {truth(name) for name in alike}) == ("green/3.png", {"green"})
    by_file = ok(project.post("search?limit=8", files={"files": ("x.png", picture("red"))}))["items"]
    assert {truth(item["id"]) for item in by_file} == {"red"}
    for name in alike[1:4]:
        ok(project.delete("images", params={"id": name}))
    assert found(project, 5, id="green/3.png") == [alike[0], *alike[4:]]


def test_a_search_that_cannot_work_says_why(project, external):
    project.upload(pictures(1))
    external.add(*blobs(3))
    assert {truth(name) for name in found(external, 3, id="b/0")} == {"b"}
    assert "cannot read words" in refusal(external.post("search", json={"text": "a"}), 409)
    assert "no image 'absent'" in refusal(project.post("search", json={"id": "absent"}), 404)
    assert "either" in refusal(project.post("search", json={}), 422)
    assert refusal(project.post("search", files={"files": ("x.png", b"not a picture")}), 422)
    assert "one image" in refusal(project.post("search", files=[("files", ("x", picture("red")))] * 2), 422)


def test_a_grid_reserves_free_images_of_one_class_surest_first(project):
    project.upload(pictures(8))
    project.label(["red/0.png", "green/0.png", "blue/0.png"])
    taken = {*project.ids(6, annotator="other"), "red/0.png"}
    asked = {"json": {"label": "red", "n": 3, "annotator": "ann"}, "headers": {"Idempotency-Key": "grid"}}
    first = ok(project.post("grid", **asked))
    assert ok(project.post("grid", **asked)) == first
    rest = ok(project.post("grid", json={"label": "red"}))
    items = first["items"] + rest["items"]
    assert sorted(item["id"] for item in items) == sorted({f"red/{index}.png" for index in range(8)} - taken)
    assert [item["confidence"] for item in items] == sorted((item["confidence"] for item in items), reverse=True)
    assert not [name for name in project.ids(24, lease_seconds=0) if truth(name) == "red"]
    free = Counter(truth(image["id"]) for image in project.images(state="unlabeled"))
    commonest = ok(project.post("grid"))
    assert (commonest["suggested"], free[commonest["label"]]) == (free, max(free.values()))
    assert "not a class" in refusal(project.post("grid", json={"label": "pink"}), 422)


def test_a_grid_s_cursor_reaches_the_whole_pool(external, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 10)
    external.add(*blobs(12))
    refusal(external.post("grid"), 409)
    external.label(["a/0", "b/0", "c/0"])
    seen, cursor = [], "0"
    for _ in range(4):
        answer = ok(external.post("grid", json={"label": "a", "cursor": cursor}))
        assert sum(answer["suggested"].values()) == 10
        seen, cursor = seen + [item["id"] for item in answer["items"]], answer["next_cursor"]
    assert sorted(seen) == sorted(f"a/{index}" for index in range(1, 12))


def test_the_map_and_the_grid_serve_tags(deployment):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi")
    ids, vectors = blobs(12)
    project.add(ids, vectors)
    ok(project.post("labels", json={"labels": [{"id": name, "labels": [truth(name)]} for name in ids[::2]]}))
    ok(project.post("models"))
    assert all((p["suggestion"] or p)["labels"] == [truth(p["id"])] for p in ok(project.get("map"))["points"])
    assert {item["id"] for item in ok(project.post("grid", json={"label": "b"}))["items"]} == set(ids[13:24:2])


def test_only_allowed_folders_are_listed(deployment, folder, tmp_path):
    def listed(path):
        return deployment.http.get("/folders", params={"path": str(path)})

    write(folder, {"b/1.png": b"", "A/1.png": b"", ".hidden/1.png": b"", "2.JPG": b"", "notes.txt": b""})
    (folder / "way-out").symlink_to(tmp_path, target_is_directory=True)
    assert [one["path"] for one in ok(deployment.http.get("/folders"))["folders"]] == [str(deployment.root)]
    here = ok(listed(folder))
    assert ([one["name"] for one in here["folders"]], here["images"]) == (["A", "b"], 1)
    assert (here["parent"], ok(listed(deployment.root))["parent"]) == (str(deployment.root), None)
    for outside in (folder / "way-out", folder / ".." / "..", tmp_path, tmp_path / "absent", deployment.settings.data):
        assert "outside the allowed roots" in refusal(listed(outside), 403)
    assert "cannot be listed" in refusal(listed(folder / "2.JPG"), 422)


def test_no_view_hints_at_an_image_that_an_open_audit_has_drawn(deployment, external):
    def hinted():
        points = ok(external.get("map"))["points"]
        matches = ok(external.post("search", json={"id": "a/0"}, params={"limit": 200}))["items"]
        grids = [ok(external.post("grid", json={"label": name, "n": 200}))["items"] for name in "abc"]
        ok(external.post("leases/release", json={}))
        return (
            {point["id"] for point in points if point["suggestion"] or point["state"] == "auto"},
            {item["id"] for items in grids for item in items},
            {match["id"] for match in matches if match["state"] == "auto"},
        )

    ids, vectors = blobs(60)
    external.add(ids, vectors)
    external.label(ids[::20])
    audit = ok(external.post("audits", json={"n": 60, "max_error": 0.2}))["id"]
    rest = set(ids) - set(ids[::20]) - set(drawn := external.ids(60, lease_seconds=0))
    assert hinted() == (rest, rest, set())
    assert ok(external.get("progress"))["audit"].items() >= {"id": audit, "n": 60, "open": True}.items()
    external.label(drawn)
    assert ok(external.get(f"audits/{audit}"))["auto_label"]["count"] == len(rest)
    assert hinted() == (rest, set(), rest)

    # While the job is held up, the sample is not drawn yet and the automatic labels still stand.
    with deployment.coordinator.backend.db.exclusive(f"audits {deployment.coordinator.project(external.name).id}"):
        ok(external.post(f"audits/{audit}/extend", json={"n": 10}))
        assert external.counts()["auto"] == len(rest)
        assert hinted() == (set(), set(), set())
    ok(external.get(f"audits/{audit}"))
    rest -= set(external.ids(10, lease_seconds=0))
    assert hinted() == (rest, rest, set())
