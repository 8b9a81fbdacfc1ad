"""Labels out in every format, and back in."""

import csv
import io
import json
import zipfile
from pathlib import PureWindowsPath
from xml.etree import ElementTree

import httpx
import pytest
from PIL import Image

from tests.support.client import ok
from tests.support.files import write
from tests.support.palette import blobs, encoded, picture
from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.exchange import export
from whichnext.services.coordinator.exchange.formats import FORMATS
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion
from whichnext.services.coordinator.labelling.tags import Tags

CLASSES = ["zebra", "../up", "=1+1", 'a|b, "c" <&>', "[]", "ZEBRA.", "con", "labels.csv", "猫\uffff"]
IDS = [
    "../../x.png",
    "a/x.png",
    "b/X.PNG",
    "C:\\x.png",
    "=cmd()",
    " <&'> ",
    "\ufffe\u2028.png",
    "é" * 300,
    "..",
    "nul.png",
]


def exported(project, name, **query):
    response = project.get("export", params={"format": name, **query})
    assert response.is_success and "attachment" in response.headers["content-disposition"]
    return response.content


def lines(project, **query):
    found = map(json.loads, exported(project, "jsonl", **query).decode().splitlines())
    return [{key: value for key, value in line.items() if key != "labeled_at"} for line in found]


def label_by_rule(deployment, client, image_id, name):
    with deployment.coordinator.backend.db.write() as connection:
        project = records.named(connection, client.name)
        answer = project.classes[name] if project.config.task == "single" else Tags(frozenset([project.classes[name]]))
        opinion = Opinion(pool.one(connection, project.id, image_id).id, RULE, answer)
        history.record(connection, project, [opinion])


def with_pool(deployment, folder, **settings):
    project = deployment.project(**settings)
    write(folder, {"p.png": picture("red", seed=1)})
    project.import_files(items=[{"id": name, "source": str(folder / "p.png")} for name in [*IDS, "ruled", "free"]])
    return project


@pytest.fixture(scope="module", params=["single", "multi"])
def awkward(request, deployment):
    project = with_pool(deployment, deployment.root / f"awkward-{request.param}", classes=CLASSES, task=request.param)
    for index, name in enumerate(IDS):
        answer = {"label": CLASSES[index % len(CLASSES)]}
        if request.param == "multi":
            answer = {"labels": CLASSES[index : index + 1 + index % 2][::-1], "unknown": CLASSES[: index % 5]}
        ok(project.post("labels", json={"annotator": ["=ann", None][index % 2], "labels": [{"id": name, **answer}]}))
    label_by_rule(deployment, project, "ruled", "zebra")
    return project


@pytest.mark.parametrize("name", FORMATS.members)
def test_every_export_imports_back_unchanged_and_a_rule_never_becomes_a_person(awkward, deployment, folder, name):
    before, file = lines(awkward, include="all"), exported(awkward, name, include="all")
    assert sorted(line["source"] for line in before) == ["human"] * len(IDS) + ["rule"]
    assert ok(awkward.post("label-imports", content=file)) == {"accepted": len(IDS), "not_human": 1}
    assert lines(awkward, include="all") == before
    assert [len(ok(awkward.get("labels", params={"id": i}))["items"]) for i in IDS] == [1] * len(IDS)

    declares = name in ("cvat", "coco", "folders")
    other = with_pool(deployment, folder, task=awkward.status()["task"], classes=[] if declares else CLASSES)
    assert ok(other.post("label-imports", content=exported(other, name))) == {"accepted": 0}
    ok(other.post("label-imports", files={"files": file}, params={"create_classes": declares}))
    assert other.status()["classes"] == CLASSES
    assert lines(other, include="all") == lines(awkward)


def test_include_chooses_the_sources(awkward):
    assert [line["id"] for line in lines(awkward)] == sorted(IDS)
    assert [(line["id"], line["source"], line["annotator"]) for line in lines(awkward, include="auto")] == [
        ("ruled", "rule", "")
    ]


