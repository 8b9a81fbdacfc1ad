"""Uploads, listings, signed URLs and supplied vectors."""

import io
import json
import zipfile
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from PIL import Image

from tests.support.client import npz, ok, refusal
from tests.support.files import bad_among_good, scene, turned_jpeg
from tests.support.palette import PALETTE, blobs, encoded, picture, pictures

NPZ = {"Content-Type": "application/x-npz"}


def statuses(items):
    return [item["status"] for item in items]


def test_a_bad_file_fails_alone(project, deployment):
    files = bad_among_good()
    items = project.upload(files)
    assert [item["id"] for item in items] == list(files)
    assert statuses(items) == ["added", "rejected", "rejected", "rejected", "added"]
    assert ["cut short" in items[1]["error"], "empty" in items[2]["error"], "220,000,000" in items[3]["error"]] == [
        True
    ] * 3
    assert {name: vector[:3].argmax() for name, vector in project.vectors().items()} == {"red.png": 0, "blue.png": 2}
    predicted = project.predict_files(bad_among_good())
    assert [item.get("label") for item in predicted] == ["red", None, None, None, "blue"]
    assert [set(item) for item in predicted[1:4]] == [{"id", "error"}] * 3


def test_an_id_keeps_its_bytes_unless_they_are_replaced(project):
    red, blue = picture("red"), picture("blue")
    assert statuses(project.upload([("x", red), ("x", red), ("x", blue)])) == ["added", "exists", "rejected"]
    project.label({"x": "red"})
    assert "replace" in project.upload({"x": blue})[0]["error"]
    assert project.upload({"x": blue}, id_prefix="two/")[0] == {"id": "two/x", "status": "added"}
    assert statuses(project.upload({"x": blue}, replace=True)) == ["added"]
    assert (project.vectors()["x"][:3].argmax(), project.labels()) == (2, {"x": "red"})


def test_the_same_bytes_are_embedded_once(project, deployment):
    data, before = picture("red"), PALETTE.encoded
    project.upload({"one": data, "two": data})
    project.upload({"three": data})
    deployment.project().upload({"elsewhere": data})
    project.predict_files({"again": data})
    assert PALETTE.encoded - before == 1


@pytest.mark.parametrize(
    "name", ["../../escape.png", "/etc/passwd", "a b/猫 #1?.png", 'say "hi" 50%', "<b>", "x\\y.png"]
)
def test_an_id_is_any_text_and_never_a_path(project, deployment, name):
    assert project.upload({name: picture("red")})[0] == {"id": name, "status": "added"}
    assert [len(key.rpartition("/")[2]) for key in deployment.stored_files(project, "images")] == [64]
    project.label({name: "red"})
    ok(project.delete(f"labels/{quote(name, safe='')}"))
    assert project.labels() == {}
    ok(project.delete("images", params={"id": name}))
    assert (project.images(), deployment.stored_files(project, "images")) == ([], [])


def test_a_retried_upload_gets_its_first_answer(project):
    files, key = {"files": ("a.png", picture("red"))}, {"Idempotency-Key": "k"}
    assert [statuses(ok(project.post("images", files=files, headers=key))["items"]) for _ in range(2)] == [
        ["added"]
    ] * 2
    refusal(project.post("images", files={"files": ("a.png", picture("red"))}, headers=key), 422)


def test_listing_pages_and_filters(project):
    files = pictures(3)
    project.upload(files)
    project.label(["red/0.png", "blue/1.png"])
    held = project.ids(2)
    seen, query = [], {}
    while True:
        page = ok(project.get("images", params={"limit": 4, **query}))
        seen += [item["id"] for item in page["items"]]
        if not (query := {"cursor": page["next_cursor"]})["cursor"]:
            break
    assert seen == sorted(files)
    assert [item["id"] for item in project.images(label="blue")] == ["blue/1.png"]
    assert [item["id"] for item in project.images(state="leased")] == sorted(held)
    assert len(project.images(state="unlabeled")) == 5
    assert "next_cursor" in refusal(project.get("images", params={"cursor": "?"}), 422)


def test_a_signed_url_needs_no_token_and_dies_with_its_image(project):
    data = picture("red")
    project.upload({"a": data, "b": picture("blue")})
    url, other = (item["url"] for item in project.images())
    response = httpx.get(url, headers={"Origin": "https://labels.example"})
    assert (response.content, response.headers["access-control-allow-origin"]) == (data, "*")
    refusal(httpx.get(f"{other.rpartition('/')[0]}/{url.rpartition('/')[2]}"), 403)
    ok(project.delete("images/a"))
    project.upload({"a": data})
    refusal(httpx.get(url), 404)


