"""Answers outlast the network, the page and the server; leases do not outlast the person."""

import socket
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect
from sqlalchemy import func, select

from tests.support.client import ok, until
from tests.support.deployment import Deployment
from tests.support.palette import pictures, truth
from whichnext.services.coordinator.db.schema import leases

CLASSES = ["red", "green", "blue"]


@pytest.fixture
def port():
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return listener.getsockname()[1]


def cut_off(me, pattern="**/labels*"):
    me.expected.append("net::ERR_")
    me.page.route(pattern, lambda route: route.abort())


def test_the_next_image_needs_no_server_and_answers_survive_a_reload(me, project):
    project.upload(pictures(4))
    page = me.open(project)
    expect(me.image).to_be_visible()
    page.wait_for_load_state("networkidle")
    cut_off(me, "**/*")
    *kept, _ = me.label(4)
    me.press("ArrowLeft")
    me.saving("5 waiting")
    page.unroute("**/*")
    cut_off(me)
    page.reload()
    me.saving("5 waiting")
    assert project.labels() == {}
    assert me.shown() not in kept
    page.unroute("**/labels*")
    me.saving()
    assert project.labels() == {name: truth(name) for name in kept}


def test_an_answer_whose_reply_was_lost_does_not_overwrite_a_later_one(me, project):
    def lose_the_reply(route):
        sent = route.fetch() and route.request.post_data_json
        project.label({sent["labels"][0]["id"]: "blue"}, annotator=sent["annotator"])
        route.abort()

    project.upload(pictures(2, ["red"]))
    me.expected.append("net::ERR_")
    me.open(project).route("**/labels", lose_the_reply, times=1)
    (name,) = me.label(1)
    me.saving()
    assert [event["label"] for event in ok(project.get("labels", params={"id": name}))["items"]] == ["red", "blue"]


def test_answers_wait_for_their_own_server_to_return(me, tmp_path, port):
    me.expected += ["net::ERR_", "503"]
    images, other = pictures(3), tmp_path / "other"
    other.mkdir()
    with Deployment(other) as stranger:
        stranger.project("same", classes=CLASSES).upload(images)
    with Deployment(tmp_path, port=port) as first:
        (project := first.project("same", classes=CLASSES)).upload(images)
        page = me.open(project)
        ids = me.label(1)
        me.saving()
        page.wait_for_load_state("networkidle")
    ids += me.label(2)
    me.saving("2 waiting")
    with Deployment(tmp_path, port=port) as again:
        me.saving()
        assert again.project("same").labels() == {name: truth(name) for name in ids}
    me.label(1)
    me.saving("1 waiting")
    with Deployment(other, port=port) as stranger:
        me.saving("1 not saved")
        assert stranger.project("same").labels() == {}
        page.close()


def test_a_refused_answer_is_kept_in_view_and_holds_back_no_other(me, project):
    me.expected.append("422")
    project.upload(images := pictures(3, ["red"]))
    page = me.open(project, "Grid")
    expect(me.button("Confirm 3 images")).to_be_enabled()
    ok(project.delete("images", params={"id": "red/1.png"}))
    me.button("Confirm 3 images").click()
    me.saving("1 not saved")
    page.locator(".save-state").click()
    expect(page.get_by_role("dialog")).to_contain_text("There is no image 'red/1.png'")
    expect(page.get_by_text("will be sent")).to_be_hidden()
    assert set(project.labels()) == {"red/0.png", "red/2.png"}
    project.upload({"red/1.png": images["red/1.png"]})
    me.button("Send again").click()
    me.saving()
    assert set(project.labels()) == set(images)


def test_leases_are_renewed_and_given_back(me, project, deployment):
    def expiry():
        with deployment.coordinator.backend.db.read() as connection:
            mine = leases.c.project_id == deployment.coordinator.project(project.name).id
            return connection.execute(select(func.min(leases.c.expires_at)).where(mine)).scalar()

    project.upload(pictures(5))
    me.page.clock.install(time=time.time())
    page = me.open(project)
    expect(me.image).to_be_visible()
    before = expiry()
    with page.expect_response("**/leases/renew"):
        page.clock.fast_forward(60_000)
    assert expiry() > before
    me.go("Start")
    until(lambda: expiry() is None)
    me.go("Label")
    expect(me.image).to_be_visible()
    assert expiry()
    page.goto("about:blank")
    until(lambda: expiry() is None)


def test_a_tag_added_while_an_answer_waits_is_sent_as_unknown(me, deployment):
    project = deployment.project(classes=CLASSES, task="multi")
    project.upload(pictures(1))
    page = me.open(project)
    expect(me.image).to_be_visible()
    cut_off(me)
    me.press("Enter")
    me.saving("1 waiting")
    project.configure(classes=["pink"])
    with page.expect_request(lambda request: request.url.endswith("/labels") and "pink" in request.post_data):
        pass
    page.unroute("**/labels*")
    me.saving()
    assert project.get("export", params={"format": "jsonl"}).json()["unknown"] == ["pink"]
