"""What is left of a deleted project."""

import gc
import os
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.client import ok, until
from tests.support.deployment import Deployment
from tests.support.palette import blobs, picture, pictures
from whichnext.services.coordinator.background.janitor import Janitor
from whichnext.services.model_training.model import Model
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.erasure import Caches
from whichnext.shared.store import Store

MARKER = "secretive"


def holding(folder, *marks):
    def holds(path):
        try:
            return path.is_file() and any(mark in path.read_bytes() or mark in bytes(path) for mark in marks)
        except FileNotFoundError:
            return False

    # Unlike `rglob`, this passes over a folder that goes meanwhile.
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in (*folders, *files))
    return [path.relative_to(folder).as_posix() for path in paths if holds(path)]


def in_memory(uid):
    mapped = [one.path for one in psutil.Process().memory_maps() if uid in one.path] if psutil.LINUX else []
    return mapped + [one for one in gc.get_objects() if type(one) is Model and uid in one.geometry]


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_nothing_of_a_deleted_project_stays_on_disk_or_in_memory(tmp_path, store, request):
    elsewhere = {"store_url": request.getfixturevalue("s3").url(), "split": True} if store == "s3" else {}
    with Deployment(tmp_path, **elsewhere) as running:
        kept = running.project(classes=["red", "blue"])
        kept.upload(shared := pictures(2))
        files = running.project(classes=["red", MARKER])
        numbers = running.project(classes=list("abc"), encoder="external")
        files.headers["Idempotency-Key"] = "upload"
        files.upload({**shared, f"{MARKER}.png": picture("red") + MARKER.encode()})
        del files.headers["Idempotency-Key"]
        files.label({f"{MARKER}.png": MARKER, "red/0.png": "red"}, annotator=MARKER)
        ok(files.post("webhooks", json={"url": f"{running.url}/{MARKER}"}))
        ids, vectors = blobs(10)
        numbers.add(ids, vectors)
        numbers.label(ids[::5])
        uids = [running.coordinator.project(project.name).uid for project in (files, numbers)]
        for project in (files, numbers):
            project.batch(2, annotator=MARKER)
            ok(project.get("map"))
        marks = MARKER.encode(), np.asarray(vectors[3]).tobytes()
        assert all(holding(tmp_path, mark) for mark in marks)
        assert all(map(in_memory, uids))
        before = kept.predict(ids=list(shared))

        for project in (files, numbers):
            ok(project.delete(project.url))
        until(lambda: not holding(tmp_path, *marks))
        until(lambda: not any(map(in_memory, uids)))
        for uid in uids:
            assert not list(running.coordinator.backend.store.older_than(f"projects/{uid}", 0))
        assert kept.predict(ids=list(shared)) == before
        assert kept.get(kept.images()[0]["url"]).content in shared.values()


def test_an_encoder_fitted_on_its_images_goes_with_a_project(tmp_path):
    with Deployment(tmp_path) as running:
        gone, kept = (running.project(encoder="fisher") for _ in range(2))
        for project in (gone, kept):
            project.upload(pictures(1))
        store = running.coordinator.backend.store
        keys = [running.coordinator.project(project.name).space.prepared.keys["fisher"] for project in (gone, kept)]
        assert [*map(store.has, keys)] == [True, True]
        ok(gone.delete(gone.url))
        Janitor(running.coordinator.backend, grace=0).purge_deleted_projects()
        assert [*map(store.has, keys)] == [False, True]


def test_a_process_that_was_not_told_drops_what_has_left_the_store(tmp_path):
    store, cached, keys = Store.at(tmp_path.as_uri()), Recent(4), [(f"projects/{name}/model", 1) for name in "ab"]
    store.put(keys[0][0], b"")
    for key in (*keys, "weights"):
        cached.get(key, lambda: "old")
    Caches(store).prune()
    assert [cached.get(key, lambda: "new") for key in (*keys, "weights")] == ["old", "new", "old"]
