"""Batches and leases."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.client import ok, refusal, until
from tests.support.palette import PALETTE, blobs, picture, pictures, truth


def test_class_names_give_suggestions_and_predictions_before_any_label(project):
    project.upload(pictures())
    batch = project.batch(6)
    assert (batch["state"], batch["strategy"], batch["labels_behind"]) == ("ok", "auto", 0)
    assert [item["suggestion"]["label"] for item in batch["items"]] == [truth(item["id"]) for item in batch["items"]]
    assert all(item["reason"] and item["lease_expires_at"] for item in batch["items"])
    assert project.predict_files({"new.png": picture("blue")})[0]["label"] == "blue"


def test_names_predict_even_with_an_empty_pool(project):
    found = project.predict_files({name: picture(name) for name in ("red", "green", "blue")})
    assert [item["label"] for item in found] == ["red", "green", "blue"]


def test_names_are_not_forced_onto_a_pool_of_one_class(project):
    files = pictures(60, ["red"])
    project.upload(files)
    assert project.accuracy(list(files)) == 1


def test_a_few_batches_learn_the_pool(external):
    ids, vectors = blobs(50)
    external.add(ids, vectors)
    first = external.batch(3)
    assert {truth(item["id"]) for item in first["items"]} == {"a", "b", "c"}
    assert all(item["suggestion"] is None and item["url"] is None for item in first["items"])
    external.label([item["id"] for item in first["items"]])
    second = external.batch(3)
    assert second["model_version"] > first["model_version"]
    assert second["labels_behind"] == 0
    assert external.accuracy(ids) > 0.97


def test_the_routes_at_the_root_serve_the_default_project(deployment):
    assert ok(deployment.http.post("/next-batch"))["state"] == "exhausted"
    ok(deployment.http.post("/images", files={"files": ("one.png", picture("red"))}))
    assert [item["id"] for item in ok(deployment.http.post("/projects/default/next-batch"))["items"]] == ["one.png"]


@pytest.mark.parametrize("n", [0, -1, 8000])
def test_a_batch_size_out_of_range_names_the_limit(external, n):
    assert "1000" in refusal(external.post("next-batch", json={"n": n}), 422)


def test_asking_for_more_than_the_pool_gives_what_remains(external):
    ids, vectors = blobs(4)
    external.add(ids, vectors)
    external.label(ids[:5])
    assert sorted(external.ids(500)) == sorted(ids[5:])
    external.label(ids)
    assert external.batch()["state"] == "exhausted"


def test_parallel_callers_get_disjoint_batches_until_their_leases_lapse(external):
    ids, vectors = blobs(20, "ab")
    external.add(ids, vectors)
    with ThreadPoolExecutor(8) as threads:
        batches = list(threads.map(lambda who: external.ids(5, annotator=f"p{who}", lease_seconds=4), range(8)))
    assert [len(batch) for batch in batches] == [5] * 8
    assert sorted(name for batch in batches for name in batch) == sorted(ids)
    assert (external.batch()["state"], external.counts()["leased"]) == ("all_leased", 40)
    until(lambda: external.counts()["leased"] == 0)
    assert len(external.ids(40)) == 40


def test_annotators_working_at_once_never_meet_the_same_image(external):
    ids, vectors = blobs(60)
    external.add(ids, vectors)

    def work(who):
        done = []
        while batch := external.ids(4, annotator=f"p{who}"):
            external.label(batch, annotator=f"p{who}")
            done += batch
        return done

    with ThreadPoolExecutor(6) as threads:
        assert sorted(name for done in threads.map(work, range(6)) for name in done) == sorted(ids)
    assert external.labels() == {name: truth(name) for name in ids}


def test_images_that_others_hold_count_as_asked(external):
    external.add(*blobs(30))
    assert {truth(external.ids(1, annotator=who)[0]) for who in "xyz"} == {"a", "b", "c"}


def test_looking_reserves_nothing_and_repeats(external):
    external.add(*blobs())
    looked = external.batch(lease_seconds=0)
    assert looked == external.batch(lease_seconds=0)
    assert external.counts()["leased"] == 0
    assert external.ids() == [item["id"] for item in looked["items"]]


def test_leases_are_renewed_and_released_by_their_holder_alone(external):
    external.add(*blobs(2))
    held = external.ids(6, annotator="x", lease_seconds=0.01)
    time.sleep(0.02)
    assert ok(external.post("leases/renew", json={"annotator": "x", "ids": held[:4]}))["ids"] == sorted(held[:4])
    assert ok(external.post("leases/release", json={"annotator": "y"}))["ids"] == []
    ok(external.post("leases/release", json={"annotator": "x", "ids": held[:1]}))
    assert sorted(external.ids(6, annotator="y")) == sorted(held[:1] + held[4:])
    external.label(held[4:], annotator="x")
    assert sorted(external.labels()) == sorted(held[4:]), "a late label still counts"


def test_labels_land_on_their_ids_whatever_came_and_went(external):
    ids, vectors = blobs(6)
    external.add(ids[:-2], vectors[:-2])
    batch = external.ids(6)
    gone = next(name for name in ids if name not in batch)
    ok(external.delete(f"images/{gone}"))
    external.add(ids[-2:], vectors[-2:])
    external.label(batch[::-1])
    assert external.labels() == {name: truth(name) for name in batch}
    assert sorted(external.ids(100)) == sorted(set(ids) - {gone, *batch})


def test_a_batch_can_be_narrowed_by_prefix_and_by_age(external):
    ids, vectors = blobs(5)
    external.add(ids[:10], vectors[:10])
    between = datetime.now(UTC).isoformat()
    external.add(ids[10:], vectors[10:])
    assert sorted(external.ids(50, prefix="b/", lease_seconds=0)) == ids[5:10]
    assert sorted(external.ids(50, added_after=between)) == ids[10:]
    assert external.batch(prefix="%")["state"] == "exhausted"


def test_labelling_goes_on_while_images_wait_for_their_vectors(project):
    PALETTE.open.clear()
    try:
        project.upload(pictures(2), settle=False)
        project.label(["red/0.png"])
        batch = ok(project.post("next-batch"))
        assert (batch["state"], batch["items"], batch["labels_behind"]) == ("embedding", [], 1)
    finally:
        PALETTE.open.set()
    assert ok(project.post("models"))["labels"] == 1


def test_a_project_without_classes_still_gets_batches(deployment):
    project = deployment.project()
    project.upload(pictures(2))
    assert [item["suggestion"] for item in project.batch(3)["items"]] == [None] * 3
    assert "Add it with PUT" in refusal(
        project.post("labels", json={"labels": [{"id": "red/0.png", "label": "x"}]}), 422
    )


def test_import_order_does_not_change_the_batch_but_the_seed_does(deployment):
    ids, vectors = blobs(30)
    batches = []
    for seed, order in ((1, slice(None)), (1, slice(None, None, -1)), (2, slice(None))):
        project = deployment.project(classes=list("abc"), encoder="external", seed=seed)
        project.add(ids[order], vectors[order])
        project.label(["a/0", "b/0"])
        batches.append([project.ids(6, strategy=name, lease_seconds=0) for name in ("auto", "random")])
    assert batches[0] == batches[1]
    assert batches[0][1] != batches[2][1]
