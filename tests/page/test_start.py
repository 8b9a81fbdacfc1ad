"""Signing in, and from nothing to the first label."""

import re

from playwright.sync_api import expect

from tests.page.visitor import files
from tests.support.deployment import TOKEN, Process
from tests.support.files import write
from tests.support.palette import picture, pictures


def test_the_printed_link_signs_in_on_the_served_project_and_its_token_goes_nowhere(me, tmp_path):
    arguments = "--data", tmp_path, "--project", "két szó", "--encoder", "external", "--classes", "a,b"
    with Process("serve", *arguments) as server:
        me.page.goto(server.link)
        expect(me.page.get_by_role("heading", level=1)).to_have_text("két szó")
        me.page.reload()
        expect(me.page.get_by_role("heading", level=1)).to_have_text("két szó")
        assert TOKEN not in me.page.url
        assert not [one.url for one in me.requests if TOKEN in one.url + one.headers.get("referer", "")]
        me.page.close()


def test_without_the_link_the_page_asks_for_the_token(me, project):
    me.expected.append("401")
    me.page.goto(f"{project.server}/#/overview/{project.name}")
    for token, then in (("wrong", me.page.get_by_text("did not accept")), (TOKEN, me.card("Class balance"))):
        expect(me.page.get_by_label("Token")).to_be_focused()
        me.type(f"{token}\n")
        expect(then).to_be_visible()
    me.button("Settings").click()
    me.button("Sign out").click()
    me.page.reload()
    expect(me.page.get_by_label("Token")).to_be_visible()


def test_a_project_is_made_filled_and_labelled_and_failed_files_are_explained(me, deployment, project, tmp_path):
    page = me.open(project)
    page.get_by_label("Project", exact=True).select_option(label="New project…")
    page.get_by_label("Name", exact=True).fill(project.name)
    me.button("Create project").click()
    expect(page.get_by_role("alert")).to_contain_text("already")
    page.get_by_label("Name", exact=True).fill("first")
    page.get_by_label("Classes").fill("red, green")
    me.button("Create project").click()
    page.get_by_label("New classes").fill("blue, RED")
    me.press("Enter")
    expect(me.card("Classes").locator(".chip")).to_have_text(["red", "green", "blue"])

    me.choose("Choose files", files({"good.png": picture("red"), "half.png": picture("red")[:60], "empty.jpg": b""}))
    me.choose(
        "Choose a folder", write(tmp_path / "blue", {**pictures(20, ["blue"]), "notes.txt": b"", ".DS_Store": b""})
    )
    write(tmp_path, {"dropped.png": picture("green"), "more/deep/1.png": picture("red")})
    me.drop(page.locator(".drop-zone"), tmp_path / "dropped.png", tmp_path / "more")
    expect(me.card("Import")).to_contain_text(re.compile("2 other files passed over.*Ready to label23 of 23"))
    made = deployment.project("first")
    reasons = {item["id"]: item["error"] for item in made.upload({"half.png": picture("red")[:60], "empty.jpg": b""})}
    assert set(page.locator(".failures li").all_text_contents()) == {name + why for name, why in reasons.items()}
    assert {"good.png", "dropped.png", "more/deep/1.png", "blue/blue/19.png"} < {image["id"] for image in made.images()}

    page.get_by_role("link", name="Start labelling").click()
    name = me.shown()
    me.press("3")
    me.saving()
    assert made.labels() == {name: "blue"}


def test_classes_are_renamed_and_removed_and_no_name_deletes_the_project(me, deployment):
    project = deployment.project(classes=["..", "a/b?c#d", "typo"])
    page = me.open(project)
    me.button("typo").click()
    page.get_by_label("Name", exact=True).fill("type")
    me.press("Enter")
    for name in ("a/b?c#d", ".."):
        me.button(name).click()
        me.button("Remove").click()
    expect(page.get_by_role("alert")).to_have_text("Rename it first.")
    assert project.status()["classes"] == ["..", "type"]
