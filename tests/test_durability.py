"""Restarts, kills and migrations."""

import threading
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.client import ok, until
from tests.support.deployment import Deployment, Process, run
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, pictures, truth
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import metadata
from whichnext.shared.errors import Conflict


def test_the_migrations_build_the_schema(database_url):
    with closing(Database(database_url)) as db, db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_release_is_refused(database_url):
    with closing(Database(database_url)) as db, db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer"):
        Database(database_url)


def test_a_restart_loses_nothing_and_embeds_nothing_again(tmp_path):
    with Deployment(tmp_path) as first:
        project = first.project("p", classes=["red", "green", "blue"])
        project.import_files(source=str(write(first.root, files := pictures())))
        project.label(project.ids(4))
        held, url = project.ids(3), httpx.URL(project.images()[0]["url"])
        before = project.predict(ids=list(files)), project.labels(), project.status()
    encoded = PALETTE.encoded
    with Deployment(tmp_path) as second:
        project = second.project("p")
        assert project.import_files(source=str(second.root))["added"] == 0
        assert (project.predict(ids=list(files)), project.labels(), project.status()) == before
        assert not set(held) & set(project.ids(100))
        assert httpx.get(second.url + url.path).status_code == 200
    assert PALETTE.encoded == encoded


def test_a_kill_during_retraining_loses_no_acknowledged_label(tmp_path):
    ids, vectors = blobs(300, spread=1.0)
    acknowledged = []
    with (
        Process("serve", "--data", tmp_path, "--classes", "a,b,c", "--encoder", "external") as server,
        server.client() as project,
    ):
        project.add(ids, vectors)
        project.label(ids[::100])
        before = ok(project.post("predict", json={"ids": ids[:50]}))

        def keep_labelling():
            with suppress(httpx.TransportError):
                for name in np.random.default_rng(0).permutation(ids).tolist():
                    project.label([name])
                    acknowledged.append(name)

        (labeller := threading.Thread(target=keep_labelling)).start()
        until(lambda: len(acknowledged) >= 20)
        server.process.kill()
        labeller.join()
    with Process("serve", "--data", tmp_path) as server, server.client() as project:
        assert {name: truth(name) for name in acknowledged}.items() <= project.labels().items()
        assert (
            ok(project.post("predict", json={"ids": ids[:50]}, params={"version": before["model_version"]})) == before
        )
        assert ok(project.post("models"))["labels"] == len(project.labels())
        second = run("serve", "--data", tmp_path, "--port", 0)
        assert (second.returncode, "Another whichnext" in second.stderr) == (1, True)


def test_a_killed_import_resumes_by_itself(tmp_path, dinov2_weights, cache):
    folder = write(tmp_path / "photos", pictures(50))
    options = "--data", tmp_path / "data", "--cache", cache, "--encoder", "dinov2-small"
    with Process("serve", folder, *options) as server, server.client() as project:
        until(lambda: project.counts()["embedded"])
        (job,) = ok(project.get("imports"))["items"]
        assert job["state"] == "running"
    with Process("serve", *options) as server, server.client() as project:
        assert (project.finished(job)["done"], project.counts()["embedded"], len(project.vectors())) == (150, 150, 150)


def test_two_fresh_processes_give_the_same_batch(tmp_path):
    ids, vectors = blobs(100, dimensions=300, spread=3)
    batches = []
    for hash_seed in (1, 2):
        with (
            Process(
                "serve", "--data", tmp_path / str(hash_seed), "--classes", "a,b,c", PYTHONHASHSEED=hash_seed
            ) as server,
            server.client() as project,
        ):
            project.add(ids, vectors)
            project.label(ids[::30])
            batches.append([project.ids(8, strategy=name) for name in ("auto", "random", "badge", "vote-entropy")])
    assert batches[0] == batches[1]


def test_a_large_import_never_shuts_labels_out(tmp_path):
    with Deployment(tmp_path) as running:
        project = running.project(classes=["red", "green", "blue"])
        project.upload(own := pictures(100, ["blue"]))
        job = ok(project.post("imports", json={"source": str(write(running.root, pictures(2500, ["red", "green"])))}))
        during = 0
        for name in own:
            project.label([name])
            during += 0 < project.counts()["embedded"] - 100 < 5000 or project.counts()["images"] < 5100
        assert (project.finished(job)["done"], len(project.labels()), project.counts()["embedded"]) == (5000, 100, 5100)
        assert during >= 5, "labels were taken while the import ran"
