from datetime import UTC, datetime

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.client import ok, refusal
from tests.support.palette import blobs, picture, pictures, tagged, tags_of, truth
from whichnext import Client

WRONG = {"a/3": "b", "b/7": "c", "c/11": "a"}


def issues(project, limit=100):
    return ok(project.get("label-issues", params={"limit": limit}))["items"]


def suspects(project):
    return {item["id"] for item in issues(project) if item["score"] > 0.5}


def groups(project):
    page = ok(project.get("duplicates"))
    assert page["complete"]
    return [(group["kind"], [image["id"] for image in group["images"]]) for group in page["items"]]


@pytest.fixture
def mislabelled(external):
    ids, vectors = blobs()
    external.add(ids, vectors)
    external.label({name: truth(name) for name in ids} | WRONG)
    return external


@pytest.mark.parametrize("learner", ["auto", "logistic"])
def test_wrong_labels_come_first_with_their_corrections(mislabelled, learner):
    mislabelled.configure(learner=learner)
    found = issues(mislabelled, 5)
    assert {one["id"]: (one["label"], one["suggested"]) for one in found[:3]} == {
        name: (label, truth(name)) for name, label in WRONG.items()
    }
    scores = [one["score"] for one in found]
    assert scores == sorted(scores, reverse=True)
    assert scores[2] > 0.5 > scores[3]
    mislabelled.label(["a/3"])
    ok(mislabelled.delete("images/b/7"))
    assert suspects(mislabelled) == {"c/11"}


def test_a_confirmed_label_stays_away_until_it_changes(mislabelled):
    assert ok(mislabelled.post("label-issues/confirm", json={"ids": [*WRONG, "a/3"]})) == {"accepted": 3}
    mislabelled.label({"a/3": "b"}, annotator="another who agrees")
    ok(mislabelled.post("classes/rename", json={"name": "b", "to": "bee"}))
    assert len(issues(mislabelled)) == 57
    assert not suspects(mislabelled)
    mislabelled.label({"b/7": "bee"})
    mislabelled.label({"b/7": "c"})
    ok(mislabelled.delete("label-issues/confirm", params={"id": "c/11"}))
    assert suspects(mislabelled) == {"b/7", "c/11"}


def test_confirming_is_all_or_nothing(mislabelled):
    ok(mislabelled.delete("labels/a/0"))
    assert "no label" in refusal(mislabelled.post("label-issues/confirm", json={"ids": ["a/3", "a/0"]}), 422)
    assert "no image" in refusal(mislabelled.post("label-issues/confirm", json={"ids": ["a/3", "z"]}), 422)
    assert "a/3" in suspects(mislabelled)


def test_every_view_answers_from_an_empty_project_on(external):
    assert (issues(external), groups(external)) == ([], [])
    refusal(external.get("novel"), 409)
    ids, vectors = blobs(2)
    external.add(ids, vectors)
    assert (issues(external), groups(external)) == ([], [])
    for name in ("a/0", "a/1", "b/0", "c/0"):
        external.label([name])
        assert not suspects(external)
        assert not any(item["novel"] for item in ok(external.get("novel"))["items"])
    for query in ("label-issues?limit=0", "novel?limit=1001", "duplicates?cursor=x", "novel?added_after=soon"):
        refusal(external.get(query), 422)


def test_a_missing_or_stray_tag_is_found_and_an_unknown_one_is_not(deployment):
    project = deployment.project(classes=["a", "b", "c"], encoder="external", task="multi")
    ids, vectors = tagged(120)
    project.add(ids, vectors)
    short, long, unasked = (next(name for name in ids if truth(name) == tags) for tags in ("a+b", "c", "b+c"))
    given = {name: {"labels": tags_of(name)} for name in ids}
    given |= {short: {"labels": ["a"]}, long: {"labels": ["a", "c"]}, unasked: {"labels": ["b"], "unknown": ["c"]}}
    ok(project.post("labels", json={"labels": [{"id": name, **answer} for name, answer in given.items()]}))
    found = {one["id"]: (one["label"], one["suggested"], one["suggested_labels"]) for one in issues(project, 2)}
    assert found == {short: (None, "b", ["a", "b"]), long: ("a", None, ["c"])}
    ok(project.post("label-issues/confirm", json={"ids": [short]}))
    assert short not in [one["id"] for one in issues(project, 1000)]
    usual, strange = project.predict(vectors=[vectors[0].tolist(), (-vectors[0]).tolist()])
    assert (usual["novel"], strange["novel"]) == (False, True)


