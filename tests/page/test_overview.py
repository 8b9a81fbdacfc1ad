"""Overview and Studies, and all views with hostile names, by keyboard and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.page.visitor import files
from tests.support.client import ok
from tests.support.files import write
from tests.support.palette import picture, pictures, truth
from tests.support.yolo import colour_detector

SIGNS = {
    "Start": ".chip",
    "Label": ".stage img",
    "Grid": ".tile",
    "Review": ".stage img",
    "Audit": ".matrix",
    "Overview": ".tile",
    "Team": "tbody tr",
    "Studies": ".curves",
}


@pytest.fixture
def labelled(project):
    project.upload(images := pictures(7))
    project.label([name for name in images if name[-5] < "5"])
    return project


def titles(tiles):
    return [tile.get_attribute("title") for tile in tiles.all()]


def test_progress_agreement_and_the_map_follow_the_labels(me, labelled):
    page = me.open(labelled)
    me.label(1)
    me.press("1" if truth(me.shown()) != "red" else "2")
    me.go("Overview")
    expect(me.card("Labelled")).to_contain_text("17of 21")
    expect(me.card("Agreement")).to_contain_text("50%with the last 2")
    counts = [str(one["labeled"]) for one in ok(labelled.get("classes"))["items"]]
    expect(me.card("Class balance").locator(".count")).to_have_text(counts)
    expect(me.card("Map")).to_contain_text("21 images")
    page.locator("canvas").press("ArrowRight")
    name = page.locator(".peek img").get_attribute("alt")
    me.press("Enter")
    expect(page.get_by_role("dialog", name=name)).to_be_visible()


def test_a_class_is_browsed_and_corrected_and_searched(me, labelled):
    page = me.open(labelled, "Overview")
    tiles = me.card("Browse and correct").locator(".tile")
    me.card("Class balance").get_by_role("button", name="green").click()
    expect(tiles).to_have_count(5)
    tiles.first.click()
    me.press("3")
    expect(tiles.first).to_have_text("blue")
    me.saving()
    assert labelled.labels()["green/0.png"] == "blue"
    me.button("Undo").click()
    tiles.nth(1).click()
    me.button("Remove label").click()
    me.saving()
    assert (labelled.labels()["green/0.png"], labelled.labels().get("green/1.png")) == ("green", None)

    def first_seven(heading):
        expect(page.get_by_text(heading)).to_be_visible()
        expect(tiles).to_have_count(21)
        return {truth(name) for name in titles(tiles)[:7]}

    tiles.first.click()
    me.button("Find similar").click()
    assert first_seven("Similar to green/0.png") == {"green"}
    page.get_by_label("Search by words").fill("red")
    me.press("Enter")
    assert first_seven("Closest to") == {"red"}
    me.choose("Search by image", files({"sky.png": picture("blue")}))
    assert first_seven("Similar to sky.png") == {"blue"}


def test_a_version_is_rolled_back_and_a_dropped_file_predicted_by_it(me, labelled, tmp_path):
    old = ok(labelled.post("models"))["version"]
    labelled.label(["red/6.png"])
    new = ok(labelled.post("models"))["version"]
    me.open(labelled, "Overview")
    me.button(f"Use version {old}").click()
    expect(me.card("Model")).to_contain_text(f"Version {old}")
    me.drop(me.card("Predict").locator(".drop-zone"), write(tmp_path, {"sky.png": picture("blue")}) / "sky.png")
    expect(me.card("Predict")).to_contain_text(f"bluesky.png · version {old}")
    me.button("Follow the latest").click()
    expect(me.card("Model")).to_contain_text(f"Version {new}")
    assert labelled.counts()["images"] == 21


def test_a_study_is_made_taken_by_keyboard_and_plotted(me, visitor, labelled):
    page = me.open(labelled, "Studies")
    page.get_by_label("Hide the class names").check()
    me.button("Make study").click()
    before, guest = labelled.labels(), visitor()
    guest.page.goto(page.get_by_label("Link to share").input_value())
    expect(guest.page.locator(".example")).to_have_text(["Class 1", "Class 2", "Class 3"])
    guest.type("<b>Guest\n")
    for position in range(12):
        if position == 5:
            guest.page.reload()
        expect(guest.page.get_by_text(f"Image {position + 1} of 12")).to_be_visible()
        guest.press("1")
        expect(guest.page.locator(".right")).to_be_visible()
        guest.press("Enter")
    expect(guest.page.locator(".legend .you")).to_have_text("You33%")
    expect(page.get_by_role("img", name="Accuracy: People 33%, Machine (auto) 100%")).to_be_visible()
    expect(page.locator(".people-list .name")).to_have_text("<b>Guest")
    assert not [request.url for request in guest.requests if "authorization" in request.headers]
    assert labelled.labels() == before


def test_every_view_works_by_keyboard_alone(me, labelled):
    def visit(view):
        me.tab_to(link := page.get_by_role("navigation").get_by_role("link", name=view))
        me.press("Enter")
        expect(link).to_have_attribute("aria-current", "page")

    page = me.open(labelled)
    name = me.shown()
    me.tab_to(me.button("blue"))
    me.press("Enter")
    me.saving()
    assert labelled.labels()[name] == "blue"
    visit("Grid")
    expect(me.button("Confirm 2 images")).to_be_enabled()
    for key in ("ArrowRight", "ArrowRight", " ", "Enter"):
        me.press(key)
    me.saving()
    assert labelled.counts()["labeled"] == 17
    visit("Overview")
    me.tab_to(page.get_by_title("blue/0.png"))
    me.type("\ngre\n")
    me.saving()
    assert labelled.labels()["blue/0.png"] == "green"
    expect(page.get_by_title("blue/0.png")).to_be_focused()
    visit("Start")
    me.tab_to(page.get_by_label("New classes"))
    me.type("pink\n")
    expect(me.button("pink")).to_be_visible()
    visit("Studies")
    me.tab_to(me.button("Make study"))
    me.press("Enter")
    expect(page.get_by_label("Link to share")).to_be_visible()


def test_hostile_names_stay_text_and_every_view_fits_a_phone(visitor, deployment):
    markup = "<img src=x onerror=alert(1)><script>alert(1)</script>"
    classes = [markup, "__proto__", "\u202e" + "W" * 150]
    project = deployment.project(classes=classes)
    images = {f"{name}{markup}&id=#?%2F{'W' * 200}": data for name, data in pictures(7).items()}
    project.upload(images)
    right = {name: classes[at // 7] for at, name in enumerate(images)}
    project.label({name: right[name] for at, name in enumerate(images) if at % 7 < 5}, annotator=markup + "W" * 100)
    project.label({next(iter(images)): classes[2]})
    ok(project.post("audits", json={"n": 1}))
    project.label({name: right[name] for name in project.ids(1)})
    ok(project.post("studies", json={"title": markup}))
    me = visitor(viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    page = me.open(project)
    for view, sign in SIGNS.items():
        me.go(view)
        expect(page.locator(sign).first).to_be_visible()
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("main script, main [onerror]").count() == 0
        assert page.locator("main").evaluate("main => [main.scrollWidth, document.body.scrollWidth]") == [360, 360]
    me.go("Label")
    name = me.shown()
    me.button("__proto__").tap()
    me.saving()
    assert project.labels()[name] == "__proto__"
    me.button("Undo").tap()
    me.saving()
    assert name not in project.labels()


def test_a_prediction_names_its_objects_and_a_rule_s_labels_are_marked(me, deployment, folder):
    (folder / "yolo.onnx").write_bytes(colour_detector())
    settings = {"encoder": "objects", "encoder_options": {"detector": str(folder / "yolo.onnx")}}
    project = deployment.project(classes=["red", "blue"], rules=["car: blue"], **settings)
    project.upload(pictures(3, ["red", "blue"]))
    project.label(["red/0.png", "red/1.png"])
    me.open(project, "Overview")
    expect(me.card("Labelled")).to_contain_text("2 by people · 3 by rules")
    ok(project.post("models"))
    me.choose("Choose an image", files({"room.png": picture("red")}))
    expect(me.card("Predict")).to_contain_text("Because of: couch")
    me.page.get_by_label("Show", exact=True).select_option(label="blue")
    expect(me.page.locator(".tile .source")).to_have_text(["Rule"] * 3)
