"""Tokens with a role: making and revoking them, and the ways round their limits."""

import socket
from contextlib import closing, contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.client import ProjectClient, ok, refusal, until
from tests.support.palette import blobs, picture
from whichnext.client.client import Client
from whichnext.services.coordinator.db.schema import metadata


def made(deployment, role, project=None, **more):
    return ok(deployment.http.post("/tokens", json={"role": role, "project": project and project.name, **more}))


@pytest.fixture
def holder(deployment):
    """Makes a client below a project, with a new token that is limited to it unless told otherwise."""

    def make(project, role, *, limited=True, **more):
        token = made(deployment, role, project if limited else None, **more)
        client = deployment.enter_context(closing(ProjectClient(deployment.url, token["token"], project.name)))
        client.token = token
        return client

    return make


@pytest.fixture
def pool(external):
    external.add(*blobs(20))
    external.label(["a/0", "b/0", "c/0"], annotator="owner")
    return external


@contextmanager
def held_back(client, request_line, body):
    """Sends a request's head. The function that it gives reads a status, after sending the body if asked to."""
    url = httpx.URL(client.server)
    with socket.create_connection((url.host, url.port), timeout=30) as connection, connection.makefile("rb") as answer:
        headers = f"Authorization: {client.headers['authorization']}\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(
            f"{request_line} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n{headers}\r\n".encode()
        )

        def status(*, send=False):
            connection.sendall(body * send)
            return int(next(line for line in answer if line.startswith(b"HTTP/")).split()[1])

        yield status


def test_a_token_is_shown_once_stored_hashed_and_ends_when_revoked(deployment, external):
    request = {"role": "annotator", "project": external.name, "annotator": "Zoë"}
    first, again = (
        ok(deployment.http.post("/tokens", json=request, headers={"Idempotency-Key": external.name})) for _ in range(2)
    )
    secret = first.pop("token")
    assert again == {**first, "token": None}
    assert [one for one in ok(deployment.http.get("/tokens"))["items"] if one["project"] == external.name] == [first]
    with deployment.coordinator.backend.db.read() as connection:
        stored = repr([[*map(tuple, connection.execute(table.select()))] for table in metadata.tables.values()])
    assert (first["id"] in stored, secret in stored) == (True, False)

    headers = {"Authorization": f"Bearer {secret}"}
    assert ok(deployment.http.get("/whoami", headers=headers)) == {
        "id": first["id"],
        "name": "Zoë",
        "expires_at": None,
        **request,
    }
    ok(deployment.http.delete(f"/tokens/{first['id']}"))
    assert "revoked" in refusal(deployment.http.get("/whoami", headers=headers), 401)
    refusal(deployment.http.delete(f"/tokens/{first['id']}"), 404)


def made_by(deployment, maker, **request):
    headers = {"Authorization": f"Bearer {maker['token']}"}
    return ok(deployment.http.post("/tokens", json={"role": "administrator", **request}, headers=headers))


def works(deployment, *tokens):
    answers = [deployment.http.get("/whoami", headers={"Authorization": f"Bearer {one['token']}"}) for one in tokens]
    return [answer.is_success for answer in answers]


def test_a_token_expires_and_none_outlasts_its_maker(deployment):
    maker = made(deployment, "administrator", expires_in=3600)
    lasting, longer = made_by(deployment, maker), made_by(deployment, maker, expires_in=7200)
    brief = made_by(deployment, maker, expires_in=0.05)
    assert brief["expires_at"] < maker["expires_at"] == lasting["expires_at"] == longer["expires_at"]
    until(lambda: works(deployment, brief, maker, lasting) == [False, True, True])
    assert "expired" in refusal(
        httpx.get(f"{deployment.url}/whoami", headers={"Authorization": f"Bearer {brief['token']}"}), 401
    )
    assert brief["id"] in deployment.http.get("/tokens").text
    ok(deployment.http.delete(f"/tokens/{brief['id']}"))


def test_revoking_a_token_ends_all_that_stem_from_it(deployment):
    leaked, other = made(deployment, "administrator"), made(deployment, "administrator")
    child = made_by(deployment, leaked)
    grandchild, unrelated = made_by(deployment, child), made_by(deployment, other)
    ok(deployment.http.delete(f"/tokens/{leaked['id']}"))
    assert works(deployment, leaked, child, grandchild, other, unrelated) == [False, False, False, True, True]


def test_tokens_that_are_kept_pass_to_the_revoker_and_none_gets_free_of_its_maker(deployment):
    def revoke(token, by, query=""):
        return deployment.http.delete(
            f"/tokens/{token['id']}{query}", headers={"Authorization": f"Bearer {by['token']}"}
        )

    old, successor = made(deployment, "administrator"), made(deployment, "administrator")
    child = made_by(deployment, old)
    for by, query in ((old, "?keep_made=true"), (child, "?keep_made=true"), (child, "")):
        refusal(revoke(old, by, query), 409)
    ok(revoke(old, successor, "?keep_made=true"))
    assert works(deployment, old, child) == [False, True]
    ok(revoke(successor, successor))
    assert works(deployment, successor, child) == [False, False]