def test_the_names_in_a_zip_are_safe_and_distinct_everywhere(awkward):
    archive = zipfile.ZipFile(io.BytesIO(exported(awkward, "folders")))
    names = archive.namelist()
    assert archive.testzip() is None
    assert len({name.casefold() for name in names}) == len(names) > len(IDS)
    for path in map(PureWindowsPath, names):
        assert not path.anchor and len(path.parts) <= 2
        for part in path.parts:
            assert part == part.strip(". ") and len(part.encode()) < 255 and part.split(".")[0] not in ("con", "nul")
    for text in (archive.read("labels.csv"), exported(awkward, "csv")):
        cells = [cell for row in csv.reader(io.StringIO(text.decode())) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_an_unpacked_export_serves_as_class_folders(awkward, deployment, folder):
    zipfile.ZipFile(io.BytesIO(exported(awkward, "folders", include="all"))).extractall(folder)
    other = deployment.project(task=awkward.status()["task"])
    other.import_files(source=str(folder), labels_from_folders=True)
    assert other.status()["classes"] == CLASSES
    assert [image["id"] for image in other.images(state="unlabeled")] == ["zebra/ruled.png"]


@pytest.fixture
def two(deployment):
    """A person's label on a turned photo, and a rule's."""
    project, turned = deployment.project(classes=["zebra", "ant", "unused"]), Image.Exif()
    turned[0x0112] = 6
    project.upload({"x/photo.jpg": encoded(Image.new("RGB", (40, 30)), "JPEG", exif=turned), "z.png": picture("red")})
    project.label({"x/photo.jpg": "ant"})
    label_by_rule(deployment, project, "z.png", "zebra")
    return project


def test_label_studio_gets_annotations_from_people_and_predictions_from_rules(two):
    person, rule = json.loads(exported(two, "label-studio", include="all"))
    choice = {"from_name": "label", "to_name": "image", "type": "choices", "value": {"choices": ["ant"]}}
    assert person["annotations"] == [{"result": [choice]}]
    assert Image.open(io.BytesIO(httpx.get(person["data"]["image"]).content)).size == (30, 40)
    assert (rule["annotations"], rule["predictions"][0]["model_version"]) == ([], "rule")


def test_cvat_gets_tags_and_its_labels_in_order(two):
    root = ElementTree.fromstring(
        zipfile.ZipFile(io.BytesIO(exported(two, "cvat", include="all"))).read("annotations.xml")
    )
    assert root.findtext("version") == "1.1"
    assert [name.text for name in root.findall("meta/task/labels/label/name")] == ["zebra", "ant", "unused"]
    assert [([*map(i.get, ("id", "name", "width", "height"))], i.find("tag").attrib) for i in root.iter("image")] == [
        (["0", "x/photo.jpg", "30", "40"], {"label": "ant", "source": "manual"}),
        (["1", "z.png", "32", "32"], {"label": "zebra", "source": "auto"}),
    ]


def test_coco_gets_whole_picture_annotations(two):
    coco = json.loads(exported(two, "coco"))
    assert [(one["id"], one["name"]) for one in coco["categories"]] == [(1, "zebra"), (2, "ant"), (3, "unused")]
    assert coco["images"] == [{"id": 1, "file_name": "x/photo.jpg", "width": 30, "height": 40, "source": "human"}]
    assert [(one["image_id"], one["category_id"], one["bbox"]) for one in coco["annotations"]] == [
        (1, 2, [0, 0, 30, 40])
    ]


def test_folders_hold_the_files_and_name_those_that_are_gone(project, folder):
    write(folder, {"deep/a.png": (data := picture("red")), "gone.png": picture("red")})
    project.import_files(source=str(folder))
    project.label({"deep/a.png": "red", "gone.png": "blue"})
    (folder / "gone.png").unlink()
    archive = zipfile.ZipFile(io.BytesIO(exported(project, "folders")))
    assert archive.namelist() == ["classes.txt", "red/a.png", "labels.csv", "missing.txt"]
    assert archive.read("red/a.png") == data
    assert archive.read("missing.txt").startswith(b"gone.png: The file cannot be read")


def test_an_export_is_one_snapshot(external, deployment):
    ids, vectors = blobs(150)
    external.add(ids := [name.ljust(1000, "x") for name in ids], vectors)
    external.label(ids)
    coordinator = deployment.coordinator
    chunks = export.stream(coordinator.backend, coordinator.project(external.name), Links(b""), FORMATS["coco"], "all")
    start = next(chunks)
    assert b'"annotations"' not in start
    ok(external.post("classes/merge", json={"name": "c", "into": "a"}))
    coco = json.loads(start + b"".join(chunks))
    assert [one["category_id"] for one in coco["annotations"]] == [1] * 150 + [2] * 150 + [3] * 150
