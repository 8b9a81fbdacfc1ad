"""Audits, the automatic labels that they certify, and advice."""

import csv

import numpy as np
import pytest
from sqlalchemy import select

from tests.support.client import ok, refusal, until
from tests.support.palette import blobs, tagged, tags_of, truth
from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.db.audit_tables import audits


@pytest.fixture
def pool(external):
    """Most images are clear, and a tenth lie anywhere."""
    ids, vectors = blobs(200)
    vectors[::10] = blobs(200, spread=4)[1][::10]
    external.add(ids, vectors)
    external.label(ids[1::20])
    return external, ids


def start(project, **request):
    return ok(project.post("audits", json=request))["id"]


def read(project, audit, **query):
    return ok(project.get(f"audits/{audit}", params=query))


def audited(project, n, **request):
    audit = start(project, n=n, **request)
    project.label(project.ids(n))
    return read(project, audit)


def automatic(project):
    return {item["id"]: item.get("label", item.get("labels")) for item in project.images(state="auto")}


def test_an_audit_is_served_first_and_blind_and_gives_no_bound_while_open(pool):
    project, _ = pool
    audit = start(project, n=40)
    first, second = project.batch(30)["items"], project.batch(30)["items"]
    assert [(item.get("audit"), item["suggestion"] is None) for item in first + second] == [(audit, True)] * 40 + [
        (None, False)
    ] * 20
    assert len({item["id"] for item in first + second}) == 60
    project.label([item["id"] for item in first])
    found = read(project, audit)
    assert (found["state"], found["labeled"], found["accuracy"]["low"], found["auto_label"]) == ("open", 30, None, None)
    assert "Too few" in found["note"] and "open" in project.status()["advice"]["reason"]
    assert "still open" in refusal(project.post("audits", json={"n": 5}), 409)
    assert "still open" in refusal(project.post(f"audits/{audit}/extend", json={"n": 5}), 409)


def test_a_finished_audit_measures_the_frozen_version_and_labels_what_it_certifies(pool):
    project, ids = pool
    before = set(project.labels())
    found = audited(project, 200)
    drawn = set(project.labels()) - before
    frozen = {item["id"]: item for item in project.predict({"version": found["model_version"]}, ids=ids)}
    right = {name: item["label"] == truth(name) for name, item in frozen.items() if name not in before}
    assert found["accuracy"]["estimate"] == pytest.approx(np.mean([right[name] for name in drawn]))
    assert found["accuracy"]["low"] < np.mean([*right.values()]) < found["accuracy"]["high"]
    cells = {(cell["true"], cell["predicted"]): cell["count"] for cell in found["confusion"]}
    assert cells["a", "a"] == sum(right[name] for name in drawn if truth(name) == "a") and sum(cells.values()) == 200
    assert found["classes"][0]["recall"] == cells["a", "a"] / found["classes"][0]["audited"]

    sure = {name for name in right if frozen[name]["confidence"] >= found["auto_label"]["threshold"]} - drawn
    assert automatic(project) == {name: frozen[name]["label"] for name in sure}
    assert project.counts()["auto"] == found["auto_label"]["count"] == len(sure) > 200
    assert np.mean([right[name] for name in sure]) >= 0.95
    assert set(project.ids(1000)) == set(right) - drawn - sure
    assert ok(project.post("models"))["labels"] == len(before) + 200


def test_people_outrank_the_model_and_new_or_replaced_images_are_outside_the_guarantee(pool):
    project, _ = pool
    found = audited(project, 200)
    corrected, replaced, *_ = automatic(project)
    project.label({corrected: "c"})
    _, vectors = blobs(1, seed=9)
    project.add(["late", replaced], vectors[:2], replace=True)
    project.configure(classes=["d"])
    assert read(project, found["id"])["unmeasured"] == ["d"]
    assert project.labels()[corrected] == "c" and not {"late", replaced, corrected} & set(automatic(project))
    assert {"late", replaced} <= set(project.ids(1000))
    ok(project.delete("labels", params={"id": corrected}))
    assert automatic(project)[corrected] == truth(corrected)
    ok(project.post("classes/merge", json={"name": "a", "into": "b"}))
    read(project, found["id"])
    assert set(automatic(project).values()) == {"b", "c"}
    ok(project.delete(f"audits/{found['id']}"))
    assert project.counts()["auto"] == 0


