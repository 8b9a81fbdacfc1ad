"""Projects whose images have any number of tags."""

import numpy as np
import pytest

from tests.support.client import ok, refusal
from tests.support.palette import pictures, tagged, tags_of
from whichnext.services.model_training.registry import LEARNERS
from whichnext.services.query_strategy.registry import STRATEGIES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TAG_LEARNERS = [name for name, learner in LEARNERS.members.items() if learner.for_tags]
TAG_STRATEGIES = [name for name, strategy in STRATEGIES.members.items() if "multi" in strategy.tasks]


@pytest.fixture
def pool(deployment):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi")
    ids, vectors = tagged(160)
    project.add(ids, vectors)
    return project, ids


def tag(project, ids, only="abc", **item):
    answers = ids if isinstance(ids, dict) else {i: [t for t in tags_of(i) if t in only] for i in ids}
    return ok(project.post("labels", json={"labels": [{"id": i, "labels": t, **item} for i, t in answers.items()]}))


def stored(project, **query):
    return {item["id"]: item["labels"] for item in project.images(state="labeled", **query)}


def right(project, ids):
    return np.mean([sorted(item["labels"]) == tags_of(item["id"]) for item in project.predict(ids=ids)])


@pytest.mark.parametrize("learner", TAG_LEARNERS)
def test_the_loop_learns_every_tag(pool, learner):
    project, ids = pool
    project.configure(learner=learner)
    for _ in range(4):
        tag(project, project.ids(12))
    assert right(project, ids) > 0.9
    item, offered = project.predict(ids=ids[:1])[0], project.batch(1)["items"][0]
    assert "label" not in item and list(item["scores"]) == list("abc") and 0 < item["confidence"] <= 1
    assert offered["suggestion"]["labels"] == project.predict(ids=[offered["id"]])[0]["labels"]


@pytest.mark.parametrize("learner", TAG_LEARNERS)
def test_a_tag_never_used_one_always_on_and_no_tags_at_all(pool, learner):
    project, ids = pool
    project.configure(learner=learner)
    tag(project, {ids[0]: []})
    assert (project.counts()["labeled"], stored(project)) == (1, {ids[0]: []})
    assert ids[0] not in project.ids(1000, lease_seconds=0)
    tag(project, {name: ["a"] for name in ids[:12]})
    assert {tuple(item["labels"]) for item in project.predict(ids=ids)} == {("a",)}


@pytest.mark.parametrize("learner", TAG_LEARNERS)
def test_a_tag_added_later_is_unknown_on_earlier_labels(deployment, learner):
    project = deployment.project(classes=["a", "b"], encoder="external", task="multi", learner=learner)
    ids, vectors = tagged(240)
    project.add(ids, vectors)
    tag(project, ids[:160], only="ab")
    project.configure(classes=["c"])
    tag(project, ids[160:200])
    assert right(project, [name for name in ids[:160] if "c" in tags_of(name)]) > 0.85


def test_tags_that_were_not_judged_do_not_train_as_absent(pool):
    project, ids = pool
    tag(project, ids[:60], only="ab", unknown=["c"])
    tag(project, ids[60:120], only="bc", unknown=["a"])
    assert right(project, ids) > 0.9
    both = {"labels": [{"id": ids[0], "labels": ["a"], "unknown": ["a"]}]}
    assert "both" in refusal(project.post("labels", json=both), 422)


def test_names_give_tags_before_any_label(deployment):
    project = deployment.project(classes=["red", "green", "blue"], task="multi")
    project.upload(files := pictures(6))
    assert [item["labels"] for item in project.predict(ids=list(files))] == [[name.split("/")[0]] for name in files]


