"""Several annotators on one image."""

import pytest

from tests.support.client import ok
from tests.support.palette import blobs, truth


@pytest.fixture
def pool(external):
    ids, vectors = blobs(20)
    external.add(ids, vectors)
    external.configure(opinions=3)
    return external


def review(project):
    return {item["id"]: item["consensus"] for item in ok(project.get("disagreements"))["items"]}


def test_each_image_goes_blind_to_as_many_different_people_as_asked_for(pool):
    pool.label(first := pool.ids(4, annotator="one"), annotator="one")
    assert not set(pool.ids(4, annotator="one", lease_seconds=0)) & set(first)
    assert not set(pool.ids(4, annotator="two", lease_seconds=0, further_opinions=False)) & set(first)
    for annotator in ("two", "three"):
        items = pool.batch(5, annotator=annotator)["items"]
        assert {item["id"] for item in items if item["suggestion"] is None} == set(first)
        assert not set(pool.ids(4, annotator="four", lease_seconds=0)) & set(first)
        pool.label(first, annotator=annotator)
    assert not set(pool.ids(100, annotator="four")) & set(first)


def test_the_consensus_trains_a_tie_does_not_and_a_review_settles_it(pool):
    pool.label({"a/0": "a", "b/0": "b"}, annotator="one")
    pool.label({"a/0": "b", "b/0": "b"}, annotator="two")
    assert (pool.labels(), review(pool), pool.counts()["disputed"]) == ({"b/0": "b"}, {"a/0": None}, 1)
    assert ok(pool.post("models"))["labels"] == 1 and "a/0" not in pool.ids(100, annotator="one", lease_seconds=0)
    pool.label({"a/0": "a", "b/0": "c"}, annotator="three")
    assert (pool.labels(), review(pool)) == ({"a/0": "a", "b/0": "b"}, {"a/0": ["a"], "b/0": ["b"]})
    pool.label({"b/0": "c"}, annotator="reviewer", final=True)
    pool.label({"b/0": "a"}, annotator="one")
    assert (pool.labels()["b/0"], review(pool)) == ("c", {"a/0": ["a"]})
    people = {
        item["name"]: (item["labels"], item["compared"], item["agreement"])
        for item in ok(pool.get("annotators"))["items"]
    }
    assert people == {"one": (2, 5, 0.2), "two": (2, 5, 0), "three": (2, 5, 0.4), "reviewer": (1, 0, None)}


def test_with_one_opinion_the_newest_label_wins_again(pool):
    pool.label({"a/0": "a"}, annotator="one")
    pool.label({"a/0": "b"}, annotator="two")
    pool.configure(opinions=1)
    assert (pool.labels(), review(pool)) == ({"a/0": "b"}, {})


def test_a_review_outranks_a_newer_label_also_with_one_opinion(pool):
    pool.configure(opinions=1)
    pool.label({"a/0": "a"}, annotator="reviewer", final=True)
    pool.label({"a/0": "b"}, annotator="late")
    assert pool.labels() == {"a/0": "a"}
    pool.label({"a/0": "c"}, annotator="second reviewer", final=True)
    assert pool.labels() == {"a/0": "c"}
    ok(pool.delete("labels/a/0", params={"annotator": "second reviewer"}))
    ok(pool.delete("labels/a/0", params={"annotator": "reviewer"}))
    assert pool.labels() == {"a/0": "b"}


def test_only_a_share_or_only_the_doubtful_get_another_opinion(pool):
    def second_opinions():
        return {
            item["id"] for item in pool.batch(60, annotator="two", lease_seconds=0)["items"] if not item["suggestion"]
        }

    pool.configure(opinions_on=0.25)
    pool.label(blobs(15)[0], annotator="one")
    assert 4 <= len(second_opinions()) <= 19
    pool.configure(opinions_on="doubtful")
    plain, surprising = pool.ids(2, annotator="one")
    pool.label({plain: truth(plain), surprising: "a" if truth(surprising) != "a" else "b"}, annotator="one")
    assert second_opinions() == {surprising}


def test_tags_are_voted_on_one_by_one(deployment):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi", opinions=3)
    project.add(*blobs(1))
    for annotator, tags, expected in (("one", "ab", "ab"), ("two", "ac", "a"), ("three", "c", "ac")):
        ok(project.post("labels", json={"annotator": annotator, "labels": [{"id": "a/0", "labels": [*tags]}]}))
        assert project.images(state="labeled")[0]["labels"] == [*expected]
    assert review(project) == {"a/0": ["a", "c"]}