def test_a_token_that_makes_no_sense_is_refused(deployment):
    for request in ({}, {"role": "root"}, {"role": "annotator"}, {"role": "predict", "annotator": "x"}):
        refusal(deployment.http.post("/tokens", json=request), 422)
    for project in ("absent", ""):
        refusal(deployment.http.post("/tokens", json={"role": "predict", "project": project}), 404)


def test_a_refusal_comes_before_the_body_is_asked_for(external, holder):
    for route in ("images", "predict?keep=true"):
        with held_back(holder(external, "predict"), f"POST /projects/{external.name}/{route}", b"{}") as status:
            assert status() == 403


def test_a_token_does_not_pass_to_a_later_project_of_the_same_name(deployment, pool, holder):
    admin, path = holder(pool, "administrator"), f"/projects/{pool.name}"
    pool.predict(ids=["a/1"])
    with (
        held_back(admin, f"POST {path}/next-batch", b"{}") as batch,
        held_back(admin, f"PUT {path}", b'{"seed": 5}') as change,
    ):
        assert (batch(), change()) == (100, 100)
        ok(admin.delete(admin.url))
        refusal(admin.put(admin.url), 401)
        pool.configure()
        assert (batch(send=True), change(send=True)) == (401, 401)
    refusal(admin.get(admin.url), 401)
    assert admin.token["id"] not in deployment.http.get("/tokens").text
    assert "prediction_confidence_count" not in holder(pool, "metrics").get(f"{pool.server}/metrics").text


def test_a_revoked_token_cannot_finish_making_another(deployment, external, holder):
    admin = holder(external, "administrator")
    with held_back(admin, "POST /tokens", b'{"role": "administrator"}') as status:
        assert status() == 100
        ok(deployment.http.delete(f"/tokens/{admin.token['id']}"))
        assert status(send=True) == 401


def test_a_project_s_administrator_manages_only_its_tokens(deployment, external, project, holder):
    admin, tokens = holder(external, "administrator"), f"{deployment.url}/tokens"
    new = ok(admin.post(tokens, json={"role": "administrator", "project": None}))
    assert (new["project"], new["created_by"]) == (external.name, admin.token["id"])
    for name in (project.name, "absent"):
        refusal(admin.post(tokens, json={"role": "metrics", "project": name}), 403)
    for other in (made(deployment, "metrics"), made(deployment, "metrics", project)):
        refusal(admin.delete(f"{tokens}/{other['id']}"), 404)
    assert [one["id"] for one in ok(admin.get(tokens))["items"]] == [admin.token["id"], new["id"]]
    ok(admin.delete(f"{tokens}/{new['id']}"))


def test_a_limited_token_sees_nothing_of_other_projects(deployment, pool, project, folder, holder):
    admin, job = holder(pool, "administrator"), ok(project.post("imports", json={"source": str(folder)}))
    assert [one["name"] for one in ok(admin.get(f"{admin.server}/projects"))["items"]] == [pool.name]
    refusal(admin.get(f"{admin.server}/jobs/{job['id']}"), 404)
    assert holder(project, "administrator").finished(job)["state"] == "done"

    def projects_in_metrics(**how):
        text = holder(pool, "metrics", **how).get(f"{pool.server}/metrics").text
        return {one.labels.get("project") for family in text_string_to_metric_families(text) for one in family.samples}

    assert projects_in_metrics() == {pool.name}
    assert projects_in_metrics(limited=False) >= {pool.name, project.name, None}


def test_a_limited_token_names_no_file_on_the_server(project, folder, holder):
    (path := folder / "red.png").write_bytes(picture("red"))
    admin = holder(project, "administrator")
    for route in ("predict", "predict?keep=1", "stream", "detect"):
        assert "`sources`" in refusal(admin.post(route, json={"sources": [str(path)]}), 403)
    refusal(admin.put(admin.url, json={"encoder": "objects", "encoder_options": {"detector": str(path)}}), 403)
    assert admin.configure(classes=["pink"])["classes"][-1] == "pink"
    admin.upload({"red/0": picture("red"), "blue/0": picture("blue")})
    admin.label(["red/0", "blue/0"])
    assert holder(project, "predict", limited=False).predict(sources=[str(path)])[0]["label"] == "red"


def test_a_predict_token_predicts_and_keeps_nothing(pool, holder):
    client, (_, vectors) = holder(pool, "predict"), blobs(1, seed=5)
    with Client(pool.server, client.token["token"]) as python:
        assert [one.label for one in python.project(pool.name).predict(vectors=vectors).predictions] == list("abc")
    for query in ("keep=true", "keep=Y", "keep=false&keep=on", "%6Beep=1"):
        refusal(client.post(f"predict?budget=1&{query}", json={"vectors": vectors.tolist()}), 403)
    ok(client.post("predict?budget=1&keep=true&keep=false", json={"vectors": vectors.tolist()}))
    assert pool.counts()["images"] == 60