def test_a_skipped_or_deleted_image_counts_against_the_bound(pool):
    project, _ = pool
    audit, drawn = start(project, n=200), project.ids(200)
    project.label(drawn[30:])
    ok(project.post("labels", json={"labels": [{"id": name, "skip": True} for name in drawn[1:30]]}))
    ok(project.delete("images", params={"id": drawn[0]}))
    found = read(project, audit)
    assert (found["state"], found["skipped"], found["auto_label"]) == ("done", 30, None)
    assert found["accuracy"]["low"] < 0.8 < 0.9 < found["accuracy"]["high"]
    project.label(drawn[1:30])
    assert read(project, audit)["auto_label"]["count"] == project.counts()["auto"] > 0
    ok(project.delete("labels", params={"id": drawn[-1]}))
    assert (read(project, audit)["state"], project.counts()["auto"], project.ids(1)) == ("open", 0, drawn[-1:])


def test_a_small_audit_says_what_it_lacks_and_can_be_extended(pool):
    project, _ = pool
    found = audited(project, 20)
    assert found["auto_label"] is None and "Extend it by" in found["note"]
    assert read(project, found["id"], max_error=0.01)["more_labels"] > found["more_labels"] > 40
    ok(project.post(f"audits/{found['id']}/extend", json={"n": 250}))
    project.label(project.ids(250))
    longer = read(project, found["id"])
    assert (longer["n"], longer["model_version"], longer["extensions_left"]) == (270, found["model_version"], 3)
    assert longer["auto_label"] and longer["accuracy"]["low"] > found["accuracy"]["low"]


def test_advice_leads_to_done_but_not_past_an_unmeasured_rare_class(external):
    ids, vectors = blobs(500)
    kept = [index for index, name in enumerate(ids) if truth(name) != "c" or index % 500 < 14]
    external.add(np.array(ids)[kept], vectors[kept])
    external.label(["a/0", "b/0"])
    ok(external.post("models"))
    until(lambda: "No image of c" in external.status()["advice"]["reason"])
    external.label(["c/0"])
    while (advice := external.status()["advice"])["action"] == "keep_labelling":
        assert external.counts()["labeled"] < 100
        external.label(external.ids(10))
    found = audited(external, advice["audit_size"])
    assert found["unmeasured"] == ["c"]
    external.label(external.ids(1000))
    advice = external.status()["advice"]
    assert advice["action"] == "audit_now" and "speak for c" in advice["reason"]

    audited(external, 1000, rare_class="c")
    assert (external.counts()["labeled"], external.status()["advice"]["action"]) == (1014, "done")


def test_a_stratified_audit_bounds_a_rare_class_where_a_plain_one_cannot(external):
    ids, vectors = blobs(400)
    kept = [index for index, name in enumerate(ids) if truth(name) != "c" or index % 400 < 40]
    external.add(np.array(ids)[kept], vectors[kept])
    external.label([f"{name}/{index}" for name in "abc" for index in range(3)])
    before = set(external.labels())
    found = audited(external, 400, rare_class="c")
    assert sum(truth(name) == "c" for name in set(external.labels()) - before) == 37
    assert found["rare_recall"]["estimate"] == 1 and 0.5 < found["rare_recall"]["low"] < 1
    assert (found["labeled"], found["unmeasured"], external.status()["advice"]["action"]) == (400, [], "done")
    assert "not a class" in refusal(external.post("audits", json={"n": 5, "rare_class": "z"}), 422)