def test_duplicates_are_grouped_largest_first_and_paged(external):
    ids, vectors = blobs(30, dimensions=32)
    nudged = vectors[1] + 0.01 * np.random.default_rng(0).normal(size=(3, 32))
    external.add(ids, vectors)
    external.add(["copy", "near/0", "near/1", "near/2"], np.vstack([vectors[40], nudged]))
    assert groups(external) == [("near", ["a/1", "near/0", "near/1", "near/2"]), ("exact", ["b/10", "copy"])]
    first = ok(external.get("duplicates", params={"limit": 1}))
    assert (first["groups"], first["redundant"], first["items"][0]["size"]) == (2, 4, 4)
    second = ok(external.get("duplicates", params={"cursor": first["next_cursor"]}))
    assert ([group["id"] for group in second["items"]], second["next_cursor"]) == (["b/10"], None)
    some = ok(external.get("duplicates/members", params={"id": "near/1", "limit": 3}))
    rest = ok(external.get("duplicates/members", params={"id": "near/1", "cursor": some["next_cursor"]}))
    assert [image["id"] for image in some["items"] + rest["items"]] == groups(external)[0][1]
    for name in ("a/1", "copy"):
        ok(external.delete(f"images/{name}"))
    assert groups(external) == [("near", ["near/0", "near/1", "near/2"])]


@pytest.mark.parametrize("encoder", ["palette", "external"])
def test_the_same_bytes_are_duplicates_with_or_without_vectors(deployment, encoder):
    project, red = deployment.project(classes=["red"], encoder=encoder), picture("red")
    project.upload({"one.png": red, "blue.png": picture("blue"), "two.png": red}, settle=encoder == "palette")
    assert groups(project) == [("exact", ["one.png", "two.png"])]


def test_auto_asks_about_each_burst_before_it_returns_to_any(external):
    ids, vectors = blobs(6, dimensions=32)
    frames = vectors[:, None] + 0.01 * np.random.default_rng(0).normal(size=(18, 4, 32))
    external.add([f"{name}/{frame}" for name in ids for frame in range(4)], frames.reshape(-1, 32))
    labelled = external.ids(6)
    external.label(labelled)
    held = external.ids(6) + external.ids(6)
    assert len({name.rpartition("/")[0] for name in labelled + held}) == 18
    rest = external.batch(100)["items"]
    assert len(rest) == 72 - 18
    assert all(item["reason"].startswith("Nearly the same") for item in rest)


def test_a_defect_that_is_a_near_duplicate_of_the_good_part_is_still_asked_about(deployment):
    """Four products under a fixed camera, among far more distinct images than will be labelled."""
    project, random = (
        deployment.project(classes=["good", "defect", "other"], encoder="external"),
        np.random.default_rng(0),
    )
    frames = np.repeat(random.normal(size=(4, 32)), 50, axis=0) + 0.01 * random.normal(size=(200, 32))
    frames[::50] += 0.06 * random.normal(size=32)
    ids = [f"{'good' if index % 50 else 'defect'}/{index}" for index in range(200)]
    others = random.normal(size=32) + 0.4 * random.normal(size=(300, 32))
    project.add([*ids, *(f"other/{index}" for index in range(300))], np.vstack([frames, others]))
    assert [group for _, group in groups(project)] == [ids[start : start + 50] for start in range(0, 200, 50)]
    for _ in range(10):
        project.label(project.ids(10))
    assert "defect" in project.labels().values()


