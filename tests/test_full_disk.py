"""What the service does while its disk is full, and once there is room again."""

import tempfile

import pytest

from tests.formats import archive
from tests.support import postgres
from tests.support.client import npz, ok, refusal, until
from tests.support.deployment import Deployment, run
from tests.support.disk import mounted
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, picture, pictures, truth
from whichnext.cli import backing_up
from whichnext.services.coordinator.background import jobs, scheduler
from whichnext.shared.errors import Unavailable

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def disk(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", 0.3)
    monkeypatch.setattr(scheduler, "LEASE_SECONDS", 2)
    with mounted(tmp_path / "disk") as small:
        yield small


def at_rest(deployment):
    project = deployment.project("p", classes=COLOURS)
    project.upload(files := pictures(6))
    project.label(list(files)[::3])
    ok(project.post("models"))
    return project


def readable(project):
    items = project.images()
    return items, project.get(items[0]["url"]).content, project.get("export").content, project.counts()


def test_writes_get_507_while_reads_answer_and_with_room_they_go_through(disk, tmp_path):
    with Deployment(tmp_path, data=disk.folder / "data") as deployment:
        project, external = at_rest(deployment), deployment.project(classes=[*"abc"], encoder="external")
        ids, vectors = blobs(20)
        writes = [
            (project, "images", {"files": [("files", ("red/new.png", picture("red")))]}),
            (project, "labels", {"json": {"labels": [{"id": "red/1.png", "label": "red"}]}}),
            (project, "next-batch", {"json": {"n": 2}}),
            (external, "vectors", {"content": npz(ids=ids, vectors=vectors)}),
        ]

        def send(client, route, body):
            kind = {"Content-Type": "application/x-npz"} if "content" in body else {}
            return client.post(route, headers={"Idempotency-Key": route, **kind}, **body)

        before = readable(project), project.predict(ids=["red/1.png"]), project.predict_files({"x": picture("red", 1)})
        until(deployment.coordinator.backend.db.scrub)  # or the log has room for a few more writes
        with disk.full():
            for one in writes:
                assert "is full" in refusal(send(*one), 507), one[1]
            assert before[0] == readable(project)
            assert before[1:] == (project.predict(ids=["red/1.png"]), project.predict_files({"x": picture("red", 1)}))
            assert all(deployment.http.get(path).is_success for path in ("/healthz", "/readyz", "/metrics"))
        for one in writes:
            ok(send(*one))
        project.settle()
        assert (project.counts()["embedded"], ok(project.post("models"))["labels"]) == (19, 7)
        assert external.counts()["embedded"] == 60


def test_what_was_acknowledged_as_the_disk_filled_is_there_after_a_restart(disk, tmp_path):
    stored, labels = {}, {}
    with Deployment(tmp_path, data=disk.folder / "data") as deployment:
        project = at_rest(deployment)
        before = project.labels()
        until(deployment.coordinator.backend.db.scrub)
        with disk.full(spare=2**20), pytest.raises(AssertionError, match="is full"):
            for name, data in pictures(300, ["cyan"]).items():
                project.upload({name: data}, settle=False)
                stored[name] = data
                project.label({name: "blue"})
                labels[name] = "blue"
        assert labels
    with Deployment(tmp_path, data=disk.folder / "data") as deployment:
        (project := deployment.project("p")).settle()
        assert project.labels() == before | labels
        new = [item for item in project.images() if truth(item["id"]) == "cyan"]
        assert {item["id"]: project.get(item["url"]).content for item in new} == stored
        assert project.counts()["failed"] == 0


@pytest.mark.usefixtures("postgres_cluster")
def test_a_full_disk_under_postgres_is_named_and_refuses_the_whole_write(tmp_path):
    ids, vectors = blobs(1000)
    with postgres.Cluster(durable=False) as cluster, mounted(cluster.folder / "small") as disk:
        url = cluster.database(f"TABLESPACE {cluster.tablespace(disk.folder)}")
        with Deployment(tmp_path, database_url=url) as deployment:
            project = deployment.project(encoder="external")
            project.add(ids[:10], vectors[:10])
            with disk.full():
                with pytest.raises(AssertionError, match=r"507.*PostgreSQL's data is full"):
                    project.add(ids, vectors)
                assert len(project.images()) == 10
            project.add(ids, vectors)
            assert project.counts()["embedded"] == 3000


def test_a_refused_upload_gives_back_the_room_that_its_first_files_took(disk, tmp_path):
    with Deployment(tmp_path, store_url=disk.folder.as_uri()) as deployment:
        project = at_rest(deployment)
        before = disk.files("projects/*/images/*/*")
        with disk.full(spare=20_000):
            refusal(project.post("images", files=[("files", pair) for pair in pictures(30, ["cyan"]).items()]), 507)
            assert disk.files("projects/*/images/*/*") == before


@pytest.mark.parametrize("split", [False, True])
def test_embedding_training_and_imports_wait_for_room_and_go_on_unaided(disk, tmp_path, split):
    with Deployment(tmp_path, split=split, store_url=disk.folder.as_uri()) as deployment:
        project, other = at_rest(deployment), deployment.project(classes=COLOURS)
        trained = project.status()["model_version"]
        PALETTE.open.clear()
        other.upload(pictures(2), settle=False)
        with disk.full():
            PALETTE.open.set()
            until(lambda: "is full" in (other.status().get("problem") or ""))
            project.label(["red/1.png"])
            assert "is full" in refusal(project.post("models"), 507)
            assert project.accuracy(["red/2.png"]) == 1
            job = ok(
                other.post("imports", json={"source": str(write(deployment.root, pictures(2, ["cyan"]))), "copy": True})
            )
            until(lambda: ok(deployment.http.get(f"/jobs/{job['id']}"))["state"] == "running")
        assert (other.finished(job)["state"], other.counts()["embedded"]) == ("done", 8)
        until(lambda: project.status()["model_version"] > trained)
        assert not other.status().get("problem")


def test_a_full_temporary_folder_is_named_or_not_needed(disk, tmp_path, monkeypatch):
    with Deployment(tmp_path) as deployment:
        project = at_rest(deployment)
        routes = ["vectors", *(f"export?format={name}" for name in ("csv", "jsonl", "coco", "cvat", "folders"))]
        sizes = {route: len(project.get(route).content) for route in routes}
        monkeypatch.setattr(tempfile, "tempdir", str(disk.folder))
        with disk.full():
            for route, size in sizes.items():
                response = project.get(route)
                assert len(response.content) == size or "is full" in refusal(response, 507), route
            assert "is full" in refusal(project.post("images", files=[("files", ("large", bytes(20 * 2**20)))]), 507)


def test_a_backup_without_room_says_so_and_leaves_nothing(disk, tmp_path):
    with Deployment(tmp_path) as deployment:
        at_rest(deployment)
        for spare in (0, 200_000):  # for the files, and then for the rows
            with disk.full(spare), pytest.raises(Unavailable, match=r"is full|No space left"):
                backing_up.backup(deployment.settings, disk.folder / "backup", None)
            assert not disk.files()


def test_a_start_without_room_says_so_and_the_next_one_finds_everything(disk, tmp_path):
    with Deployment(tmp_path, data=disk.folder / "data") as deployment:
        before = at_rest(deployment).labels()
    with disk.full():
        refused = run("serve", "--data", disk.folder / "data", "--port", 0)
        with pytest.raises(Unavailable, match="is full"):
            Deployment(tmp_path, data=disk.folder / "new")
    assert (refused.returncode, "is full" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
    with Deployment(tmp_path, data=disk.folder / "data") as deployment:
        assert deployment.project("p").labels() == before
    with Deployment(tmp_path, data=disk.folder / "new") as deployment:
        assert at_rest(deployment).counts()["embedded"] == 18


def test_a_migration_without_room_leaves_the_old_format_whole(disk):
    questions = archive.unpack("0001", disk.folder)
    (disk.folder / "images").mkdir()
    with disk.full(spare=60_000), pytest.raises(Unavailable, match="is full"):
        Deployment(disk.folder)
    with Deployment(disk.folder) as deployment:
        assert archive.wrong_answers(deployment.http, questions) == []