@pytest.mark.parametrize("per_tag", [False, True])
def test_an_error_is_any_wrong_tag_unless_asked_per_tag(deployment, per_tag):
    """On the least sure tenth of the sample people give one tag otherwise, each tag as often."""
    project = deployment.project(classes=list("abc"), encoder="external", task="multi")
    ids, vectors = tagged(700)
    project.add(ids, vectors)

    def answer(names, wrong=""):
        tags = [set(tags_of(name)) ^ set(wrong[index : index + 1]) for index, name in enumerate(names)]
        ok(
            project.post(
                "labels", json={"labels": [{"id": i, "labels": [*t]} for i, t in zip(names, tags, strict=True)]}
            )
        )

    answer(ids[:80])
    audit = start(project, n=300, max_error=0.08, per_tag=per_tag)
    answer(
        [item["id"] for item in sorted(project.predict(ids=project.ids(300)), key=lambda item: item["confidence"])],
        "abc" * 10,
    )
    assert read(project, audit)["accuracy"]["estimate"] == pytest.approx(0.9, abs=0.01)
    labels = automatic(project)
    assert len(labels) == 320 if per_tag else 250 < len(labels) < 320
    assert all(tags == tags_of(name) for name, tags in labels.items())
    assert len(project.images(state="auto", label="a")) == sum("a" in tags for tags in labels.values())


def test_an_audit_needs_a_model_and_unlabelled_images(external):
    ids, vectors = blobs(2)
    external.add(ids, vectors)
    assert "nothing to go on" in refusal(external.post("audits", json={"n": 5}), 409)
    external.label(ids[:-1])
    assert audited(external, 50)["n"] == 1
    assert "nothing to audit" in refusal(external.post("audits", json={"n": 5}), 409)
    refusal(external.get("audits/999999"), 404)


def test_an_export_marks_each_row_and_says_what_the_bound_leaves_out(pool):
    project, _ = pool
    project.configure(classes=["never seen"])
    first = audited(project, 200)["id"]

    def rows(**query):
        return list(csv.DictReader(project.get("export", params=query).text.splitlines()))

    everything, made = rows(include="all"), automatic(project)
    assert [row["id"] for row in everything] == sorted(made | project.labels())
    assert {row["id"]: row["label"] for row in everything if row["source"] == "auto"} == made
    assert {row["bound"].partition(": ")[2] for row in rows(include="auto")} == {"never seen"}
    assert {row["source"] for row in rows()} == {"human"}
    for form in ("csv", "jsonl", "coco", "cvat", "label-studio"):
        file = project.get("export", params={"include": "all", "format": form}).content
        assert ok(project.post("label-imports", content=file))["not_human"] == len(made)
    start(project, n=5)
    assert (rows(include="auto"), len(rows(include="auto", audit=first))) == ([], len(made))
    refusal(project.get("export", params={"audit": 999999}), 404)


def test_each_project_numbers_its_audits_from_one_and_uses_no_number_twice(deployment):
    ids, vectors = blobs(20)
    for _ in range(2):
        project = deployment.project(classes=list("abc"), encoder="external")
        project.add(ids, vectors)
        project.label(ids[::10])
        assert start(project, n=5) == 1
        ok(project.delete("audits/1"))
        assert start(project, n=5) == 2
        assert [audit["id"] for audit in ok(project.get("audits"))["items"]] == [2]
        assert [item["audit"] for item in project.batch(5)["items"]] == [2] * 5
        refusal(project.get("audits/1"), 404)


def test_a_population_is_enrolled_in_pieces_and_a_refused_audit_leaves_nothing(deployment, monkeypatch):
    monkeypatch.setattr(sample, "_ENROLLED_AT_ONCE", 7)
    project, (ids, vectors) = deployment.project(classes=list("abc"), encoder="external"), blobs(20)
    project.add(ids, vectors)
    project.label(ids[::10])
    assert read(project, start(project, n=54))["population"] == 54
    project.label(project.ids(54))
    assert "nothing to audit" in refusal(project.post("audits", json={"n": 5}), 409)

    def numbers():
        with deployment.coordinator.backend.db.read() as connection:
            mine = audits.c.project_id == deployment.coordinator.project(project.name).id
            return connection.scalars(select(audits.c.number).where(mine)).all()

    until(lambda: numbers() == [1])
    assert read(project, 1)["state"] == "done"
