"""Boxes in, a detector trained, particles found."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.support.client import ok, refusal
from tests.support.micrographs import encoded, errors, listed, micrograph, voc_xml

PIXELS, TRUTH = micrograph(100)


def boxed(deployment, count, **drawing):
    project = deployment.project(encoder="external")
    drawn = {f"slide {seed}/a.png": micrograph(seed, **drawing) for seed in range(count)}
    project.upload({name: encoded(pixels) for name, (pixels, _) in drawn.items()}, settle=False)
    ok(project.post("boxes", json={"images": [{"id": name, "boxes": listed(b)} for name, (_, b) in drawn.items()]}))
    return project


def train(project, **request):
    return project.finished(ok(project.post("detectors", json={"stumps": 64, **request})))


def detect(project, *files, **query):
    return ok(project.post("detect", files=[("files", ("x", data)) for data in files], params=query))["detections"]


def stored(project, **query):
    return {item["id"]: item["boxes"] for item in ok(project.get("boxes", params=query))["items"]}


@pytest.fixture(scope="module")
def trained(deployment):
    project = boxed(deployment, 10)
    job = train(project)
    assert (job["state"], job["done"], job["total"], job["errors"]) == ("done", 20, 20, [])
    return project


def test_particles_are_found_once_each_and_dirt_is_not(trained):
    drawn = [micrograph(seed, particles=count) for seed, count in ((100, 8), (101, 14), (102, 0))]
    for item, (_, truth) in zip(detect(trained, *(encoded(pixels) for pixels, _ in drawn)), drawn, strict=True):
        assert errors(item["boxes"], truth) == (0, 0)
        assert (item["count"], item["counts"], item["width"]) == (len(truth), {"ring": len(truth)}, 256)
        scores = [box["score"] for box in item["boxes"]]
        assert scores == sorted(scores, reverse=True)
    (label,) = ok(trained.get("detectors"))["items"][0]["labels"]
    assert (label["boxes"], label["held_out"]) == (80, {"images": 2, "boxes": 16, "precision": 1, "recall": 1})


def test_files_ids_and_sources_agree_and_a_bad_one_fails_alone(trained, folder):
    (folder / "a.png").write_bytes(data := encoded(micrograph(0)[0]))
    by_file = detect(trained, data[:500], data, b"")
    by_id = ok(trained.post("detect", json={"ids": ["nothing", "slide 0/a.png"]}))["detections"]
    sources = [str(folder.parent.parent / "outside.png"), str(folder / "a.png")]
    by_source = ok(trained.post("detect", json={"sources": sources}))["detections"]
    assert by_file[1]["boxes"] == by_id[1]["boxes"] == by_source[1]["boxes"] != []
    assert all(set(item) == {"id", "error"} for item in (by_file[0], by_file[2], by_id[0], by_source[0]))


def test_boxes_are_in_the_upright_pictures_pixels_however_the_file_is_saved(trained):
    (exif := Image.Exif())[0x0112] = 6
    turned = encoded(np.rot90(PIXELS), "JPEG", quality=95, exif=exif)
    for item in detect(
        trained, turned, encoded(PIXELS.astype(np.uint16) * 9, "TIFF"), encoded(np.dstack([PIXELS] * 3))
    ):
        assert (item["width"], item["height"], errors(item["boxes"], TRUTH)) == (256, 192, (0, 0))
    enlarged = encoded(PIXELS.repeat(9, axis=0).repeat(9, axis=1))
    (item,) = detect(trained, enlarged, magnification=9, draw=True)
    assert errors(item["boxes"], 9 * TRUTH) == (0, 0)
    drawing = np.asarray(Image.open(io.BytesIO(base64.b64decode(item["drawing"]))), int)
    assert drawing.shape == (1536, 2048, 3)
    for box in item["boxes"]:
        red, green, _ = drawing[round((box["top"] + box["bottom"]) * 4 / 9), round(box["left"] * 8 / 9) + 1]
        assert green - red > 150


def test_a_threshold_keeps_exactly_the_boxes_that_reach_it(trained):
    (every,) = detect(trained, encoded(PIXELS))
    middle = (every["boxes"][3]["score"] + every["boxes"][4]["score"]) / 2
    assert detect(trained, encoded(PIXELS), threshold=middle)[0]["boxes"] == every["boxes"][:4]
    assert detect(trained, encoded(PIXELS), threshold=1)[0]["count"] == 0


def test_work_past_the_limits_is_refused_and_odd_sizes_are_not(trained):
    huge, dot, line = (encoded(np.zeros(shape, np.uint8)) for shape in ((1500, 1500), (1, 1), (1, 900)))
    assert "the limit is 50,000,000" in detect(trained, huge, magnification=0.1)[0]["error"]
    assert [item["count"] for item in detect(trained, dot, line)] == [0, 0]
    assert "limit of 32" in refusal(trained.post("detect?draw=true", json={"ids": ["a"] * 33}), 413)
    assert "ring" in refusal(trained.post("detect?label=cat", json={"ids": []}), 422)
    assert "GET detectors" in refusal(trained.post("detect?version=9", json={"ids": []}), 404)


def test_a_version_outlives_its_images_and_later_ones(deployment):
    project = boxed(deployment, 2, noise=5)
    assert "no detector yet" in refusal(project.post("detect", json={"ids": []}), 409)
    train(project, stumps=16)
    first = detect(project, data := encoded(micrograph(7, noise=5)[0]))
    project.upload({"slide 0/a.png": data}, settle=False, replace=True)
    job = train(project, method="pca", labels=["RING"])
    assert [(error["id"], "replaced" in error["error"]) for error in job["errors"]] == [("slide 0/a.png", True)]
    versions = ok(project.get("detectors"))["items"]
    assert [(one["version"], one["settings"]["method"], one["images"]) for one in versions] == [
        (1, "gentleboost", 2),
        (2, "pca", 1),
    ]
    ok(project.delete("images/slide 1/a.png"))
    assert "can be used" in train(project)["detail"]
    deployment.sweep()
    assert len(deployment.stored_files(project, "detectors")) == 2
    assert detect(project, data, version=1) == first != detect(project, data)


def test_boxes_are_listed_replaced_and_deleted(deployment):
    project, names = boxed(deployment, 3), [f"slide {seed}/a.png" for seed in range(3)]
    first = ok(project.get("boxes?limit=2"))
    assert [*(item["id"] for item in first["items"]), *stored(project, cursor=first["next_cursor"])] == names
    box = {"label": "=é", "left": 1.5, "top": 2, "right": 30, "bottom": 40, "difficult": True}
    images = [{"id": names[0], "boxes": [box]}, {"id": names[1], "boxes": []}]
    assert ok(project.post("boxes", json={"images": images})) == {"images": 2, "boxes": 1}
    ok(project.delete(f"boxes/{names[2]}"))
    assert stored(project) == {names[0]: [box], names[1]: []}
    assert stored(project, id=names[1]) == {names[1]: []}
    assert "no boxes" in refusal(project.post("detectors"), 409)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ({"id": "other", "boxes": []}, "no image 'other'"),
        ({"id": "slide 0/a.png", "boxes": []}, "twice"),
        ({"boxes": listed([[0.1, 0.1, 0.4, 0.4]])}, "in pixels"),
        ({"boxes": listed([[100, 100, 20, 20]])}, "past left"),
        ({"boxes": listed([[10, 200, 30, 220]])}, "outside its 256 x 192"),
        ({"boxes": [], "width": 192, "height": 256}, "EXIF"),
        ({"boxes": [], "width": 512, "height": 384}, "Scale them"),
    ],
)
def test_one_bad_image_refuses_all_and_changes_nothing(trained, image, cause):
    before, images = stored(trained), [{"id": "slide 0/a.png", "boxes": []}, {"id": "slide 1/a.png", **image}]
    assert cause in refusal(trained.post("boxes", json={"images": images}), 422)
    assert stored(trained) == before


def test_voc_files_find_their_images_and_a_repeat_changes_nothing(deployment):
    project = deployment.project(encoder="external")
    project.upload({"in/a.PNG": encoded(PIXELS), "in/b.png": encoded(PIXELS)}, settle=False)
    files = [("files", ("a.xml", voc_xml("b.png", [[0, 10, 20, 30]])))]
    request = {"files": files, "params": {"id_prefix": "in/"}, "headers": {"Idempotency-Key": "k"}}
    ok(project.post("boxes", **request))
    assert stored(project) == {"in/a.PNG": [{**listed([[0, 10, 20, 30]])[0], "difficult": False}]}
    ok(project.delete("boxes", params={"id": "in/a.PNG"}))
    assert ok(project.post("boxes", **request)) == {"images": 1, "boxes": 1}
    xml = {"content": voc_xml(r"C:\slides\b.png", []), "headers": {"Content-Type": "text/xml"}}
    assert "id_prefix" in refusal(project.post("boxes", **xml), 422)
    ok(project.post("boxes?id_prefix=in/", **xml))
    assert stored(project) == {"in/b.png": []}
