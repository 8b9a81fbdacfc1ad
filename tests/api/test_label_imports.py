"""Labels that users already have: spreadsheets, other tools' exports and class folders."""

import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.client import ok, refusal, until
from tests.support.files import write
from tests.support.palette import picture, pictures
from whichnext.shared import folders
from whichnext.shared.api.projects import ProjectChange

IDS = ["cats/1.jpg", "cats/my cat (2).jpg", "dogs/1.jpg", "dogs/rex.jpg", "top.jpg"]


def pool(deployment, **settings):
    project = deployment.project(**{"classes": ["cat", "dog"], "encoder": "external", **settings})
    project.add(IDS, np.eye(len(IDS)))
    return project


@pytest.fixture
def pets(deployment):
    return pool(deployment)


@pytest.fixture
def tagged(deployment):
    return pool(deployment, task="multi", classes=["cat", "dog", "black, white"])


def send(project, file, **options):
    content = file if isinstance(file, bytes | str) else json.dumps(file)
    return project.post("label-imports", content=content, params=options)


def answers(project):
    rows = map(json.loads, project.get("export", params={"format": "jsonl"}).text.splitlines())
    return {row["id"]: row.get("label") or (row["labels"], row["unknown"]) for row in rows}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def choice(*names, control="choice"):
    return [{"from_name": control, "to_name": "image", "type": "choices", "value": {"choices": names}}]


def task(image, *annotations):
    return {"id": 7, "data": {"image": image}, "annotations": annotations, "predictions": []}


def flat(image, **more):
    return {"image": image, "id": 7, **more, "annotator": 1, "annotation_id": 9, "lead_time": 1.5}


UPLOADED, LOCAL = "/data/upload/3/0a1b2c3d-my_cat_2.jpg", "/data/local-files/?d=photos/dogs/rex.jpg"
CVAT = """<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>
<meta><job><labels><label><name>cat</name><type>tag</type></label><label><name>dog</name></label></labels></job></meta>
<image id="0" name="my cat (2).jpg"><box label="eye"/><tag label="cat" source="manual"/></image>
<image id="1" name="set/dogs/rex.jpg"><tag label="dog" source="file"/><tag label="cat" source="auto"/></image>
<image id="2" name="top.jpg"></image><image id="3" name="cats/1.jpg"><tag label="dog" source="auto"/></image>
</annotations>"""
FILES = {
    "semicolons": "\ufeffOur pets;\r\n\r\nFile Name; Class \r\nC:\\set\\cats\\my cat (2).jpg; Cat\r\n;\r\nREX.JPG;dog",
    "row numbers": "id,filename,label,source\n1,my cat (2),cat,camera\n2,./dogs/rex.jpg,dog,web\n3,top.jpg,,\n",
    "label studio": [
        task(
            UPLOADED,
            {"result": choice("cat"), "completed_by": 1, "updated_at": "2026-02-01"},
            {"result": choice("dog"), "completed_by": {"id": 2, "email": "x@example.com"}, "updated_at": "2026-01-01"},
        ),
        task(LOCAL, {"result": choice("dog"), "completed_by": 1}, {"was_cancelled": True, "completed_by": 2}),
        task("s3://bucket/top.jpg", {"result": [], "was_cancelled": True, "completed_by": 1}),
        task("unlabelled.jpg"),
    ],
    "json min": [flat(UPLOADED, choice="cat"), flat(LOCAL, choice="dog"), {**flat("top.jpg"), "annotation_id": None}],
    "sorted keys": json.dumps([flat(UPLOADED, choice="cat"), flat(LOCAL, choice="dog")], sort_keys=True),
    "its csv": f"annotation_id,annotator,choice,id,image,source\n4,1,cat,1,{UPLOADED},rule\n5,1,dog,2,{LOCAL},\n",
    "array": [{"id": IDS[1], "label": "cat"}, {"id": "rex.jpg", "label": "dog"}, {"id": "top.jpg", "label": None}],
    "urls": "image,label\nhttps://example.com/cats/my%20cat%20(2).jpg?x=1,cat\ns3://bucket/dogs/rex.jpg,dog",
    "cvat xml": CVAT,
    "cvat zip": zipped({"job/annotations.xml": CVAT, "job/images/top.jpg": b""}),
    "coco": {
        "images": [
            {"id": 5, "file_name": IDS[1]},
            {"id": 6, "file_name": "rex.jpg"},
            {"id": 7, "file_name": "top.jpg"},
        ],
        "annotations": [{"image_id": image, "category_id": kind} for image, kind in ((5, 0), (5, 0), (6, 1))],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
    },
    "jsonl": '\ufeff{"id": "my cat (2).jpg", "label": "cat"}\r\n\r\n{"id": "rex", "labels": ["dog"]}',
}


