"""Tokens, hosts, origins, limits and metrics."""

import re
import socket

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.client import ok, refusal
from tests.support.deployment import TOKEN, Deployment
from tests.support.palette import blobs, picture, pictures
from whichnext.shared import limits
from whichnext.shared.http import guard

OPEN = {"/healthz", "/readyz", "/signed/{number}/{signature}"}


def test_every_route_of_every_service_refuses_a_missing_or_wrong_token(deployment):
    for url in (deployment.url, *deployment.workers.values()):
        with httpx.Client(base_url=url) as http:
            paths = ok(http.get("/openapi.json"))["paths"]
            assert len(paths) > 5
            assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/docs")] == [200] * 3
            for path in {path for path in paths if not path.startswith("/study/")} - OPEN:
                for method in paths[path]:
                    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
                        refusal(http.request(method, re.sub(r"{\w+}", "x", path), headers=headers), 401)


def test_the_page_s_files_are_open_under_a_strict_policy_and_nothing_beside_them(deployment):
    with httpx.Client(base_url=deployment.url) as http:
        for path, media_type in (("/", "text/html"), ("/study", "text/html"), ("/page/main.js", "text/javascript")):
            headers = http.get(path).raise_for_status().headers
            assert headers["content-type"].startswith(media_type)
            assert "default-src 'none'" in headers["content-security-policy"]
            assert "unsafe" not in headers["content-security-policy"]
        for path in ("/page/%2e%2e/links.py", "/page/", "/study/%2e%2e/projects", "/study/no-such-key"):
            refusal(http.get(path), 404)
        for path in ("/studies", "/pages", "/folders"):
            refusal(http.get(path), 401)


def test_a_download_s_ticket_opens_one_request_for_a_moment(project, deployment, monkeypatch):
    def ticket():
        return ok(project.post("downloads", json={"route": "export", "query": {"format": "jsonl"}}))["query"]

    project.upload(pictures(1))
    project.label(["red/0.png"])
    query = ticket()
    assert TOKEN not in query
    with httpx.Client(base_url=project.url) as http:
        assert http.get(f"export?{query}").content == project.get("export?format=jsonl").content
        altered = (query.replace("jsonl", "csv"), query.replace("ticket=", "ticket=9"), f"{query}&include=all")
        for url in (*(f"export?{one}" for one in altered), f"images?{query}", f"{deployment.url}/export?{query}"):
            refusal(http.get(url), 401)
        refusal(http.post(f"export?{query}"), 401)
        monkeypatch.setattr(guard, "_TICKET_SECONDS", -1)
        refusal(http.get(f"export?{ticket()}"), 401)
    refusal(project.post("downloads", json={"route": "images"}), 422)


def test_the_schema_defines_all_that_it_refers_to(deployment):
    response = deployment.http.get("/openapi.json")
    named = set(re.findall(r"#/components/schemas/([\w-]+)", response.text))
    assert {"BatchRequest", "Batch", "Labels"} <= named <= set(response.json()["components"]["schemas"])


def test_foreign_hosts_and_origins_are_refused(deployment):
    for host in ("rebound.example", "localhost.rebound.example:8000", "[bad"):
        assert "--allow-host" in refusal(deployment.http.get("/projects", headers={"Host": host}), 403)
    for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:1"):
        refusal(deployment.http.post("/next-batch", headers={"Origin": origin}), 403)
    ok(deployment.http.get("/projects", headers={"Origin": deployment.url}))
    ok(deployment.http.get("/projects", headers={"Host": "localhost:1234"}))


def test_a_proxy_s_name_can_be_allowed_and_starts_image_urls(tmp_path):
    with Deployment(tmp_path, public_url="https://labels.example/wn") as running:
        project = running.project()
        project.upload(pictures(1))
        items = ok(project.get("images", headers={"Host": "labels.example"}))["items"]
        assert items[0]["url"].startswith("https://labels.example/wn/signed/")


def test_a_declared_oversized_body_is_refused_before_it_is_sent(deployment):
    url = httpx.URL(deployment.url)
    with socket.create_connection((url.host, url.port), timeout=10) as connection:
        head = f"POST /images HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        connection.sendall(f"{head}Content-Type: multipart/form-data\r\nContent-Length: {2**40}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_each_limit_is_named(project, monkeypatch):
    assert "32 MiB" in refusal(project.post("labels", content=(bytes(limits.MIB) for _ in range(33))), 413)
    assert "1000" in refusal(project.post("images", files=[("files", (f"{i}", b"x")) for i in range(1001)]), 413)
    assert "10000" in refusal(project.post("predict", json={"ids": ["x"] * 10_001}), 413)
    assert "1,024" in project.upload({"x" * 1025: picture("red")})[0]["error"]
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    assert "1 MiB" in project.upload({"big": bytes(limits.MIB + 1)})[0]["error"]


@pytest.mark.parametrize(
    ("method", "path", "sent", "status"),
    [
        ("POST", "next-batch", {"content": b"{"}, 422),
        ("POST", "next-batch", {"content": b'{"annotator": "\\ud800"}'}, 422),
        ("POST", "next-batch", {"content": b'{"lease_seconds": NaN}'}, 422),
        ("POST", "labels", {"json": []}, 422),
        ("POST", "labels", {"files": {"files": b"x"}}, 422),
        ("POST", "images", {"json": {}}, 415),
        ("POST", "images", {"files": {"file": b"x"}}, 422),
        ("POST", "images", {"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, 400),
        ("POST", "imports", {"json": {}}, 422),
        ("POST", "predict", {}, 422),
        ("POST", "predict?version=99999999999999999999", {"json": {"ids": []}}, 422),
        ("GET", "images?limit=0", {}, 422),
        ("DELETE", "labels/absent", {}, 404),
        ("GET", "nowhere", {}, 404),
        ("GET", "next-batch", {}, 405),
    ],
)
def test_a_malformed_request_gets_a_problem_document(project, method, path, sent, status):
    assert refusal(project.request(method, path, **sent), status)


def test_metrics_cover_every_service_and_use_route_templates(project, deployment):
    project.upload(pictures(2))
    project.label(project.ids(2))
    project.predict(ids=["red/0.png"])
    for url in (deployment.url, *deployment.workers.values()):
        families = text_string_to_metric_families(deployment.http.get(f"{url}/metrics").text)
        assert all(family.name.startswith("whichnext_") for family in families)
    text = deployment.http.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def value(name, **labels):
        return sum(s.value for s in samples if s.name == f"whichnext_{name}" and labels.items() <= s.labels.items())

    assert value("pool_images", project=project.name, state="embedded") == 6
    assert value("labels", project=project.name, state="labeled") == 2
    assert value("serving_model_version", project=project.name) == project.status()["model_version"]
    assert value("prediction_confidence_count", project=project.name) == 1
    assert value("http_requests_total", route="/projects/{project}/next-batch", status="200") > 0
    for name in (
        "embedded_images_total",
        "training_seconds_count",
        "selection_seconds_count",
        "http_request_seconds_count",
    ):
        assert value(name) > 0
    assert "whichnext_embedding_queue_depth" in text
    assert not [sample for sample in samples if project.name in sample.labels.get("route", "")]


def test_a_dead_worker_is_named_and_labels_are_still_taken(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with Deployment(tmp_path, model_training_url=f"http://127.0.0.1:{unused.getsockname()[1]}") as running:
            project = running.project(classes=list("abc"), encoder="external")
            project.add(*blobs(2))
            assert project.label(["a/0"]) == {"accepted": 1}
            assert "model-training" in refusal(project.post("next-batch"), 503)
            ok(running.http.get("/readyz"))
