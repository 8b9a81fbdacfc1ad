"""Likely mistakes, images that fit no class, and duplicates."""

import pytest
from playwright.sync_api import expect

from tests.page.visitor import files
from tests.support.client import ok
from tests.support.palette import picture, pictures, truth


def listed(project):
    return [item["id"] for item in ok(project.get("label-issues"))["items"]]


@pytest.fixture
def labelled(project):
    project.upload(images := pictures(8))
    project.label(list(images))
    return project


def test_likely_mistakes_are_kept_or_corrected_by_key_and_undone(me, labelled):
    labelled.label(wrong := {"red/0.png": "blue", "green/0.png": "red"})
    ok(labelled.post("models"))
    first, second = listed(labelled)[:2]
    assert {first, second} == wrong.keys()
    page = me.open(labelled, "Review")
    expect(me.image).to_have_attribute("alt", first)
    expect(page.locator(".verdict")).to_have_text(wrong[first])
    me.press("ArrowDown")
    expect(me.image).to_have_attribute("alt", second)
    me.press("Enter")
    me.saving()
    assert first not in listed(labelled)
    assert [labelled.labels()[name] for name in (first, second)] == [wrong[first], truth(second)]
    me.press("ArrowLeft")
    me.press("ArrowLeft")
    me.saving()
    ok(labelled.post("models"))
    assert first in listed(labelled) and labelled.labels().items() >= wrong.items()


def test_a_correction_of_tags_leaves_unjudged_ones_unknown(me, deployment):
    project = deployment.project(classes=["red", "green", "blue", "pink"], task="multi")
    project.upload(images := pictures(8))
    answers = {name: {"id": name, "labels": [truth(name)]} for name in images}
    answers["red/0.png"] |= {"labels": ["blue"], "unknown": ["pink"]}
    ok(project.post("labels", json={"labels": [*answers.values()]}))
    ok(project.post("models"))
    assert "blue" not in (proposed := ok(project.get("label-issues"))["items"][0]["suggested_labels"])
    page = me.open(project, "Review")
    expect(me.image).to_have_attribute("alt", "red/0.png")
    with page.expect_request("**/labels") as sent:
        me.press("Enter")
    assert sent.value.post_data_json["labels"] == [{"id": "red/0.png", "labels": proposed, "unknown": ["pink"]}]
    assert sent.value.post_data_json["final"]


def test_a_missing_class_is_flagged_and_added_on_the_spot(me, labelled):
    labelled.upload(strangers := pictures(2, ["white"]))
    ok(labelled.post("models"))
    page = me.open(labelled, "Overview")
    me.choose("Choose an image", files({"snow.png": picture("white")}))
    expect(me.card("Predict")).to_contain_text("It fits no class")
    me.go("Review")
    page.get_by_role("link", name="Misfits").click()
    expect(page.locator(".verdict")).to_have_text("Fits no class")
    me.type("white\n")
    expect(me.button("It is white")).to_be_enabled()
    me.press("Enter")
    expect(page.get_by_text("That was all")).to_be_visible()
    assert labelled.labels().items() >= dict.fromkeys(strangers, "white").items()


def test_duplicates_are_grouped_and_their_labels_compared(me, project):
    project.upload(
        {**pictures(1, ["green", "blue"]), **dict.fromkeys([f"red/{n:02}.png" for n in range(14)], picture("red"))}
    )
    project.label({"red/00.png": "red", "red/01.png": "blue"})
    page = me.open(project, "Review")
    searching = {"items": [], "next_cursor": None, "groups": 0, "redundant": 0, "complete": False}
    page.route("**/duplicates?*", lambda route: route.fulfill(json=searching), times=1)
    page.get_by_role("link", name="Duplicates").click()
    group = me.card("14 exact copies")
    expect(group.get_by_text("Labels differ")).to_be_visible()
    me.button("Show more of the 14").click()
    expect(group.locator(".tile")).to_have_count(14)
    page.get_by_title("red/01.png").click()
    me.press("1")
    expect(group.get_by_text("Labels differ")).to_be_hidden()
    me.saving()
    assert project.labels()["red/01.png"] == "red"
