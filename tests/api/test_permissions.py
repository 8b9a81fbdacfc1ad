"""Every route of every service, called with every kind of token."""

import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from tests.support.client import ok, refusal
from tests.support.deployment import WORKERS, Deployment, serving
from whichnext import wiring

OPEN = re.compile(r"\w+ /(|healthz|readyz|docs.*|openapi.json|signed/.*|page/.*|study|study/.*)")
ALLOWED = {
    "annotator": re.compile(
        r"GET (/whoami|/projects|P|P/progress)|POST P/(next-batch|grid|leases/\w+|labels)|DELETE P/labels(/{id})?"
    ),
    "predict": re.compile(r"GET (/whoami|P/models|P/detectors)|POST P/(predict|detect)|\w+ /label-studio/.*"),
    "metrics": re.compile(r"GET /(whoami|metrics)"),
    "administrator": re.compile(r".*"),
}
NOT_WHEN_LIMITED = {"GET /folders", "POST P/imports", "PUT P/allowance", "POST P/webhooks", "GET /unlisted"}
NOBODY = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}]
SCRAPER = {"Authorization": "Bearer for-prometheus"}


@pytest.fixture
def server(tmp_path):
    with Deployment(tmp_path, metrics_token="for-prometheus") as running:
        yield running


def bearer(server, role, project=None, **more):
    request = {"role": role, "project": project, "annotator": "ann" if role == "annotator" else None, **more}
    return {"Authorization": f"Bearer {ok(server.http.post('/tokens', json=request))['token']}"}


def calls(app):
    """Method, path, the route's name with P for its project, and whether it has a project."""
    routes = [(method, route.path_format) for route in iter_route_contexts(app.routes) for method in route.methods]
    for method, path in routes:
        at_the_root = (method, "/projects/{project}" + path) in routes
        name = f"{method} {'P' * at_the_root}{path.replace('/projects/{project}', 'P')}"
        if not OPEN.fullmatch(name):
            url = re.sub(r"{\w+}", "1", path.replace("{project}", "default"))
            for verb in ("GET", "HEAD") if method == "GET" else (method,):
                yield verb, url, name, at_the_root or "{project}" in path


def test_each_token_opens_its_routes_and_no_other(server):
    app = wiring.public_app(server.coordinator, server.settings)
    app.get("/unlisted")(lambda: None)
    app.get("/projects/{project}/unlisted/below")(lambda project: None)
    every = sorted(calls(app), key=lambda call: call[2] == "DELETE P")
    assert len(every) > 120
    revoked = bearer(server, "administrator")
    ok(server.http.delete(f"/tokens/{ok(server.http.get('/whoami', headers=revoked))['id']}"))
    server.project("other")

    with serving(app) as url, httpx.Client(base_url=url, timeout=60) as http:

        def refused(headers):
            statuses = {(m, path): http.request(m, path, headers=headers).status_code for m, path, *_ in every}
            assert 500 not in statuses.values()
            return {call: status for call, status in statuses.items() if status in (401, 403)}

        for headers in (*NOBODY, revoked, bearer(server, "administrator", expires_in=1e-6)):
            assert refused(headers) == {call[:2]: 401 for call in every}
        assert refused(SCRAPER) == {call[:2]: 401 for call in every if call[1] != "/metrics"}
        for role, allowed in ALLOWED.items():
            for project in (None, "default", "other"):
                server.project("default", encoder="external")
                expected = {
                    (method, path): 403
                    for method, path, name, has_project in every
                    if not allowed.fullmatch(name)
                    or (project and name in NOT_WHEN_LIMITED)
                    or (project == "other" and has_project)
                }
                assert refused(bearer(server, role, project)) == expected, (role, project)


@pytest.mark.parametrize("service", WORKERS)
def test_a_worker_s_routes_take_no_token_but_the_server_s(server, service):
    app = wiring.service_app(service, server.settings)
    every = [call[:2] for call in calls(app)]
    assert len(every) > 5
    others = [*NOBODY, SCRAPER, *(bearer(server, role) for role in ALLOWED)]
    with serving(app) as url, httpx.Client(base_url=url, timeout=60) as http:
        assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/openapi.json")] == [200] * 4
        for method, path in every:
            let_in = [one for one in others if http.request(method, path, headers=one).status_code != 401]
            assert let_in == [SCRAPER] * (path == "/metrics"), path
            assert http.request(method, path, headers=server.http.headers).status_code in (200, 422)


def test_only_an_administrator_of_all_projects_creates_one(server):
    server.project("other")
    refusal(server.http.post("/next-batch", headers=bearer(server, "annotator")), 404)
    refusal(server.http.get("/models", headers=bearer(server, "predict")), 404)
    limited = bearer(server, "administrator", "other")
    refusal(server.http.get("/images", headers=limited), 403)
    refusal(server.http.put("/projects/new", headers=limited), 403)
    assert [one["name"] for one in ok(server.http.get("/projects"))["items"]] == ["other"]
    ok(server.http.get("/images", headers=bearer(server, "administrator")))
    ok(server.http.get("/projects/default"))
