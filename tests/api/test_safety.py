"""Tickets, hosts, origins, malformed requests and metrics."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.client import ok, refusal
from tests.support.deployment import TOKEN, Deployment
from tests.support.palette import blobs, picture, pictures
from whichnext.shared.http import guard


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


def test_a_form_that_breaks_off_adds_nothing(project):
    form = project.build_request("POST", "images", files=[("files", (name, picture("red"))) for name in "ab"])
    cut = {"content": form.read()[:-60], "headers": {"Content-Type": form.headers["content-type"]}}
    assert "ends before" in refusal(project.post("images", **cut), 400)
    assert project.images() == []


def test_a_part_s_file_name_is_the_id_as_it_was_sent(project):
    names = ["C:\\a\\1.png", "C:\\b\\1.png", "\\\\server\\1.png", 'say "x"; filename=y', " 猫 .png"]
    assert [item["id"] for item in project.upload(dict.fromkeys(names, picture("red")))] == names


def test_a_client_that_shortens_dots_and_follows_redirects_deletes_no_project(project):
    refusal(project.delete(f"{project.url}/", follow_redirects=True), 404)  # what browsers make of `P/images/..`
    assert project.status()["name"] == project.name


def test_a_request_that_waits_to_create_its_project_holds_up_no_other(tmp_path):
    with Deployment(tmp_path) as running, ThreadPoolExecutor(1) as thread:
        other = running.project(encoder="external")
        with running.coordinator.backend.db.write():
            waiting = thread.submit(running.http.get, "/images")
            for _ in range(20):
                ok(other.get("images", timeout=20))
            assert not waiting.done()
        ok(waiting.result())


def test_a_wrong_method_is_told_all_the_right_ones(project):
    assert project.patch("labels").headers["allow"] == "DELETE, GET, POST"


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


def test_odd_urls_and_methods_make_no_new_series(deployment):
    def series(word, method):
        for path in (
            f"/{word}",
            f"/projects/{word}",
            f"/projects/{word}/next-batch",
            f"/signed/1/{word}",
            f"/page/{word}",
        ):
            for verb, token in (("GET", TOKEN), ("POST", TOKEN), ("POST", word), (method, TOKEN)):
                deployment.http.request(verb, path, params={word: word}, headers={"Authorization": f"Bearer {token}"})
        text = deployment.http.get("/metrics").text
        assert word not in text
        return {line.rpartition(" ")[0] for line in text.splitlines() if 'service="coordinator"' in line}

    series("oddity", "PURGE")
    assert series("curio", "MKCOL") == series("rarity", "REPORT")


def test_a_dead_worker_is_named_and_labels_are_still_taken(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with Deployment(tmp_path, model_training_url=f"http://127.0.0.1:{unused.getsockname()[1]}") as running:
            project = running.project(classes=list("abc"), encoder="external")
            project.add(*blobs(2))
            assert project.label(["a/0"]) == {"accepted": 1}
            assert "model-training" in refusal(project.post("next-batch"), 503)
            ok(running.http.get("/readyz"))