def test_a_class_that_nobody_named_is_flagged_listed_and_offered(external):
    ids, vectors = blobs(100, "abcd", dimensions=24)
    external.add(ids[:304], vectors[:304])
    external.label([f"{name}/{index}" for name in "abc" for index in range(3)])
    listed = ok(external.get("novel", params={"limit": 20}))["items"]
    assert {item["id"] for item in listed[:4]} == set(ids[300:304])
    assert [item["novel"] for item in listed[3::16]] == [True, False]
    assert "d" in map(truth, external.ids(3, lease_seconds=0))
    fresh = blobs(100, "abcd", dimensions=24, seed=1)[1].tolist()
    flagged = [item["novel"] for item in external.predict(vectors=fresh)]
    assert np.mean(flagged[:300]) < 0.03
    assert np.mean(flagged[300:]) > 0.9
    kept = ok(external.post("stream", json={"vectors": fresh[-1:]}, params={"budget": 1}))["predictions"][0]
    assert (kept["novel"], kept["reason"]) == (True, "It fits no class.")
    external.configure(classes=["d"])
    external.label(ids[300:304])
    assert np.mean([item["novel"] for item in external.predict(vectors=fresh[300:])]) < 0.1


def test_files_are_flagged_too(project):
    project.upload(pictures(20))
    usual, strange = project.predict_files({"a.png": picture("red"), "b.png": picture("white")})
    assert (usual["novel"], strange["novel"]) == (False, True)


def series(project):
    text = project.get(f"{project.server}/metrics").text
    return {
        (
            sample.name.removeprefix("whichnext_drift_"),
            *(sample.labels.get(key) for key in ("class", "of")),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("project") == project.name
    }


def test_drift_metrics_stay_still_without_a_shift_and_move_with_one(external):
    def after(vectors):
        external.predict(vectors=vectors.tolist())
        found = series(external)
        return found, *(found[name, None, None] for name in ("distance", "mix_shift", "novel_share"))

    ids, vectors = blobs(100, dimensions=24)
    external.add(ids, vectors)
    external.label(ids[::20])
    assert ("distance", None, None) not in series(external)
    assert after(vectors)[1:3] == pytest.approx((1, 0), abs=1e-3)
    fresh = blobs(1000, dimensions=24, seed=1)[1]
    found, *still = after(fresh[::3])
    assert still == pytest.approx([1, 0, 0], abs=0.03)
    assert found["predictions", None, None] == 1000
    found, *mixed = after(fresh[:1000])
    assert mixed == pytest.approx([1, 2 / 3, 0], abs=0.06)
    assert (found["class_share", "a", "traffic"], found["class_share", "a", "pool"]) == pytest.approx((1, 1 / 3))
    _, distance, shift, novel = after(fresh[::3] + 0.8)
    assert distance > 1.5
    assert shift < 0.1
    assert novel > 0.9
    ok(external.delete(external.url))
    assert not series(external)


def test_many_classes_with_any_names_make_a_bounded_number_of_series(deployment):
    names = ['a "quoted" \\ one} 1', "others", *map(str, range(58))]
    project = deployment.project(classes=names, encoder="external")
    ids, vectors = blobs(2, names, dimensions=24, spread=0.1)
    project.add(ids, vectors)
    project.label(ids)
    project.predict(ids=[ids[0], ids[-1]])
    shares = {key[1]: value for key, value in series(project).items() if key[2] == "traffic"}
    assert len(shares) == 21
    assert (shares[names[0]], shares["57"], shares[" others"]) == (0.5, 0.5, 0)


def test_the_client_reads_whole_groups_and_reviews_labels(mislabelled):
    vector = blobs()[1][0]
    mislabelled.add([f"copy/{index}" for index in range(120)], np.tile(vector, (120, 1)))
    with Client(mislabelled.server, token=mislabelled.headers["authorization"].split()[1]) as client:
        project = client.project(mislabelled.name)
        assert len(next(project.duplicates()).images) == 121
        assert project.confirm(["a/3", "b/7"]) == 2
        project.unconfirm("b/7")
        assert {issue.id for issue in project.label_issues(2)} == {"b/7", "c/11"}
        assert [image.id for image in project.novel(prefix="copy/119")] == ["copy/119"]
        assert not project.novel(added_after=datetime.now(UTC))


def test_the_novel_list_says_nothing_of_images_that_an_audit_is_waiting_for(external):
    ids, vectors = blobs()
    external.add(ids, vectors)
    external.label(ids[::10])
    ok(external.post("audits", json={"n": 20}))
    audited = set(external.ids(20, lease_seconds=0))
    assert {item["id"] for item in ok(external.get("novel"))["items"]} == set(ids) - set(ids[::10]) - audited
