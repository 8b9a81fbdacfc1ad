"""The detector's parts, VOC files, and `whichnext detect`."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from tests.support.client import ok
from tests.support.deployment import Deployment, Process, run
from tests.support.files import write
from tests.support.micrographs import encoded, errors, listed, micrograph, voc_xml
from whichnext import wiring
from whichnext.cli import voc_folder
from whichnext.services.coordinator.background.janitor import Janitor
from whichnext.services.coordinator.detection import detectors
from whichnext.services.coordinator.receipts import NO_RECEIPT
from whichnext.services.model_training.particles import boxes, channels, training, windows
from whichnext.services.model_training.particles.samples import Example
from whichnext.services.model_training.particles.service import DetectionService
from whichnext.shared import voc
from whichnext.shared.api.detection import DetectorRequest, DetectorSettings
from whichnext.shared.errors import Invalid, Unavailable

XML = voc_xml("a.png", [[0, 10, 20, 30]], label="célula")


def example(pixels, truth):
    return Example(windows.Picture(lambda: pixels, pixels.shape[::-1]), truth, np.zeros(len(truth), bool))


def test_in_heavy_noise_boosting_finds_what_the_baseline_cannot():
    taught = [example(*micrograph(seed, noise=45)) for seed in range(10)]
    tested = [example(*micrograph(seed, noise=45)) for seed in range(100, 110)]
    shapes, f1 = windows.shapes_for(np.vstack([one.boxes for one in taught])), {}
    for method in ("gentleboost", "pca"):
        detector, _ = training.train(taught, shapes, DetectorSettings(method=method), 0)
        scores, right = training.judged(detector, tested)
        kept = right[scores >= detector.threshold]
        f1[method] = 2 * kept.sum() / (len(kept) + 80)
    assert f1["gentleboost"] > 0.93 > f1["pca"] > 0.2


def test_three_boxes_on_one_picture_are_enough_to_find_their_like():
    one = example(*micrograph(0, particles=3, diameters=(22, 27), noise=8))
    detector, quality = training.train([one], windows.shapes_for(one.boxes), DetectorSettings(stumps=64), 0)
    pixels, truth = micrograph(1, diameters=(22, 27), noise=8)
    assert (errors(listed(detector.detect(example(pixels, truth).picture)[0]), truth), quality) == ((0, 0), None)


def test_a_window_at_the_edge_of_a_tile_sees_what_it_would_without_tiles():
    pixels = np.random.default_rng(0).integers(256, size=(60, 1600), dtype=np.uint8)
    parts = [*windows.tiles(example(pixels, np.empty((0, 4))).picture, np.array([[16.0, 16]]))]
    whole = replace(parts[0], pixels=pixels)
    assert (len(parts), sum(len(tile.cells()) for tile in parts)) == (3, 30 * 800)
    for tile in parts:
        corners = np.array([tile.start, tile.end - 1])
        assert tile.rows(corners, channels.FEATURES) == pytest.approx(whole.rows(corners, channels.FEATURES), abs=0.01)


def test_overlapping_and_nested_boxes_give_way_but_touching_ones_do_not():
    found = np.array([[2, 2, 22, 22], [0, 0, 20, 20], [5, 5, 12, 12], [17, 0, 37, 20]], float)
    assert boxes.suppress(found, np.array([3, 4, 2, 1])).tolist() == [1, 3]
    truth, difficult = np.array([[0, 0, 20, 20], [18, 0, 38, 20]], float), np.array([False, True])
    assert boxes.match(found, truth, difficult).tolist() == [1, 0, 0, -1]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + XML.replace(b"\n", b"\r\n"),
        XML.decode().encode("utf-16"),
        b'<?xml version="1.0" encoding="ISO-8859-1"?>' + XML.decode().encode("latin-1"),
        XML.replace(b"<annotation>", b'<annotation xmlns="urn:x" verified="yes">'),
        XML.replace(b">20<", b">\n 20.0 <").replace(b"<difficult>0</difficult>", b""),
        XML.replace(b"<xmin>1<", b"<xmin>20<").replace(b"<xmax>20<", b"<xmax>1<"),
        XML.replace(b"<name>", b"<part><name>hand</name><bndbox><xmin>5</xmin></bndbox></part><name>"),
    ],
)
def test_voc_reads_the_same_as_tools_save_it(saved):
    (box,) = voc.read("a.xml", saved).content.boxes
    assert [*box.model_dump().values()] == ["célula", 0, 10, 20, 30, False]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (XML[:-9], "not readable XML"),
        (XML.decode().encode("latin-1"), "UTF-8"),
        (b'<!DOCTYPE a [<!ENTITY e "x">]>' + XML, "not readable XML"),
        (b"<annotations><image/></annotations>", "Export the boxes as PASCAL VOC"),
        (XML.replace(b">20<", b">nan<"), "Object 1: <bndbox/xmax> holds 'nan'"),
        (XML.replace(b"<ymin>11</ymin>", b""), "Object 1: <bndbox/ymin>"),
        (XML.replace("célula".encode(), b" "), "a name must have"),
    ],
)
def test_a_bad_voc_file_is_named_with_its_cause(saved, cause):
    with pytest.raises(Invalid, match=rf"^a\.xml: .*{cause}"):
        voc.read("a.xml", saved)


def test_a_voc_file_belongs_to_the_nearest_image_of_its_name(tmp_path):
    images = ["train/images/a.png", "train/masks/a.bmp", "val/images/a.png", "c.jpg"]
    files = dict.fromkeys(["train/xml/a.xml", "val/xml/a.XML", "c.xml"], XML) | {"._c.xml": b"\0"}
    found = voc_folder.read(write(tmp_path, dict.fromkeys(images, b"") | files))
    assert [one.id for one, _ in found] == ["c.jpg", "train/images/a.png", "val/images/a.png"]
    with pytest.raises(Invalid, match=r"d\.xml has no image"):
        voc_folder.read(write(tmp_path, {"d.xml": voc_xml("d.png", [])}))


def test_training_resumes_after_an_outage_and_a_stop_without_repeating_a_label(tmp_path):
    pixels, truth = micrograph(0)
    with Deployment(tmp_path) as first:
        project = first.project("p", encoder="external")
        project.upload({"a": encoded(pixels)}, settle=False)
        drawn = listed(truth[:4], "one") + listed(truth[4:], "two")
        ok(project.post("boxes", json={"images": [{"id": "a", "boxes": drawn}]}))

    class Stopping(DetectionService):
        answers = False

        def fit_detector(self, request):
            if not self.answers:
                self.answers = True
                raise Unavailable("It is restarting.")
            backend.stopping.set()
            return super().fit_detector(request)

    with wiring.coordinator(first.settings) as idle:
        backend = replace(idle.backend, detection=Stopping(idle.backend.store))
        job = detectors.start(backend, idle.project("p"), DetectorRequest(stumps=8), NO_RECEIPT)
        detectors.work(backend)
        janitor = Janitor(backend, grace=0)
        for _ in range(2):
            janitor.sweep(with_images=False)
        (half,) = tmp_path.rglob(f"{job.id}/[01]")
        written = half.stat().st_mtime_ns
    with Deployment(tmp_path) as second:
        project = second.project("p")
        assert project.finished({"id": job.id})["state"] == "done"
        assert [*ok(project.post("detect", json={"ids": ["a"]}))["detections"][0]["counts"]] == ["one", "two"]
    assert half.stat().st_mtime_ns == written


def test_the_command_trains_on_a_voc_folder_then_counts_and_draws(tmp_path):
    files = {"ImageSets/Main/some.txt": b"0\r\n1\r\n2\r\n\r\n"}
    for seed in range(4):
        pixels, truth = micrograph(seed)
        files |= {f"JPEGImages/{seed}.png": encoded(pixels), f"Annotations/{seed}.xml": voc_xml("old.png", truth)}
    pixels, truth = micrograph(100)
    new = {"a.png": encoded(pixels), "a.tif": encoded(micrograph(102, particles=0)[0], "TIFF"), "b.png": b"x"}
    folder, new, data = write(tmp_path / "voc", files), write(tmp_path / "new", new), ("--data", tmp_path / "data")
    result = run("detect", new, "--train", folder, "--split", "some", "--stumps", 64, "--draw", new, *data)
    assert (result.returncode, "Detector 1, from 3 images" in result.stderr) == (1, True), result.stderr
    *found, empty, bad = csv.DictReader(io.StringIO(result.stdout))
    assert (errors(found, truth), found[0]["count"], empty["count"], bad["count"]) == ((0, 0), "8", "0", "")
    assert sorted(path.name for path in new.glob("*.jpg")) == ["a.boxes.jpg", "a~2.boxes.jpg"]
    (new / "b.png").unlink()
    with Process("serve", *data, "--encoder", "external"):
        result = run("detect", new, "--counts", *data)
    expected = ["id,label,count,error", f"{new.as_posix()}/a.png,ring,8,", f"{new.as_posix()}/a.tif,ring,0,"]
    assert (result.returncode, result.stdout.splitlines()) == (0, expected), result.stderr