def test_http_basic_carries_a_token_s_limits(deployment, external, project):
    basic = ("anyone", made(deployment, "predict", external)["token"])
    ok(deployment.http.get(f"/label-studio/{external.name}/health", auth=basic))
    refusal(deployment.http.get(f"/label-studio/{project.name}/health", auth=basic), 403)
    refusal(deployment.http.get("/whoami", auth=basic), 401)


def test_a_download_s_ticket_ends_with_its_token(deployment, pool, holder):
    admin = holder(pool, "administrator")
    url = f"{pool.url}/export?{ok(admin.post('downloads', json={'route': 'export'}))['query']}"
    assert httpx.get(url).text == pool.get("export").text
    refusal(httpx.get(url.replace(admin.token["id"], "")), 401)
    ok(deployment.http.delete(f"/tokens/{admin.token['id']}"))
    refusal(httpx.get(url), 401)


def test_no_token_gets_the_answer_kept_for_another_s_idempotency_key(pool, holder):
    ann, bob = (holder(pool, "annotator", annotator=name) for name in ("ann", "bob"))
    batches = [ok(one.post("next-batch", headers={"Idempotency-Key": "k"}))["items"] for one in (pool, ann, bob, ann)]
    assert len({item["id"] for batch in batches for item in batch}) == 30
    assert batches[1] == batches[3]


def test_an_annotator_s_token_fixes_their_name(pool, holder):
    ann = holder(pool, "annotator", annotator="ann")
    held = [*ann.ids(2), *(item["id"] for item in ok(ann.post("grid", json={"n": 2}))["items"])]
    assert ok(pool.post("leases/renew", json={"annotator": "ann"}))["ids"] == sorted(held)
    assert ok(ann.post("leases/renew"))["ids"] == sorted(held)
    ann.label(held[:1])
    ann.label(held[1:2], annotator="ann")
    for name in held[:2]:
        assert [event["annotator"] for event in ok(pool.get("labels", params={"id": name}))["items"]] == ["ann"]

    labels = {"labels": [{"id": "a/0", "label": "b"}]}
    for route in ("next-batch", "grid", "leases/renew", "leases/release"):
        assert "'ann'" in refusal(ann.post(route, json={"annotator": "owner"}), 403)
    refusal(ann.post("labels", json={**labels, "annotator": "owner"}), 403)
    refusal(ann.post("labels?annotator=owner", json=labels), 403)
    refusal(ann.post("labels", json={**labels, "final": True}), 403)
    csv = {"content": "id,label,annotator\na/0,new,owner\n", "headers": {"Content-Type": "text/csv"}}
    refusal(ann.post("labels?create_classes=true", **csv), 403)
    assert (pool.labels()["a/0"], pool.status()["classes"]) == ("a", list("abc"))


def test_an_annotator_undoes_and_releases_only_their_own(pool, holder):
    ann, theirs = holder(pool, "annotator", annotator="ann"), pool.ids(3)
    ann.label({"a/0": "b"})
    mine = ann.ids(2)
    assert ok(ann.post("leases/release", json={"ids": theirs + mine}))["ids"] == sorted(mine)
    for route in ("labels/a/0", "labels?id=a/0"):
        ok(ann.delete(route))
    for route in ("labels/a/0?annotator=owner", "labels?id=a/0&annotator=owner"):
        refusal(ann.delete(route), 403)
    assert (pool.labels()["a/0"], pool.counts()["leased"]) == ("a", 3)


def test_an_annotator_learns_neither_others_answers_nor_the_model_s_on_an_audit(pool, holder):
    ann = holder(pool, "annotator", annotator="ann")
    pool.label(pool.ids(1))
    progress = ok(ann.get("progress"))
    assert (progress["classes"], progress["agreement"], progress["status"]["classes"]) == ([], [], list("abc"))
    ok(pool.post("audits", json={"n": 20}))
    sample = ann.ids(20, lease_seconds=0)
    assert ann.batch(1, prefix=sample[-1], lease_seconds=0)["items"][0]["suggestion"] is None
    shown = {item["id"] for name in "abc" for item in ok(ann.post("grid", json={"label": name, "n": 60}))["items"]}
    assert (len(shown), shown & set(sample)) == (60 - 4 - 20, set())


def test_the_client_replaces_a_token_whose_answer_was_lost(deployment, external):
    class Lossy(httpx.HTTPTransport):
        lost = False

        def handle_request(self, request):
            response = super().handle_request(request)
            if not self.lost:
                self.lost = True
                response.close()
                raise httpx.ReadError("lost")
            return response

    with Client(deployment.url, deployment.settings.token, transport=Lossy()) as client:
        new = client.create_token("metrics", project=external.name)
        assert [one.id for one in client.tokens() if one.project == external.name] == [new.id]
    with Client(deployment.url, new.token) as client:
        assert client.whoami().role == "metrics"