def test_thresholds_belong_to_a_version_and_top_k_overrides_them(pool):
    project, ids = pool
    tag(project, ids[:60])
    learnt = ok(project.post("models"))
    assert all(0.2 <= value <= 0.5 for value in learnt["thresholds"].values())
    project.configure(thresholds={"a": 0, "b": 1})
    assert ok(project.post("models"))["thresholds"] == {**learnt["thresholds"], "a": 0, "b": 1}
    assert all("a" in item["labels"] and "b" not in item["labels"] for item in project.predict(ids=ids))
    assert any("b" in item["labels"] for item in project.predict({"version": learnt["version"]}, ids=ids))
    for best, whole in zip(project.predict({"top_k": 2}, ids=ids), project.predict(ids=ids), strict=True):
        assert best["labels"] == list(best["scores"]) == sorted("abc", key=whole["scores"].get, reverse=True)[:2]
    assert "'z' is not a class" in refusal(project.put(project.url, json={"thresholds": {"z": 0.5}}), 422)
    ok(project.post("classes/rename", json={"name": "a", "to": "x"}))
    assert project.status()["thresholds"] == {"x": 0, "b": 1}


def test_tags_are_counted_found_merged_sent_back_and_removed(pool):
    project, ids = pool
    tag(project, {ids[0]: ["b", "A ", "a"], ids[1]: ["b"], ids[2]: ["c"], ids[3]: []})
    assert [item["labeled"] for item in ok(project.get("classes"))["items"]] == [1, 2, 1]
    assert stored(project, label="b") == {ids[0]: ["a", "b"], ids[1]: ["b"]}
    refusal(project.delete("classes/b"), 409)
    ok(project.post("classes/merge", json={"name": "b", "into": "a"}))
    assert stored(project, label="a") == {ids[0]: ["a"], ids[1]: ["a"]}
    ok(project.post("classes/relabel", json={"name": "c"}))
    ok(project.delete("classes/c"))
    assert stored(project) == {ids[0]: ["a"], ids[1]: ["a"], ids[3]: []}
    events = ok(project.get("labels", params={"id": ids[0]}))["items"]
    assert [(event["kind"], event["labels"]) for event in events] == [("label", ["a", "b"]), ("merge", ["a"])]
    assert ok(project.post("models"))["classes"] == ["a"]


def test_repeating_tags_in_another_order_changes_nothing(pool):
    project, ids = pool
    tag(project, {ids[0]: ["a", "b"]})
    version = ok(project.post("models"))["version"]
    tag(project, {ids[0]: ["b", "a"]})
    assert ok(project.post("models"))["version"] == version
    ok(project.delete("labels", params={"id": ids[0]}))
    assert stored(project) == {} and ok(project.get("classes"))["items"][0]["labeled"] == 0


@pytest.mark.parametrize("strategy", TAG_STRATEGIES)
def test_every_strategy_for_tags_fills_a_batch(pool, strategy):
    project, ids = pool
    for labelled in ([], ids[:1], ids[:20]):
        tag(project, labelled)
        batch = project.batch(7, strategy=strategy, lease_seconds=0)
        assert len({item["id"] for item in batch["items"]} - set(labelled)) == 7
    assert batch["strategy"] == strategy


def test_a_batch_needs_no_tags_to_be_named(deployment):
    project = deployment.project(encoder="external", task="multi")
    project.add(*tagged(20))
    tag(project, {name: [] for name in project.ids(3)})
    assert [item["suggestion"] for item in project.batch(3)["items"]] == [None] * 3


@pytest.mark.parametrize("strategy", ["rare-class", "auto"])
def test_a_rare_tag_is_looked_after(deployment, strategy):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi", strategy=strategy)
    ids, vectors = tagged(600, shares=(0.4, 0.4, 0.02))
    project.add(ids, vectors)
    rare = [name for name in ids if "c" in tags_of(name)]
    tag(project, [rare[0], *[name for name in ids if name not in rare][:40]])
    assert len(set(project.ids(10)) & set(rare)) >= 2  # chance would give 0.2


def test_what_cannot_serve_tags_says_so(pool):
    project, ids = pool
    detail = refusal(project.post("next-batch", json={"strategy": "vote-margin"}), 422)
    assert "cannot serve the task 'multi'" in detail and "rare-class" in detail
    assert "hinge" in refusal(project.post("models", json={"learner": "svm"}), 422)
    listed = {item["name"]: item["tasks"] for item in ok(project.get(f"{project.server}/strategies"))["items"]}
    assert (listed["vote-margin"], listed["auto"]) == (["single"], ["single", "multi"])
    tag(project, ids[:1])
    assert "has labels" in refusal(project.put(project.url, json={"task": "single"}), 409)
