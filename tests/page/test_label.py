"""Label and Grid."""

import pytest
from playwright.sync_api import expect

from tests.support.client import ok
from tests.support.files import write
from tests.support.palette import pictures, truth


@pytest.fixture
def tagged(deployment):
    project = deployment.project(classes=["red", "green", "blue"], task="multi")
    project.upload(pictures(8))
    return project


def tags(project):
    return {image["id"]: set(image["labels"]) for image in project.images(state="labeled")}


def test_keys_choose_accept_skip_and_undo_several_steps(me, project):
    project.upload(pictures(2))
    page = me.open(project)
    first = me.shown()
    expect(page.locator(".verdict")).to_have_text(truth(first))
    expect(page.locator(".reason")).not_to_be_empty()
    me.press("Enter")
    second = me.shown()
    me.press("ArrowRight")
    third, fourth = me.label(2)
    me.saving()
    assert project.labels() == {name: truth(name) for name in (first, third, fourth)}
    assert [image["id"] for image in project.images(state="skipped")] == [second]

    project.label([third], annotator="another")
    for name, key in ((fourth, "ArrowLeft"), (third, "Control+z"), (second, "ArrowLeft")):
        me.press(key)
        assert me.shown() == name
    me.saving()
    assert (set(project.labels()), project.counts()["skipped"]) == ({first, third}, 0)
    assert me.label(5)[:3] == [second, third, fourth]
    expect(page.get_by_text("All done")).to_be_visible()
    assert project.counts()["labeled"] == 6


def test_enter_after_a_click_accepts_and_a_held_key_answers_once(me, project):
    project.upload(pictures(3, ["red"]))
    page = me.open(project)
    clicked = me.shown()
    me.button("blue").click()
    held = me.shown()
    for _ in range(3):
        page.keyboard.down("Enter")
    me.saving()
    assert project.labels() == {clicked: "blue", held: "red"}


def test_a_file_that_has_gone_says_so_and_can_be_skipped(me, project, folder):
    me.expected.append("410")
    project.import_files(source=str(write(folder, pictures(1, ["red"]))))
    (folder / "red" / "0.png").unlink()
    page = me.open(project)
    expect(page.locator(".stage")).to_contain_text("changed or moved")
    me.press("ArrowRight")
    expect(page.get_by_text("All done")).to_be_visible()
    assert project.counts()["skipped"] == 1


def test_typing_finds_one_of_hundreds_of_classes_or_adds_one(me, deployment):
    project = deployment.project(classes=[*(f"moth {index}" for index in range(400)), "Zürich moth", "moth"])
    project.upload(pictures(2))
    me.open(project)
    expected = {}
    for typed, name in (("zuri", "Zürich moth"), ("MOTH", "moth"), ("/399", "moth 399"), ("Wasp ", "Wasp")):
        expected[me.shown()] = name
        me.type(f"{typed}\n")
    expected[me.shown()] = "moth 3"
    me.type("moth 3x")
    for key in ("Escape", "4"):
        me.press(key)
    me.saving()
    assert project.labels() == expected


def test_tags_are_toggled_and_none_is_an_answer(me, tagged):
    page = me.open(tagged)
    pressed, expected = page.locator(".choice[aria-pressed=true]"), {}
    for typed, names in (("13big\n", {"red", "blue", "big"}), ("", set())):
        name = me.shown()
        while pressed.count():
            pressed.first.click()
        me.type(typed)
        me.press("Enter")
        expected[name] = names
    me.saving()
    assert tags(tagged) == expected
    me.press("ArrowLeft")
    me.press("ArrowLeft")
    expect(pressed.locator(".name")).to_have_text(["red", "blue", "big"])
    me.button("Remove blue").click()
    expect(pressed.locator(".name")).to_have_text(["red", "big"])


def test_the_grid_confirms_what_is_ticked_and_undoes_it(me, project):
    project.upload(pictures(8))
    page = me.open(project, "Grid")
    boxes = page.get_by_role("checkbox")
    expect(boxes.first).to_be_attached()
    page.get_by_label("Suggested class").select_option("green")
    page.get_by_label("green/2.png").uncheck()
    me.button("Confirm 7 images").click()
    expect(page.get_by_text("Nothing more to confirm")).to_be_visible()
    me.saving()
    assert project.labels() == {f"green/{index}.png": "green" for index in range(8) if index != 2}
    me.button("Undo").click()
    expect(page.get_by_label("green/2.png")).not_to_be_checked()
    me.saving()
    assert project.labels() == {}


def test_the_grid_gives_one_tag_and_leaves_the_others_unknown(me, tagged):
    known = [f"{colour}/{index}.png" for colour in ("red", "green", "blue") for index in range(4)]
    ok(tagged.post("labels", json={"labels": [{"id": name, "labels": [truth(name)]} for name in known]}))
    page = me.open(tagged, "Grid")
    expect(page.get_by_role("checkbox").first).to_be_attached()
    page.get_by_label("Suggested class").select_option("red")
    with page.expect_request("**/labels") as sent:
        me.button("Confirm 4 images").click()
    me.saving()
    assert [label["unknown"] for label in sent.value.post_data_json["labels"]] == [["green", "blue"]] * 4
    assert [names for name, names in tags(tagged).items() if name not in known] == [{"red"}] * 4
