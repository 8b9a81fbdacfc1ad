"""The label history, CSV in, and exports out."""

import csv
import io
import json
import unicodedata

import pytest

from tests.support.client import ok, refusal
from tests.support.palette import blobs

CSV = {"Content-Type": "text/csv"}


@pytest.fixture
def pool(external):
    external.add(*blobs(4))
    return external


def history(project, image_id):
    return [(event["kind"], event["label"]) for event in ok(project.get("labels", params={"id": image_id}))["items"]]


def test_skip_undo_label_resend_correct_delete(pool):
    def state():
        return pool.counts()["labeled"], pool.counts()["skipped"], ok(pool.post("models"))["labels"]

    ok(pool.post("labels", json={"labels": [{"id": "a/0", "skip": True}]}))
    assert state() == (0, 1, 0)
    assert "a/0" not in pool.ids(100, lease_seconds=0)
    ok(pool.delete("labels/a/0"))
    assert "a/0" in pool.ids(100, lease_seconds=0)
    pool.label({"a/0": "b"})
    version = ok(pool.post("models"))["version"]
    assert pool.label({"a/0": "b"}) == {"accepted": 1}
    assert ok(pool.post("models"))["version"] == version
    pool.label({"a/0": "a"})
    assert (state(), pool.labels()) == ((1, 0, 1), {"a/0": "a"})
    assert history(pool, "a/0") == [("skip", None), ("undo", None), ("label", "b"), ("label", "a")]
    ok(pool.delete("images", params={"id": "a/0"}))
    assert state() == (0, 0, 0)


def test_the_newest_standing_label_counts_and_a_skip_never_hides_one(pool):
    pool.label({"a/0": "a"}, annotator="x")
    pool.label({"a/0": "b"}, annotator="y")
    pool.label({"a/0": "a"}, annotator="x")
    ok(pool.post("labels", json={"annotator": "z", "labels": [{"id": "a/0", "skip": True}]}))
    assert pool.labels() == {"a/0": "b"}
    ok(pool.delete("labels", params={"id": "a/0", "annotator": "y"}))
    assert pool.labels() == {"a/0": "a"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"id": "nowhere", "label": "a"}, "no image 'nowhere'"),
        ({"id": "b/0", "label": "zebra"}, "'zebra' is not a class"),
        ({"id": "a/0", "label": "b"}, "another answer earlier"),
        ({"id": "b/0"}, "exactly one of"),
        ({"id": "b/0", "labels": ["a", "b"]}, "one class for each image"),
        ({"id": "b/0", "lable": "b"}, "lable"),
    ],
)
def test_one_bad_label_saves_none(pool, bad, cause):
    assert cause in refusal(pool.post("labels", json={"labels": [{"id": "a/0", "label": "a"}, bad]}), 422)
    assert pool.labels() == {}


def test_a_repeated_key_gets_the_first_answer_and_has_no_effect(pool):
    key = {"Idempotency-Key": "one"}
    first = ok(pool.post("next-batch", json={"n": 3}, headers=key))
    assert ok(pool.post("next-batch", json={"n": 3}, headers=key)) == first
    assert pool.counts()["leased"] == 3
    assert "another request" in refusal(pool.post("next-batch", json={"n": 4}, headers=key), 422)

    body, key = {"labels": [{"id": "a/0", "label": "b"}]}, {"Idempotency-Key": "two"}
    ok(pool.post("labels", json=body, headers=key))
    pool.label({"a/0": "a"})
    ok(pool.post("labels", json=body, headers=key))
    assert pool.labels() == {"a/0": "a"}, "a late retry does not take back the correction"
    assert [pool.delete("images/a/0", headers={"Idempotency-Key": "three"}).status_code for _ in range(2)] == [204] * 2


@pytest.mark.parametrize(
    "text",
    [
        "id,label\na/0,a\nb/1,b\n",
        "\ufeffid,label\r\na/0,a\r\nb/1,b",
        "id,label\ra/0,a\rb/1,b\r",
        "sep=;\nID;Label\na/0;A\nb/1;B\n",
        "My labels\n\nlabel\tnote\tid\na\t\ta/0\n\t\t\nb\tsure\tb/1\n",
        ' id , label \n a/0 , a \n"b\\1","b"\nc/0,\n',
        'id, label\n"a/0", "a"\nid, label\n"b/1", "b",,\n',
    ],
)
def test_csv_as_people_save_it(pool, text):
    assert ok(pool.post("labels", content=text.encode(), headers=CSV)) == {"accepted": 2}
    assert pool.labels() == {"a/0": "a", "b/1": "b"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"thing,kind\na/0,a\n", "`id` and `label`"),
        (b"id,label\na/0,a\nb/1,x\nnone,a\n", "line 4"),
        (b"id,label\na/0,a,b\n", "line 2: there are more cells"),
        (b'id,label,note\na/0,a,"open\nb/1,b,\n', "quotes"),
        (b"id,label\na/0,a\nb/1\n", "line 3"),
        ("id,label\na/0,a\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_csv_names_its_cause(pool, data, cause):
    assert cause in refusal(pool.post("labels", content=data, headers=CSV), 422)
    assert pool.labels() == {}


def test_accents_match_however_they_are_composed(deployment):
    project = deployment.project(classes=["café"], encoder="external")
    decomposed = unicodedata.normalize("NFD", "été.jpg")
    project.add([decomposed], [[1, 2]])
    project.label({"été.jpg": unicodedata.normalize("NFD", "café")})
    assert project.labels() == {decomposed: "café"}


def test_exports_never_hold_a_formula_and_import_back_unchanged(deployment):
    labels = {"=1+1": "@risk", "'=quoted": "-1", ' pad, "q" ': "+", "日本語/猫 1.jpg": "a;b", "'plain": "-1"}
    first, second = (deployment.project(classes=list(labels.values()), encoder="external") for _ in range(2))
    for project in (first, second):
        project.add([*labels, "unlabelled"], blobs(2)[1])
    first.label(labels, annotator="=who")
    exported = first.get("export")
    rows = list(csv.reader(io.StringIO(exported.text)))
    assert rows[0][:3] == ["id", "label", "source"]
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    ok(second.post("labels", content=exported.content, headers=CSV))
    lines = [json.loads(line) for line in second.get("export", params={"format": "jsonl"}).text.splitlines()]
    assert {line["id"]: line["label"] for line in lines} == labels
    assert {(line["source"], line["annotator"]) for line in lines} == {("human", "=who")}
    assert "csv, jsonl" in refusal(first.get("export", params={"format": "xls"}), 422)
