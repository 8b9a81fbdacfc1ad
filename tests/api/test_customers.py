"""Many customers on one deployment: their own roots, their quotas, and what stays between them."""

import pytest

from tests.support.client import ProjectClient, ok, refusal
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, picture, pictures
from whichnext import Client
from whichnext.services.coordinator.catalog import overhead

VECTOR = 2 * PALETTE.info.dimensions


@pytest.fixture
def customer(deployment, project):
    """The project, through an administrator's token that is limited to it."""
    token = ok(deployment.http.post("/tokens", json={"role": "administrator", "project": project.name}))["token"]
    with ProjectClient(deployment.url, token, project.name) as client:
        yield client


def allow(project, **allowance):
    return ok(project.put("allowance", json=allowance))


def statuses(items):
    return [item["status"] for item in items]


def test_a_project_reads_its_own_roots_and_nothing_else(project, customer, folder):
    mine, theirs = (write(folder / name, pictures(1)) for name in ("mine", "mine-too"))
    (mine / "link.png").symlink_to(theirs / "red/0.png")
    folders, foreign = f"{customer.server}/folders", str(theirs / "red/0.png")
    assert "roots of its own" in refusal(customer.post("imports", json={"source": str(mine)}), 403)
    refusal(customer.put("allowance", json={"roots": [str(mine)]}), 403)
    refusal(project.put("allowance", json={"roots": [str(folder.parent.parent)]}), 403)
    assert allow(project, roots=[f"{mine}/red/.."])["roots"] == [str(mine.resolve())]

    assert [one["path"] for one in ok(customer.get(folders))["folders"]] == [str(mine.resolve())]
    assert ok(customer.get(folders, params={"path": str(mine)}))["parent"] is None
    refusal(customer.get(folders, params={"path": str(theirs)}), 403)
    assert customer.import_files(source=str(mine))["added"] == 3
    for client in (customer, project):
        refusal(client.post("imports", json={"source": str(theirs)}), 403)
    assert customer.import_files(items=[{"id": "x", "source": foreign}])["failed"] == 1
    sources = [str(mine / "red/0.png"), foreign, str(mine / "link.png")]
    for route in ("predict", "stream"):
        answers = ok(customer.post(route, json={"sources": sources}))["predictions"]
        assert [item.get("label") or "outside" in item["error"] for item in answers] == ["red", True, True]

    allow(project, roots=None)
    refusal(customer.post("predict", json={"sources": sources[:1]}), 403)
    refusal(customer.get(folders), 403)


def test_a_root_that_becomes_a_link_opens_nothing(project, customer, folder):
    theirs, mine = write(folder / "theirs", pictures(1)), folder / "mine"
    mine.mkdir()
    allow(project, roots=[str(mine)])
    mine.rmdir()
    mine.symlink_to(theirs)
    refusal(customer.post("imports", json={"source": str(mine)}), 403)


def test_a_quota_of_images_holds_on_every_way_in(deployment, project, folder):
    allow(project, images=2)
    items = project.upload(files := pictures(1))
    assert (statuses(items), "quota of 2 images" in items[2]["error"]) == (["added", "added", "rejected"], True)
    assert len(deployment.stored_files(project, "images")) == 2
    assert statuses(project.upload(files)) == ["exists", "exists", "rejected"]
    for copy in (False, True):
        job = project.import_files(source=str(write(folder, pictures(1, ["pink"]))), copy=copy)
        assert (job["added"], "quota" in job["errors"][0]["error"]) == (0, True)
    vector, identity = project.vectors()["red/0.png"], project.status()["encoder_identity"]
    assert "quota" in project.add(["v"], vector[None], encoder=identity)[0]["error"]
    (streamed,) = ok(project.post("stream?budget=1", files={"files": ("s", picture("red"))}))["predictions"]
    assert (streamed["label"], streamed["kept"], "quota" in streamed["reason"]) == ("red", False, True)
    assert (project.counts()["images"], len(deployment.stored_files(project, "images"))) == (2, 2)
    text = deployment.http.get("/metrics").text
    for series in ("project_usage", "project_quota"):
        assert f'whichnext_{series}{{project="{project.name}",resource="images"}} 2.0' in text
    assert f'whichnext_quota_refusals_total{{project="{project.name}"}} 6.0' in text

    ok(project.delete("images/red/0.png"))
    assert statuses(project.upload({"blue/0.png": files["blue/0.png"]})) == ["added"]


def test_bytes_are_counted_as_files_come_and_go(project, folder):
    small, large = picture("red"), picture("red", kind="BMP")
    project.upload({"a": small})
    project.import_files(source=str(write(folder, {"b.bmp": large})))
    assert project.status()["usage"] == {"images": 2, "bytes": len(small) + 2 * VECTOR}
    allow(project, bytes=len(large) + 2 * VECTOR)
    assert "quota" in project.upload({"b.bmp": large})[0]["error"]
    assert statuses(project.upload({"a": large}, replace=True)) == ["added"]
    assert project.status()["usage"]["bytes"] == project.status()["quota"]["bytes"]
    allow(project, bytes=0)
    assert statuses(project.upload({"a": small}, replace=True)) == ["added"]
    ok(project.delete("images/a"))
    ok(project.delete("images/b.bmp"))
    assert project.status()["usage"] == {"images": 0, "bytes": 0}


def test_vectors_beyond_a_quota_are_not_stored(deployment, external):
    ids, vectors = blobs(100)
    with Client(deployment.url, deployment.settings.token) as python:
        python.project(external.name).allow(bytes=10 * vectors[0].nbytes)
        assert python.project(external.name).allowance().images is None
    assert statuses(external.add(ids, vectors)) == ["added"] * 10 + ["rejected"] * 290
    (shard,) = deployment.stored_files(external, "vectors")
    assert len(deployment.coordinator.backend.store.get(shard)) < 20 * vectors[0].nbytes
    allow(external, bytes=None)
    assert statuses(external.add(ids, vectors)) == ["exists"] * 10 + ["added"] * 290


def test_models_and_the_vectors_of_replaced_images_count_beyond_a_free_share(deployment, external, monkeypatch):
    ids, vectors = blobs(100)
    for scale in (1, 2, 3):
        external.add(ids, scale * vectors, replace=True)
    external.label(ids[::50])
    ok(external.post("models"))
    deployment.sweep()
    assert external.status()["usage"]["bytes"] == vectors.nbytes
    monkeypatch.setattr(overhead, "FREE_BYTES", 0)
    deployment.sweep()
    model = len(deployment.coordinator.backend.store.get(deployment.stored_files(external, "models")[0]))
    assert external.status()["usage"]["bytes"] >= 3 * vectors.nbytes + model
    allow(external, bytes=3 * vectors.nbytes)
    assert statuses(external.add(["new"], vectors[:1])) == ["rejected"]


def test_a_customer_cannot_tell_which_files_others_have(deployment, customer):
    deployment.project().upload({"theirs": (data := picture("red"))})
    before = PALETTE.encoded
    customer.upload({"mine": data})
    customer.upload({"mine again": data})
    assert PALETTE.encoded - before == 1
