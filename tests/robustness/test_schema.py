"""Every route under generated and hostile input: no 5xx, no logged failure, and answers as the schema says."""

import json
import logging
import random
import re
from collections import Counter
from contextlib import ExitStack
from functools import cache
from urllib.parse import quote, urlencode

import httpx
import hypothesis
import numpy as np
import pytest
import requests
import schemathesis
from fastapi import FastAPI
from huggingface_hub import constants as hub
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from tests.robustness import EFFORT, SEED, examples
from tests.robustness.damage import cut, flipped, lying
from tests.robustness.world import COLOURS, World
from tests.support.client import ok, refusal
from tests.support.deployment import TOKEN, WORKERS, Deployment, administrator, serving
from whichnext import wiring
from whichnext.services.coordinator.images import sources
from whichnext.shared.settings import Settings

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
TEXTS = [
    *("", " ", "\0", "a\0b", "\ud800", "\U0010ffff", "é\u202e\n", "%", "'", "x" * 5000, "AA==", "-", "٣", "²"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2024-02-30T00:00:00Z"),
]
NUMBERS = ["0", "-1", "NaN", "Infinity", "1e308", "1e-320", *map(str, (2**31, 2**63, 10**19 - 1, 10**400))]
FRAGMENTS = [*map(json.dumps, TEXTS + NUMBERS[-3:]), *NUMBERS, "null", "true", "[]", "{}", "[[]]"] + [
    "[" * depth + "]" * depth for depth in (150, 50_000)
]
HEADERS = [
    *({"Content-Type": kind} for kind in (b"", b"\xff", "text/csv", "text/xml", "application/x-npz", "a/b; charset=x")),
    *({"Content-Type": f"multipart/form-data{rest}"} for rest in ("", "; boundary=b", f"; boundary={'b' * 300}")),
    *({"Idempotency-Key": key} for key in (b"", b"\xff\xfe", "k" * 256, "k")),
    *({name: b"\xff"} for name in ("Authorization", "Host", "Origin", "X-Request-ID", "Accept", "Content-Encoding")),
    *({"Authorization": value} for value in (b"Basic \xff", "Basic =", "Bearer")),
    *({"Host": host} for host in ("localhost:x", "[::1", "localhost:99999999", "127.0.0.1:1/@[")),
]
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
HOLE = "\N{SNOWMAN}"


class Run:
    """Sends requests, and keeps one example of each kind of failure."""

    def __init__(self, world, log):
        self.world, self.log, self.failures, self.statuses = world, log, {}, Counter()
        self.changed = False  # the world's project
        self.schema = schemathesis.openapi.from_dict(ok(world.deployment.http.get("/openapi.json")))
        self.schema.config.update(base_url=world.deployment.url)
        self.schema.config.generation.update(with_security_parameters=False)

    def operations(self, pattern="", *, at_the_root=False):
        """Those whose path has the pattern, each with a name such as `POST P/labels`. Readers come first."""
        every = [result.ok() for result in self.schema.get_all_operations()]
        labels = {(one.method, one.path) for one in every}
        for one in sorted(every, key=lambda one: ("get", "post", "put", "delete").index(one.method)):
            twin = (one.method, "/projects/{project}" + one.path) in labels
            if twin == at_the_root and re.search(pattern, one.path):
                yield f"{one.method.upper()} {'P' * twin}{one.path.replace('/projects/{project}', 'P')}", one
                if self.changed:
                    self.changed = False
                    self.world.mend()

    def send(self, operation, path, params=(), **sent):
        escaped = {name: quote(str(value), errors="surrogatepass") for name, value in path.items()}
        url = f"{operation.path.format(**escaped)}?{urlencode(params, errors='surrogatepass')}"
        response = self.world.deployment.http.request(operation.method, url, **sent)
        response.request.read()
        self.judge(operation.Case(path_parameters=escaped), response, f"{url[:200]} {str(sent)[:300]}")
        return response

    def judge(self, case, response, shown):
        self.statuses[response.status_code] += 1
        ours = case.path_parameters.get("project", "default") == "default"
        self.changed |= ours and case.method != "GET" and response.status_code < 300
        try:
            case.validate_response(response, checks=CHECKS)
        except schemathesis.errors.FailureGroup as group:
            self.failures.setdefault(
                (case.operation.label, group.exceptions[0].title), f"{shown}: {response.text:.300}"
            )

    def conclude(self):
        print(f"{self.statuses.total()} requests: {sorted(self.statuses.items())}")
        logged = {logging.Formatter().format(one)[-900:] for one in self.log.records if one.exc_info}
        assert not (faults := [*map(str, self.failures.items()), *logged]), "\n\n".join(faults)


@pytest.fixture(scope="module")
def world_on(request, tmp_path_factory):
    """By database. On PostgreSQL the workers are services, so that what they are told also has to cross HTTP."""

    @cache
    def world(kind):
        database = request.getfixturevalue("postgres_cluster").database() if kind == "postgres" else None
        deployment = Deployment(tmp_path_factory.mktemp(kind), split=kind == "postgres", database_url=database)
        return World(deployments.enter_context(deployment), url)

    (subscriber := FastAPI()).post("/")(lambda: None)
    with pytest.MonkeyPatch.context() as patch, serving(subscriber) as url, ExitStack() as deployments:
        patch.setattr(hub, "HF_HUB_OFFLINE", True)
        yield world


@pytest.fixture(params=["sqlite", "postgres"])
def world(request, world_on):
    return world_on(request.param)


on_one_database = pytest.mark.parametrize("world", ["sqlite"], indirect=True)


@pytest.fixture
def run(world, caplog):
    return Run(world, caplog)


@pytest.mark.parametrize(
    ("world", "at_the_root"), [("sqlite", True), ("sqlite", False), ("postgres", False)], indirect=["world"]
)
def test_every_route_succeeds_with_the_answer_that_the_schema_describes(run, at_the_root):
    for action, operation in run.operations(at_the_root=at_the_root):
        for sample in run.world.samples(action):
            response = run.send(operation, sample.path, **sample.sent)
            if not response.is_success:
                run.failures[action, "refused"] = response.text
    run.conclude()
    assert run.statuses.total() > 80


@on_one_database
@pytest.mark.parametrize(
    ("settings", "images"),
    [({}, 0), ({"encoder": "external"}, 0), ({"classes": COLOURS, "task": "multi", "encoder": "external"}, 3)],
    ids=["empty", "empty and external", "a few vectors with tags"],
)
def test_no_route_fails_on_a_project_that_lacks_what_it_needs(run, settings, images):
    other = run.world.deployment.project(**settings)
    if images:
        other.add([f"red/{index}.png" for index in range(images)], np.eye(images, 52))
        other.label(["red/0.png"])
    for action, operation in run.operations("{project}/[^{]*$"):
        for sample in run.world.samples(action):
            run.send(operation, sample.path | {"project": other.name}, **sample.sent)
    run.conclude()


@on_one_database
def test_a_failure_and_an_answer_outside_the_schema_are_noticed(run, monkeypatch):
    action = "GET /signed/{number}/{signature}"
    operation = run.schema[action.split()[1]]["GET"]
    for planted in (lambda *_: 1 / 0, lambda *_: (b"", "text/html")):
        monkeypatch.setattr(sources, "picture", planted)
        run.send(operation, run.world.samples(action)[0].path, headers={"Connection": "close"})
    assert [title for _, title in run.failures] == ["Server error", "Undocumented Content-Type"]


def test_a_project_s_token_reaches_nothing_of_another_s_by_its_id(run):
    other = run.world.deployment.project(encoder="external")
    token = ok(other.post(f"{other.server}/tokens", json={"role": "administrator", "project": other.name}))["token"]
    for action, operation in run.operations("{(id|study|name)}"):
        path = run.world.samples(action)[0].path | {"project": other.name}
        refusal(run.send(operation, path, json={"n": 1}, headers={"Authorization": f"Bearer {token}"}), 404)
    assert run.statuses[404] > 12


def with_a_hole(value):
    """`value`, once for each of its members, first items and keys, with HOLE in that one's place."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from ({**value, key: holed} for holed in with_a_hole(member))
        yield {**value, HOLE: 0.5}
    elif isinstance(value, list):
        yield from ([holed, *value[1:]] for holed in with_a_hole(value[0] if value else None))
    yield HOLE


def hostile(operation, sample, chance):
    """Requests that differ from a good one in one place."""
    good, texts = {"path": sample.path, **sample.sent}, TEXTS + NUMBERS
    for name in re.findall(r"{(\w+)}", operation.path):
        # An empty step would name another route.
        yield from (good | {"path": sample.path | {name: text}} for text in texts if text)
    for parameter in operation.query:
        yield from (good | {"params": good.get("params", {}) | {parameter.name: text}} for text in texts)
    yield from (good | {"headers": good.get("headers", {}) | headers} for headers in HEADERS)
    if "files" in good:
        form = httpx.Request("POST", "/", files=good.pop("files"), headers=FORM)
        good |= {"content": form.read(), "headers": FORM}
    if content := good.get("content"):
        yield from (good | {"content": content.replace(b"red", text.encode(errors="surrogatepass"))} for text in texts)
        yield from (good | {"content": bytes(way(bytearray(content), chance))} for way in [cut, flipped, lying] * 50)
    for holed in with_a_hole(good.pop("json")) if "json" in good else ():
        yield from (good | {"content": json.dumps(holed).replace(json.dumps(HOLE), text)} for text in FRAGMENTS)


def test_no_value_in_any_place_of_a_good_request_makes_the_server_fail(run):
    """None of the values is an address, an encoder or a file."""
    chance = np.random.default_rng(SEED)
    for action, operation in run.operations():
        for sample in run.world.samples(action):
            for request in hostile(operation, sample, chance):
                if chance.random() < EFFORT / 20:
                    run.send(operation, **request)
    run.conclude()


def steered(generated, good, chance):
    """Mostly with the good request's names in place of made-up ones, which would get no further than a 404."""
    if isinstance(generated, dict) and isinstance(good, dict):
        return {key: steered(value, good.get(key), chance) for key, value in generated.items()}
    if isinstance(generated, list) and isinstance(good, list) and good:
        return [steered(value, good[0], chance) for value in generated]
    return good if isinstance(generated, str) and isinstance(good, str) and chance.random() < 0.8 else generated


def pinned(body, subscriber):
    """Nothing that the server would call or download. It refuses files and buckets outside its roots unread."""
    if isinstance(body, dict) and "http" in str(body.get("url")).lower():
        body = body | {"url": subscriber}
    if isinstance(body, dict) and re.search("hf:|siglip|dino|objects|fisher", str(body.get("encoder"))):
        body = body | {"encoder": "coarse"}
    return body


def test_what_schemathesis_makes_of_the_schema_is_answered_as_the_schema_says(run):
    def generate(operation, samples, session):
        @hypothesis.seed(SEED)
        @examples(5)
        @hypothesis.given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)))
        def send(case):
            sample = chance.choice(samples)
            if chance.random() < 0.9:
                case.path_parameters = {name: sample.path[name] for name in case.path_parameters}
            case.query = steered(case.query, sample.sent.get("params"), chance)
            case.body = pinned(steered(case.body, sample.sent.get("json"), chance), run.world.subscriber)
            response = case.call(session=session, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120)
            run.judge(case, response, f"{case.path_parameters} {case.query} {str(case.body)[:300]}")

        send()

    chance = random.Random(SEED)
    with requests.Session() as session:
        session.trust_env = False
        for action, operation in run.operations():
            generate(operation, run.world.samples(action), session)
    run.conclude()
    assert run.statuses[200] > run.statuses[404]


@pytest.mark.parametrize("service", WORKERS)
def test_a_worker_refuses_what_is_not_its_message(tmp_path, service):
    app = wiring.service_app(service, Settings(data=tmp_path, cache=tmp_path, token=TOKEN))
    calls = [path for path, operations in app.openapi()["paths"].items() if "post" in operations]
    assert len(calls) > 2
    with serving(app) as url, administrator(url) as http:
        for path in calls:
            for body in (b"", b"\xc1", b"\x90", b"\x81\x90\x01", b"\xd4\x01x", b"\x91" * 5000):
                refusal(http.post(path, content=body), 422)
