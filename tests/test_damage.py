"""Stored files and databases that are cut short or gone."""

import os
import shutil
import sqlite3
from contextlib import closing

import httpx
import numpy as np
import pytest

from tests.support.client import ok, refusal, until
from tests.support.deployment import Deployment, Process
from tests.support.palette import PALETTE, blobs, pictures
from whichnext.cli import backing_up
from whichnext.shared import cache, store
from whichnext.shared.errors import Conflict, Unavailable


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


HARMS = pytest.mark.parametrize("harm", [halve, os.unlink])


def stored(folder, kind):
    return [path for path in folder.glob(f"data/store/projects/*/{kind}/**/*") if path.is_file()]


def forget_all():
    """As a restart would."""
    cache.evict(lambda _: True)


def trained(deployment):
    project = deployment.project("p", classes=["red", "green", "blue"])
    project.upload(files := pictures(6))
    project.upload(pictures(3, ["cyan"]))
    project.label(list(files)[::3])
    ok(project.post("models"))
    return project, files


def answers(project, ids):
    """Once it has recovered. Until then, each refusal must say why."""

    def attempt():
        response = project.post("predict", json={"ids": ids})
        assert response.is_success or "derived again" in refusal(response, 503)
        return response.is_success and response.json()["predictions"]

    return until(attempt, pause=0.1)


@HARMS
@pytest.mark.parametrize("kind", store.REPAIRED)
def test_what_can_be_derived_is_made_again(tmp_path, kind, harm):
    with Deployment(tmp_path) as deployment:
        project, files = trained(deployment)
        labels, vectors = project.labels(), project.vectors()
        before = project.predict(ids=list(files))
        for path in stored(tmp_path, kind):
            harm(path)
        forget_all()
        assert "derived again" in refusal(project.post("predict", json={"ids": list(files)}), 503)
        assert [one["label"] for one in answers(project, list(files))] == [one["label"] for one in before]
        project.settle()
        np.testing.assert_equal(project.vectors(), vectors)
        assert (project.labels(), ok(project.post("models"))["labels"], len(project.ids(5))) == (labels, 6, 5)
        deployment.coordinator.repairs.look(everywhere=True)
        deployment.sweep()
        for version in ok(project.get("models"))["items"]:
            project.predict({"version": version["version"]}, ids=["red/1.png"])
        backing_up.backup(deployment.settings, tmp_path / "backup", None)


def test_a_fault_that_only_a_worker_met_is_found_on_the_next_round(tmp_path):
    with Deployment(tmp_path, split=True) as deployment:
        project, _ = trained(deployment)
        deployment.coordinator.repairs.look(everywhere=True)
        for path in stored(tmp_path, "models"):
            halve(path)
        forget_all()
        assert "is damaged" in refusal(project.post("predict", json={"ids": ["red/1.png"]}), 503)
        deployment.coordinator.repairs.look(everywhere=True)
        assert answers(project, ["red/1.png"])[0]["label"] == "red"


def test_only_the_images_of_the_lost_shard_are_embedded_again(tmp_path):
    with Deployment(tmp_path) as deployment:
        project, _ = trained(deployment)
        before = set(stored(tmp_path, "vectors"))
        project.upload(pictures(2, ["lime"]))
        (shard,), encoded = set(stored(tmp_path, "vectors")) - before, PALETTE.encoded
        shard.unlink()
        deployment.coordinator.repairs.look(everywhere=True)
        project.settle()
        assert (PALETTE.encoded - encoded, len(project.vectors())) == (2, 23)


def test_a_pin_never_moves_by_itself_and_answers_again_once_its_file_is_back(tmp_path):
    with Deployment(tmp_path) as deployment:
        project, files = trained(deployment)
        ok(project.put("models/serving", json={"version": (pinned := project.status()["model_version"])}))
        before, saved = project.predict(ids=list(files)), {p: p.read_bytes() for p in stored(tmp_path, "vectors")}
        for path in saved:
            path.unlink()
        forget_all()
        for _ in range(2):
            deployment.coordinator.repairs.look(everywhere=True)
            project.settle()
            assert ok(project.post("models"))["version"] > pinned
        deployment.sweep()
        assert "pinned" in refusal(project.post("predict", json={"ids": list(files)}), 503)
        for path, data in saved.items():
            path.write_bytes(data)
        assert project.predict(ids=list(files)) == before


