"""Bulk work on a real Dask cluster, behind TLS."""

import io
import shutil
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from tests.api.test_bulk_predictions import one_by_one, rows
from tests.support.client import ok, until
from tests.support.cluster import FRAGILE, POISON_SIZE, Cluster, kill, ready
from tests.support.deployment import Deployment
from tests.support.files import write
from tests.support.palette import encoded, pictures
from whichnext import wiring
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.shared import cluster as clients
from whichnext.shared.errors import Invalid, Unavailable
from whichnext.shared.settings import Settings

pytest.importorskip("distributed", reason="needs the `cluster` extra")


def certificate(folder, name):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    cert, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-keyout", key, "-out", cert]
    subprocess.run(["openssl", *request], check=True, capture_output=True)
    return {"dask_ca": cert, "dask_cert": cert, "dask_key": key}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    tls = certificate(folder, "ours")
    variables = {f"WHICHNEXT_{name.upper()}": value for name, value in tls.items()}
    with pytest.MonkeyPatch.context() as registry, Cluster(folder, "tls", **variables) as running:
        registry.setitem(ENCODERS.members, "fragile", FRAGILE)
        running.tls, running.scheduler = tls, running.start("scheduler")
        running.workers = [*map(ready, [running.start("worker", "--cores", 1) for _ in range(2)])]
        running.service = running.enter_context(Deployment(folder, encoder="fragile", dask_url=running.url, **tls))
        yield running


def joined(cluster):
    with suppress(clients.NoWorkers):
        return cluster.service.coordinator.backend.cluster.workers()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("tcp://192.0.2.1:8786", "Use tls://"),
        ("tcp://0.0.0.0:8786", "Use tls://"),
        ("tcp://127.0.0.1.example:8786", "Use tls://"),
        ("ws://127.0.0.1:8786", "tcp://127.0.0.1:PORT"),
        ("127.0.0.1:8786", "tcp://127.0.0.1:PORT"),
        ("tls://127.0.0.1:8786", "WHICHNEXT_DASK_CA"),
    ],
)
def test_only_loopback_and_tls_are_accepted(url, message):
    with pytest.raises(Invalid, match=message):
        clients.Address.of(Settings(dask_url=url))


def test_nothing_listens_beyond_loopback_and_a_stranger_is_refused(cluster, tmp_path):
    processes = [one for top in (cluster.scheduler, *cluster.workers) for one in (top, *top.children(recursive=True))]
    hosts = {link.laddr.ip for one in processes for link in one.net_connections() if link.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}
    stranger = certificate(tmp_path, "theirs") | {"dask_ca": cluster.tls["dask_ca"]}
    with wiring.coordinator(Settings(data=tmp_path, dask_url=cluster.url, **stranger)) as other:  # noqa: SIM117
        with pytest.raises(Unavailable, match="certificate"):
            other.backend.cluster.workers()


def test_a_cluster_gives_the_vectors_and_predictions_of_one_process(cluster, tmp_path):
    files = pictures(20)
    files |= {"red/twin.png": files["red/0.png"], "red/cut.png": files["red/1.png"][:90]}
    results = []
    with Deployment(tmp_path, encoder="fragile") as alone:
        for service in (alone, cluster.service):
            project = service.project(classes=["red", "green", "blue"])
            project.upload(dict([*files.items()][:20]))
            job = project.import_files(source=str(write(service.root / "some", dict([*files.items()][20:]))))
            assert (job["done"], [error["id"] for error in job["errors"]]) == (42, ["red/cut.png"])
            project.label(["red/0.png", "green/0.png", "blue/0.png"])
            ok(project.post("models"))
            results.append((project.vectors(), rows(project)))
    np.testing.assert_equal(results[1][0], results[0][0])
    assert [row.get("label") for row in results[1][1]] == [row.get("label") for row in results[0][1]]
    assert [row for row in results[1][1] if "error" not in row] == one_by_one(project, list(results[1][0]))
    assert 'cluster_tasks_total{kind="predict",outcome="ok"}' in cluster.service.http.get("/metrics").text


def test_an_image_that_crashes_workers_fails_alone(cluster):
    project = cluster.service.project()
    project.upload({**pictures(4), "poison.png": encoded(Image.new("RGB", POISON_SIZE))}, settle=False)
    until(lambda: time.sleep(0.2) or project.counts()["failed"], 300)  # each crash costs a worker's start
    project.settle()
    assert [(item["id"], "crash" in item["error"]) for item in project.images(state="failed")] == [("poison.png", True)]
    assert len(project.vectors()) == 12


def test_a_worker_lost_midway_leaves_every_image_with_one_vector(cluster):
    until(lambda: joined(cluster) == 2)
    project, files = cluster.service.project(), pictures(20)
    (cluster.folder / "hold").touch()
    project.upload(files, settle=False)
    until(lambda: len([*cluster.folder.glob("*.held")]) == 2)
    kill(cluster.workers.pop())
    (cluster.folder / "hold").unlink()
    project.settle()
    assert cluster.service.coordinator.project(project.name).space.rows == len(files)
    vectors = project.vectors()
    for name, data in files.items():
        expected = FRAGILE.load(None).encode(Image.open(io.BytesIO(data)))
        np.testing.assert_allclose(vectors[name], expected, atol=1e-3)


def test_without_its_scheduler_the_job_stalls_with_a_message_and_labels_go_on(cluster):
    project = cluster.service.project(classes=["red", "green", "blue"])
    project.upload(pictures(2))
    kill(cluster.scheduler)
    job = ok(
        project.post(
            "imports", json={"source": str(write(cluster.service.root / "more", pictures(1))), "id_prefix": "b/"}
        )
    )
    assert "Dask" in until(lambda: ok(cluster.service.http.get(f"/jobs/{job['id']}"))["detail"])
    cluster.scheduler = cluster.start("scheduler")
    assert project.label(project.ids(2))["accepted"] == 2
    until(lambda: project.counts()["embedded"] == 9, 300)
    assert project.finished(job)["failed"] == 0
    assert not project.status().get("problem")