@pytest.mark.parametrize("name", FILES)
def test_files_of_other_tools_give_the_same_labels(pets, name):
    ok(send(pets, FILES[name]))
    assert answers(pets) == {"cats/my cat (2).jpg": "cat", "dogs/rex.jpg": "dog"}
    assert pets.counts()["skipped"] == (name == "label studio")


@pytest.mark.parametrize(
    "file",
    [
        'id,tags\nrex.jpg,"cat, dog"\ntop.jpg,[]\ncats/1.jpg,"black, white"\ndogs/1.jpg,\n',
        'annotation_id,choice,image\n1,"{""choices"": [""cat"", ""dog""]}",rex\n'
        '2,,top\n3,"black, white",cats/1\n,,dogs/1\n',
        "id;label\nrex.jpg;dog\ncats/1.jpg;black, white\nrex.jpg;cat\ntop.jpg;[]\n",
        "id\tlabels\nrex.jpg\tdog cat\ntop.jpg\t[]\ncats/1.jpg\t['black, white']\n",
        [flat("rex.jpg", pet={"choices": ["dog", "cat"]}), flat("top.jpg"), flat("cats/1.jpg", pet="black, white")],
    ],
)
def test_tags_in_a_cell_or_a_row_for_each(tagged, file):
    ok(send(tagged, file))
    assert answers(tagged) == {
        "dogs/rex.jpg": (["cat", "dog"], []),
        "top.jpg": ([], []),
        IDS[0]: (["black, white"], []),
    }


def test_a_zip_of_class_folders_labels_the_files_of_those_paths(tagged):
    ok(
        send(
            tagged,
            zipped(dict.fromkeys(["set/dogs/1.jpg", "set/cat/top.jpg", "__MACOSX/._x.jpg"], b"")),
            create_classes=True,
        )
    )
    assert answers(tagged) == {"dogs/1.jpg": (["dogs"], []), "top.jpg": (["cat"], [])}


def test_a_tag_that_the_file_does_not_know_or_that_a_model_gave_stays_unknown(tagged):
    assert ok(send(tagged, CVAT)) == {"accepted": 2, "not_human": 1}
    assert answers(tagged) == {IDS[1]: (["cat"], ["black, white"]), IDS[3]: (["dog"], ["cat", "black, white"])}


def test_every_problem_row_is_named_and_nothing_is_saved(pets):
    rows = [
        "rex.jpg,dog",
        "1.jpg,cat",
        "cats/1.jpg,bird",
        "rex.jpg,cat",
        "x,cat,y",
        ",cat",
        "a/top.jpg,cat",
        "b/top.jpg,cat",
    ]
    text = "\n".join(["id,label", *rows, *(f"none{index},cat" for index in range(150))])
    for response in (send(pets, text), pets.post("labels", content=text, headers={"Content-Type": "text/csv"})):
        assert "line 3: '1.jpg' fits several images (cats/1.jpg, dogs/1.jpg)" in refusal(response, 422)
        errors = response.json()["errors"]
        assert [error["place"] for error in errors] == [f"line {line}" for line in range(3, 160)]
        causes = ["several", "not a class", "at line 2", "more cells", "names no image", "another row", "another row"]
        assert all(cause in error["error"] for cause, error in zip([*causes, "no image"], errors, strict=False))
    assert answers(pets) == {}


def test_columns_new_classes_unmatched_rows_and_a_dry_run(pets):
    text = "Bild,Tier,label\nrex.jpg,Wolf,x\ntop.jpg,wolf,x\nnone.jpg,ghost,x\n"
    options = {"id_column": "bild", "label_column": "Tier", "create_classes": True, "skip_unmatched": True}
    trial = ok(send(pets, text, dry_run=True, **options))
    assert (trial["accepted"], trial["created_classes"], trial["unmatched"][0]["place"]) == (2, ["Wolf"], "line 4")
    assert (answers(pets), pets.status()["classes"]) == ({}, ["cat", "dog"])
    assert {**ok(send(pets, text, **options)), "dry_run": True} == trial
    assert answers(pets) == {"dogs/rex.jpg": "Wolf", "top.jpg": "Wolf"}
    assert "dryrun" in refusal(send(pets, text, dryrun=True), 422)
    assert "for files" in refusal(pets.post("labels", json={"labels": []}, params={"dry_run": True}), 422)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("file,path,label\na,b,cat\n", "id_column"),
        (json.dumps(FILES["label studio"])[:-30], "not whole JSON"),
        ([task("top.jpg", {"result": choice("cat") + choice("sharp", control="quality")})], "choice, quality"),
        ([task("top.jpg", {"result": [{"from_name": "box", "type": "rectanglelabels"}]})], "Choices"),
        ([task("top.jpg", {"result": choice("cat", "dog")})], "task 1: it has 2 labels"),
        ([task("top.jpg", {"result": 5})], "task 1: annotations.0.result"),
        (CVAT[:-20], "not whole"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]><annotations>&e;</annotations>', "plain XML"),
        ('<annotations><image id="0" name="top.jpg"><box label="cat"/></image></annotations>', "no tags"),
        (FILES["cvat zip"][:-30], "cannot be unpacked"),
        (zipped({"xl/workbook.xml": ""}), "as CSV"),
        ('{"id": "top.jpg", "label": "cat"}\n{"id": "rex"}\n[', "line 2: it has no `label`"),
    ],
    ids=range(12),
)
def test_a_bad_file_names_its_cause(pets, file, cause):
    assert cause in refusal(send(pets, file), 422)
    assert answers(pets) == {}