def test_a_shard_cut_short_under_its_map_does_not_end_the_process_and_supplied_vectors_can_be_sent_again(tmp_path):
    ids, vectors = blobs(300, dimensions=256)
    with Process("serve", "--data", tmp_path / "data") as server, server.client() as project:
        project.configure(classes=[*"abc"], encoder="external")
        project.add(ids[::2], vectors[::2])
        (first,) = stored(tmp_path, "vectors")
        project.add(ids[1::2], vectors[1::2])
        project.label(ids[::25])
        assert project.accuracy(ids) == 1
        halve(first)
        assert "is damaged" in refusal(project.post("predict", json={"ids": ids}), 503)
        until(lambda: project.counts()["embedded"] == 450)
        assert len(project.labels()) == 36
        assert [("error" in one) for one in answers(project, ids[:2])] == [True, False]
        assert len(project.ids(5)) == 5
        project.add(ids, vectors)
        assert (ok(project.post("models"))["labels"], project.accuracy(ids)) == (36, 1)


@HARMS
def test_a_lost_upload_fails_alone_and_uploading_it_again_mends_it(tmp_path, harm):
    with Deployment(tmp_path) as deployment:
        project, files = trained(deployment)
        url = next(item["url"] for item in project.images() if item["id"] == "red/0.png")
        harm(next(path for path in stored(tmp_path, "images") if path.name == store.digest(files["red/0.png"])))
        assert "Upload the image again" in refusal(httpx.get(url), 503)
        project.configure(encoder="coarse")
        project.settle()
        (failed,) = project.images(state="failed")
        assert (failed["id"], "Upload the image again" in failed["error"]) == ("red/0.png", True)
        project.upload({"red/0.png": files["red/0.png"]})
        assert (httpx.get(url).content, project.counts()["embedded"]) == (files["red/0.png"], 21)
        assert project.labels()["red/0.png"] == "red"


def test_a_store_that_is_away_is_not_taken_for_lost(tmp_path):
    folder, away = tmp_path / "data" / "store", tmp_path / "away"
    with Deployment(tmp_path) as deployment:
        project, files = trained(deployment)
        before = project.predict(ids=list(files)), project.status()
        folder.rename(away)
        deployment.coordinator.repairs.look(everywhere=True)
    with pytest.raises(Conflict, match="belongs with another store"):
        Deployment(tmp_path)
    shutil.rmtree(folder, ignore_errors=True)
    away.rename(folder)
    with Deployment(tmp_path) as deployment:
        project = deployment.project("p")
        assert (project.predict(ids=list(files)), project.status()) == before


def test_a_listing_that_comes_back_short_is_not_taken_for_a_loss(tmp_path, monkeypatch):
    with Deployment(tmp_path) as deployment:
        project, _ = trained(deployment)
        before = deployment.coordinator.project("p")
        monkeypatch.setattr(deployment.coordinator.backend.store, "sizes", lambda _: ())
        deployment.coordinator.repairs.look(everywhere=True)
        assert (deployment.coordinator.project("p").space.id, project.counts()["embedded"]) == (before.space.id, 21)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (halve, "is damaged"),
        (lambda path: path.write_bytes(b"not a database" * 1000), "is damaged"),
        (lambda path: path.write_bytes(b""), "The database is empty"),
        (os.unlink, "The database is empty"),
    ],
)
def test_a_damaged_or_missing_database_is_refused_and_the_store_is_left_alone(tmp_path, harm, message):
    with Deployment(tmp_path) as deployment:
        trained(deployment)
    harm(tmp_path / "data" / "whichnext.db")
    before = stored(tmp_path, "*")
    for _ in range(2):
        with pytest.raises((Unavailable, Conflict), match=message):
            Deployment(tmp_path)
    assert stored(tmp_path, "*") == before


def test_a_damaged_page_that_is_met_later_is_named(tmp_path):
    with Deployment(tmp_path) as deployment:
        trained(deployment)
    with closing(sqlite3.connect(file := tmp_path / "data" / "whichnext.db")) as database:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'label_events'"
        (offset,) = database.execute(query).fetchone()
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"\xff" * 100)
    with Deployment(tmp_path) as deployment:
        assert "restore a backup" in refusal(deployment.project("p").get("labels?id=red/0.png"), 503)