def test_a_turned_photo_gets_the_vector_and_thumbnail_of_its_upright_twin(project):
    project.upload({"turned": turned_jpeg(6), "upright": turned_jpeg(1), "tiff": encoded(scene(), "TIFF")})
    vectors = project.vectors()
    assert np.abs(vectors["turned"] - vectors["upright"]).max() < 0.02
    for item in project.images():
        response = httpx.get(item["url"])
        assert (response.headers["content-type"], Image.open(response).size) == ("image/jpeg", scene().size)
        assert Image.open(httpx.get(item["url"], params={"size": 60})).size == (60, 40)


def test_bad_vectors_are_refused_on_entry_by_name(external):
    vectors = {"short": [1, 2], "good": [1, 2, 3], "nan": [1, float("nan"), 3], "null": [1, None, 3], "zero": [0, 0, 0]}
    vectors |= {"huge": [1e300, 1, 1], "": [1, 1, 1], "also good": [70000.5, 2, 1]}
    items = ok(external.post("vectors", content=json.dumps({"ids": [*vectors], "vectors": [*vectors.values()]})))[
        "items"
    ]
    errors = {item["id"]: item["error"] for item in items if item["status"] == "rejected"}
    assert set(errors) == {"short", "nan", "null", "zero", "huge", ""}
    assert ["have 3" in errors["short"], "NaN" in errors["nan"], "zero" in errors["zero"]] == [True] * 3
    assert {name: vector.tolist() for name, vector in external.vectors().items()} == {
        name: vectors[name] for name in ("good", "also good")
    }
    external.label({"good": "a"})
    assert ["error" in item for item in external.predict(vectors=[[1, 2], [1, 2, 3], [0, 0, 0]])] == [True, False, True]


def test_a_vector_keeps_its_id_unless_it_is_replaced(external):
    assert statuses(external.add(["x", "x", "x"], [[1, 2], [1, 2], [2, 1]])) == ["added", "exists", "rejected"]
    assert statuses(external.add(["x"], [[1, 2]]) + external.add(["x"], [[3, 4]])) == ["exists", "rejected"]
    external.add(["x"], [[3, 4]], replace=True)
    assert external.vectors()["x"].tolist() == [3, 4]


def test_an_external_project_can_also_hold_the_files_to_show(external):
    external.upload({"first": picture("red")}, settle=False)
    external.add(["first", "second"], [[1, 2], [2, 1]])
    external.upload({"second": picture("blue")})
    assert [httpx.get(item["url"]).status_code for item in external.batch(2)["items"]] == [200, 200]


def test_vectors_join_a_built_in_encoder_only_under_its_identity(project, deployment):
    project.upload(pictures(2))
    ids, vectors = zip(*project.vectors().items(), strict=True)
    other = deployment.project(encoder="palette", classes=["red", "green", "blue"])
    assert "external" in refusal(other.post("vectors", content=npz(ids=ids, vectors=vectors), headers=NPZ), 409)
    refusal(other.post("vectors?encoder=coarse.1", content=npz(ids=ids, vectors=vectors), headers=NPZ), 409)
    other.add(ids, vectors, encoder="palette.1")
    assert other.accuracy(ids) == 1
    assert "fixed" in refusal(other.put(other.url, json={"encoder": "coarse"}), 409)


def test_an_empty_project_whose_encoder_nobody_chose_takes_vectors(project):
    project.add(*blobs(2))
    assert project.status()["encoder"] == "external"


def bomb():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("ids.npy", b"")
        with archive.open("vectors.npy", "w") as member:
            for _ in range(513):
                member.write(bytes(2**20))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (lambda: b"not a zip", 422, "numpy.savez"),
        (lambda: npz(ids=["a"]), 422, "vectors"),
        (lambda: npz(ids=np.array(["a"], object), vectors=[[1.0]]), 422, "list_of_strings"),
        (lambda: npz(ids=["a"], vectors=[1.0]), 422, "matrix"),
        (lambda: npz(ids=["a", "b"], vectors=[[1.0]]), 422, "2 ids for 1"),
        (bomb, 413, "512 MiB"),
    ],
)
def test_a_bad_npz_names_its_cause(external, body, status, cause):
    assert cause in refusal(external.post("vectors", content=body(), headers=NPZ), status)


def test_many_small_additions_are_compacted_and_lose_nothing(external, deployment):
    ids, vectors = blobs(14)
    for name, vector in zip(ids, vectors, strict=True):
        external.add([name], [vector])
    deployment.sweep()
    assert len(deployment.stored_files(external, "vectors")) < 16
    assert np.array_equal([external.vectors()[name] for name in ids], vectors)