def test_a_long_file_is_saved_whole_and_its_key_keeps_a_retry_from_undoing_a_correction(external):
    external.add(ids := [f"a/{index}" for index in range(2100)], np.ones((2100, 2)))
    request = {"content": "id,label\n" + ",a\n".join([*ids, ""]), "headers": {"Idempotency-Key": "file"}}
    assert ok(external.post("label-imports", **request)) == {"accepted": 2100}
    external.label({"a/0": "b"})
    assert ok(external.post("label-imports", **request)) == {"accepted": 2100}
    assert answers(external) == {**dict.fromkeys(ids, "a"), "a/0": "b"}


def test_a_file_waits_for_a_running_image_import(project, folder, monkeypatch):
    write(folder, pictures(1))
    go, read = threading.Event(), folders.read_image_file
    monkeypatch.setattr(folders, "read_image_file", lambda path: go.wait(30) and read(path))
    ok(project.post("imports", json={"source": str(folder)}))
    with ThreadPoolExecutor() as beside:
        sent = beside.submit(send, project, "id,label\nred/0.png,red\n")
        with pytest.raises(TimeoutError):
            sent.result(0.3)
        go.set()
        assert ok(sent.result()) == {"accepted": 1}


def test_class_folders_label_once_and_never_take_back_what_a_person_did(deployment, folder):
    project = deployment.project(classes=["zebra"])
    names = [
        "ant/1.png",
        "ant/2.png",
        "ant/deep/3.png",
        "train/bee/1.png",
        "day1/Zebra/1.png",
        "unlabeled/1.png",
        "1.png",
    ]
    write(folder, {name: picture("red") for name in names})
    request = {"source": str(folder), "labels_from_folders": True, "id_prefix": "p/"}
    project.import_files(**request)
    assert project.status()["classes"] == ["zebra", "ant", "bee"]
    assert [project.labels().get(f"p/{name}") for name in names] == ["ant", "ant", "ant", "bee", "zebra", None, None]

    project.label({"p/ant/1.png": "bee"})
    ok(project.delete("labels/p/ant/2.png"))
    ok(project.post("classes/rename", json={"name": "ant", "to": "insect"}))
    write(folder, {"ant/new.png": picture("red")})
    project.import_files(**request)
    assert project.status()["classes"] == ["zebra", "insect", "bee"]
    assert [project.labels().get(f"p/{name}") for name in [*names[:3], "ant/new.png"]] == [
        "bee",
        None,
        "insect",
        "insect",
    ]


def test_a_file_in_several_class_folders_has_all_their_tags(deployment, folder):
    project = deployment.project(task="multi")
    write(folder, {"cat/both.png": (both := picture("red")), "dog/copy.png": both, "dog/one.png": picture("red")})
    project.import_files(source=str(folder), labels_from_folders=True)
    assert [image["labels"] for image in project.images()] == [["cat", "dog"], ["cat", "dog"], ["dog"]]


def test_an_unpacked_export_with_automatic_labels_gives_only_those_of_people(project, folder):
    rows = ["id,label,source,annotator,labeled_at,bound,files", "1,red,human,,,,red/1.png", "2,red,auto,,,x,red/2.png"]
    write(folder, {"red/1.png": picture("red"), "red/2.png": picture("red"), "labels.csv": "\r\n".join(rows).encode()})
    project.import_files(source=str(folder), labels_from_folders=True)
    assert project.labels() == {"red/1.png": "red"}


def test_a_watched_folder_labels_its_new_files(deployment, folder):
    project = deployment.project()
    deployment.coordinator.serve_folder(project.name, ProjectChange(), folder, watch=True, labelled=True)
    write(folder, {"red/1.png": picture("red")})
    assert until(project.labels) == {"red/1.png": "red"}
    ok(project.delete(project.url))
