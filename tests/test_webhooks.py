"""Webhooks, to a subscriber on loopback."""

import json
import threading
import time

import pytest
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from tests.support.client import ok, refusal, until
from tests.support.deployment import TOKEN, Deployment, serving
from tests.support.docs import examples
from tests.support.files import write
from tests.support.palette import blobs, pictures
from whichnext import Client
from whichnext.services.coordinator.platforms import subscriptions, webhooks


class Subscriber:
    def __init__(self):
        self.heard, self.status, self.release, self.app = [], 200, threading.Event(), FastAPI()

        @self.app.post("/{path}")
        async def receive(path: str, request: Request):
            status = self.status
            self.heard.append((path, request.headers, await request.body()))
            if path == "slow":
                await run_in_threadpool(self.release.wait, 60)
            return Response(status_code=status, headers={"Location": "/elsewhere"})

    def events(self, path="hook"):
        return [json.loads(body) for at, _, body in self.heard if at == path]


@pytest.fixture
def subscriber():
    listener = Subscriber()
    with serving(listener.app) as listener.url:
        yield listener
        listener.release.set()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("server")) as running:
        yield running


def learning(server):
    project = server.project(classes=list("abc"), encoder="external")
    project.add(*blobs())
    return project


def train(project, *ids):
    project.label(ids)
    return ok(project.post("models"))["version"]


def state(project):
    return ok(project.get("webhooks"))["items"][0]


def test_events_arrive_signed_and_only_those_asked_for(server, subscriber):
    project = Client(server.url, TOKEN).project("signed", classes=["red", "green", "blue"])
    hook = project.subscribe(f"{subscriber.url}/hook")
    imports_only = project.subscribe(f"{subscriber.url}/imports", ["import.done"])
    job = project.wait_for(project.import_folder(write(server.root / "signed", pictures(2))))
    project.label({"red/0.png": "red"})
    version = project.train().version
    until(lambda: not any(item.waiting for item in project.webhooks()))
    assert [(e["type"], e["data"]) for e in subscriber.events("imports")] == [
        ("import.done", {"project": "signed", "job": job.id})
    ]
    assert {"project": "signed", "version": version, "labels": 1} in [event["data"] for event in subscriber.events()]
    exec(examples("platforms.md"), documented := {})
    for path, headers, body in subscriber.heard:
        genuine = [documented["is_genuine"](item.secret, headers, body) for item in (hook, imports_only)]
        assert genuine == [path == "hook", path == "imports"]
        assert "authorization" not in headers
    project.unsubscribe(hook.id)
    assert [(item.id, item.secret) for item in project.webhooks()] == [(imports_only.id, None)]


def test_a_refused_message_is_sent_again_after_a_restart_and_no_redirect_is_followed(tmp_path, subscriber):
    subscriber.status = 307
    with Deployment(tmp_path) as first:
        project = learning(first)
        ok(project.post("webhooks", json={"url": f"{subscriber.url}/hook"}))
        train(project, "a/0", "b/0")
        assert "307" in until(lambda: state(project)["last_error"])
    subscriber.status, before = 200, len(subscriber.heard)
    with Deployment(tmp_path) as second:
        project = second.project(project.name)
        until(lambda: not state(project)["waiting"])
        assert state(project)["last_error"] is None
    assert len(subscriber.heard) > before
    assert len({(path, headers["webhook-id"], body) for path, headers, body in subscriber.heard}) == 1


def test_a_slow_subscriber_holds_up_nobody_and_gets_only_the_newest_model(server, subscriber):
    project = learning(server)
    for path in ("slow", "hook"):
        ok(project.post("webhooks", json={"url": f"{subscriber.url}/{path}"}))
    train(project, "a/0", "b/0")
    until(lambda: subscriber.events("slow"))
    last = [train(project, f"c/{index}") for index in range(4)][-1]
    until(lambda: last in [event["data"]["version"] for event in subscriber.events()])
    assert (state(project)["waiting"], len(subscriber.events("slow"))) == (1, 1)
    subscriber.release.set()
    until(lambda: not state(project)["waiting"])
    assert [event["data"]["version"] for event in subscriber.events("slow")][1:] == [last]


def test_the_backlog_is_bounded_in_number_and_in_age(server, subscriber, monkeypatch):
    monkeypatch.setattr(webhooks, "BACKLOG", 3)
    project, subscriber.status = learning(server), 500
    ok(project.post("webhooks", json={"url": f"{subscriber.url}/hook"}))
    with server.coordinator.backend.db.write() as connection:
        for job in range(5):
            webhooks.announce(connection, server.coordinator.project(project.name), "import.done", job=job)
            time.sleep(0.02)
    until(lambda: len(subscriber.heard) >= 3)
    assert ({event["data"]["job"] for event in subscriber.events()}, state(project)["waiting"]) == ({2, 3, 4}, 3)
    monkeypatch.setattr(webhooks, "KEPT_SECONDS", 0)
    until(lambda: not state(project)["waiting"])


def test_subscriptions_are_checked_limited_and_private_to_their_project(server, subscriber):
    project, other, hook = server.project(), server.project(), {"url": f"{subscriber.url}/hook"}
    assert "http://" in refusal(project.post("webhooks", json={"url": "localhost/hook"}), 422)
    assert "model.ready" in refusal(project.post("webhooks", json={**hook, "events": ["model.done"]}), 422)
    refusal(project.post("webhooks", json=hook, headers={"Authorization": ""}), 401)
    first, again = (ok(project.post("webhooks", json=hook, headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == again
    refusal(other.delete(f"webhooks/{first['id']}"), 404)
    for _ in range(subscriptions.MOST - 1):
        ok(project.post("webhooks", json=hook))
    assert "limit" in refusal(project.post("webhooks", json=hook), 409)
