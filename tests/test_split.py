"""Four processes: their answers beside those of one, and their logs."""

import json
import logging
from contextlib import ExitStack

import httpx
import pytest

from tests.support.client import ok, until
from tests.support.deployment import TOKEN, WORKERS, Deployment, Process
from tests.support.palette import blobs, picture
from whichnext.shared import logs


class Split(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, places = folder, {"WHICHNEXT_DATA": folder / "data", "WHICHNEXT_CACHE": folder / "cache"}
        urls = {f"WHICHNEXT_{name.upper().replace('-', '_')}_URL": self._start(name, places).url for name in WORKERS}
        self.coordinator = self._start("coordinator", places | urls)

    def _start(self, name, variables):
        with (self._folder / f"{name}.log").open("w") as log:
            return self.enter_context(Process("service", name, log=log, **variables))

    def text(self):
        whole = (path.read_text().rpartition("\n")[0] for path in self._folder.glob("*.log"))
        return "\n".join(filter(None, whole))

    def routes(self, request_id):
        lines = map(json.loads, self.text().splitlines())
        return {(line["service"], line.get("route")) for line in lines if line.get("request_id") == request_id}


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    with Split(tmp_path_factory.mktemp("split")) as running:
        yield running


def labelling(project):
    ids, vectors = blobs(100, dimensions=64, spread=2)
    project.configure(classes=list("abc"), encoder="external")
    project.add(ids, vectors)
    seen = []
    for strategy in ("auto", "auto", "auto", "margin", "badge", "vote-entropy"):
        items = project.batch(6, strategy=strategy)["items"]
        project.label([item["id"] for item in items])
        ok(project.post("models"))
        seen += [[(item["id"], item["reason"], item["suggestion"]) for item in items], project.predict(ids=ids[::7])]
    return seen


def test_four_processes_give_the_batches_and_predictions_of_one(split, tmp_path):
    with Deployment(tmp_path) as one, split.coordinator.client("same") as project:
        assert labelling(project) == labelling(one.project())


def test_a_request_s_id_follows_it_and_its_background_work_through_the_logs(split):
    with split.coordinator.client("followed") as project:
        project.configure(classes=list("abc"), encoder="external")
        project.add(*blobs(5))
        labels = {"labels": [{"id": "a/0", "label": "a"}, {"id": "b/0", "label": "b"}]}
        assert project.post("labels", json=labels, headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"
        until(
            lambda: {("coordinator", "/projects/{project}/labels"), ("model-training", "/fit")} <= split.routes("mine")
        )
        made = project.post("next-batch", headers={"X-Request-ID": 'no "sane" id'}).headers["x-request-id"]
        assert made.isalnum()
        until(lambda: {service for service, _ in split.routes(made)} == {"coordinator", *WORKERS[1:]})
    with split.coordinator.client("pictures") as project:
        project.configure(encoder="fisher")
        ok(project.post("images", files={"files": ("a", picture("red"))}, headers={"X-Request-ID": "upload"}))
        until(lambda: ("feature-extraction", "/sample") in split.routes("upload"))


def test_no_secret_of_a_request_reaches_a_log(split):
    url = split.coordinator.url
    with split.coordinator.client("secrets") as project:
        project.configure(encoder="external")
        project.upload({"a": picture("red")}, settle=False)
        token = ok(project.post(f"{url}/tokens", json={"role": "administrator"}))["token"]
        ticket, link = ok(project.post("downloads", json={"route": "export"}))["query"], project.images()[0]["url"]
        assert httpx.get(link).is_success
        assert httpx.get(f"{project.url}/export?{ticket}").is_success
        for path in (f"/study/{token}?key={token}", f"/no/route/{token}", f"/whoami?token={token}"):
            assert "x-request-id" in httpx.get(url + path).headers
        ok(project.get("images", headers={"Authorization": f"Bearer {token}", "X-Request-ID": "last"}))
    until(lambda: split.routes("last"))
    assert [one for one in (TOKEN, token, ticket[-32:], link[-16:]) if one in split.text()] == []


@pytest.mark.parametrize("form", [logs.TextLines([TOKEN]), logs.JsonLines("coordinator", [TOKEN])])
def test_a_secret_that_an_exception_quotes_is_hidden(form):
    quoted = f"{TOKEN} postgresql://me:SECRET@db/x /signed/7/SECRET?size=1 /export?a=1&ticket=SECRET 'Bearer SECRET'"
    error = OSError(quoted)
    line = form.format(logging.LogRecord("x", logging.ERROR, "", 0, "Failed: %s", (error,), (OSError, error, None)))
    assert (TOKEN in line, "SECRET" in line, line.count("@db/x")) == (False, False, 2)
