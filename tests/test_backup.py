"""Backups, and moving projects between deployments."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import alembic.command
import alembic.config
import httpx
import numpy as np
import pytest
from sqlalchemy import JSON, create_engine, func, inspect, select, true

from tests.support import yolo
from tests.support.client import ProjectClient, ok, until
from tests.support.deployment import TOKEN, Deployment, run
from tests.support.files import write
from tests.support.micrographs import encoded, listed, micrograph
from tests.support.palette import blobs, picture, pictures, tagged, tags_of
from whichnext.cli import backing_up
from whichnext.services.coordinator.backup import layout, references, restoring, saving
from whichnext.services.coordinator.backup.renumbering import Ids
from whichnext.services.coordinator.db import transfer
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import Id, images, jobs, metadata, projects
from whichnext.shared.errors import Conflict, Invalid, NotFound, Unavailable
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store

NAMES = ["audited", "colours", "particles", "ruled", "tags"]
SLIDE = encoded(micrograph(100)[0])

# Columns that could hold an id or a key, and hold none. `references.LISTED` has those that do.
PLAIN = """
    audit_images.given audits.findings audits.frame audits.looks boxed_images.boxes boxed_images.labels
    confirmations.labels connection_notes.key connection_notes.value detector_versions.settings jobs.request_id
    jobs.spec label_events.labels leases.suggested participants.guesses participants.key projects.allowance
    projects.config projects.stream spaces.encoder studies.answers studies.classes studies.machine studies.request
    trends.summary trends.unseen versions.classes versions.offers versions.thresholds webhooks.events
"""


def quiet(*_):
    pass


def client(deployment, name):
    return deployment.enter_context(ProjectClient(deployment.url, TOKEN, name))


def idle(deployment):
    def open_jobs():
        with deployment.coordinator.backend.db.read() as connection:
            return connection.scalar(select(func.count()).where(jobs.c.state.in_(("queued", "running"))))

    until(lambda: not open_jobs())


def fill(deployment):
    """Projects that between them have rows in every table, and rows that name deleted ones."""
    colours = deployment.project("colours", classes=["red", "green", "blue", "lime"])
    colours.upload({**pictures(7), "copy.png": picture("red", 5), "twin.png": picture("red", 5)})
    colours.import_files(source=str(write(deployment.root, {"in place.png": picture("blue")})))
    colours.label(list(pictures(6)))
    colours.label({"green/6.png": "lime"}, annotator="ann")
    ok(colours.post("classes/merge", json={"name": "lime", "into": "green"}))
    ok(colours.post("label-issues/confirm", json={"ids": ["red/1.png"]}))
    ok(colours.put("models/serving", json={"version": ok(colours.post("models"))["version"]}))
    study = ok(colours.post("studies", json={"length": 12}))
    ok(httpx.put(f"{study['link'].replace('#', '/')}/people/{'a' * 32}", json={"name": "bo"}))
    colours.upload({"last.png": picture("red")})
    colours.label({"last.png": "red"})
    ok(colours.delete("images/last.png"))
    colours.import_files(items=[{"id": "gone", "source": str(deployment.root / "gone.png")}])
    ok(colours.post("connections", json={"connection": "studio", "run": "1"}))
    ok(colours.post("connections/notes", json={"connection": "studio", "run": "1", "notes": {"7": [1]}}))
    colours.batch(1, annotator="holder")

    tags, (ids, vectors) = deployment.project("tags", classes=[*"abcx"], encoder="external", task="multi"), tagged(4500)
    tags.add(ids, vectors)
    ok(tags.post("labels", json={"labels": [{"id": i, "labels": tags_of(i), "unknown": ["x"]} for i in ids[:30]]}))
    ok(tags.delete("classes/x"))
    tags.configure(classes=[*"abc", "later"])
    tags.batch(3)

    audited, (ids, vectors) = deployment.project("audited", classes=[*"abc"], encoder="external"), blobs(150)
    audited.add(ids, vectors)
    audited.label(ids[::15])
    ok(audited.post("audits", json={"n": 150}))
    audited.label(audited.ids(150))
    until(lambda: audited.images(state="auto"))

    detector = write(deployment.root, {"detector.onnx": yolo.colour_detector()}) / "detector.onnx"
    options = {"encoder": "objects", "encoder_options": {"detector": str(detector)}, "rules": ["couch: indoor"]}
    deployment.project("ruled", classes=["indoor", "outdoor"], **options).upload(pictures(2, ("red", "cyan")))

    particles, drawn = deployment.project("particles", encoder="external"), {str(n): micrograph(n) for n in range(2)}
    particles.upload({name: encoded(pixels) for name, (pixels, _) in drawn.items()}, settle=False)
    ok(particles.post("boxes", json={"images": [{"id": name, "boxes": listed(b)} for name, (_, b) in drawn.items()]}))
    assert particles.finished(ok(particles.post("detectors", json={"stumps": 16})))["state"] == "done"
    idle(deployment)
    for project in (colours, tags, audited, client(deployment, "ruled")):
        ok(project.post("models"))
    ok(colours.post("webhooks", json={"url": f"{deployment.url}/nowhere", "events": ["import.done"]}))
    colours.import_files(items=[])


def without(value, *names):
    if isinstance(value, dict):
        return {name: without(part, *names) for name, part in value.items() if name not in names}
    return [without(part, *names) for part in value] if isinstance(value, list) else value


def seen(project, kind):
    """All that a user can see of it, but for URLs and for the ids that may change."""
    found = {route: ok(project.get(route)) for route in ("classes", "models", "boxes", "detectors")}
    found |= {route: without(ok(project.get(route)), "id", "number", "note") for route in ("audits", "studies")}
    items = found["images"] = project.images()
    ids = [item["id"] for item in items]
    found["files"] = [project.get(item["url"]).content for item in items if item["url"]]
    found["history"] = [ok(project.get("labels", params={"id": name})) for name in ids[::4][:6]]
    found["counts"], found["webhooks"] = project.counts(), [one["url"] for one in ok(project.get("webhooks"))["items"]]
    found["notes"] = ok(project.get("connections/notes", params={"connection": "studio"}))
    found["imports"] = without(ok(project.get("imports")), "id")
    if kind == "particles":
        found["detections"] = ok(project.post("detect", files=[("files", ("x", SLIDE))]))
    else:
        found["predictions"] = project.predict(ids=ids[:100])
        found["batch"] = project.ids(5, annotator="next")
        ok(project.post("leases/release", json={"annotator": "next"}))
    if kind in ("colours", "ruled"):
        found["new file"] = project.predict_files({"new": picture("red", 77)})
    return without(found, "url", "link", "job")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A running deployment, its backup, and what was seen of it then."""
    folder = tmp_path_factory.mktemp("original")
    with Deployment(folder) as deployment:
        fill(deployment)
        deployment.token = ok(deployment.http.post("/tokens", json={"role": "annotator", "annotator": "a"}))["token"]
        deployment.seen = {name: seen(client(deployment, name), name) for name in NAMES}
        deployment.backup = folder / "backup"
        backing_up.backup(deployment.settings, deployment.backup, None)
        yield deployment


def opens(deployment, token):
    return deployment.http.get("/projects/colours", headers={"Authorization": f"Bearer {token}"}).is_success


def test_every_table_and_every_column_that_could_name_something_is_covered(tmp_path):
    with closing(Database(transfer.sqlite_url(tmp_path / "new.db"))) as db, db.read() as connection:
        assert set(inspect(connection).get_table_names()) == {*metadata.tables, "alembic_version"}
    for table in (table for table in references.tables() if table.name not in references.DEPLOYMENT):
        assert table is projects or table.foreign_keys, f"No foreign key says whose rows {table.name} holds."
        handled = {path[0] for path, _ in references.references(table)}
        for column in (column for column in table.c if column.name not in handled):
            could = column.type is Id or isinstance(column.type, JSON) or column.name.split("_")[-1] in ("id", "key")
            assert not could or str(column) in PLAIN.split(), f"Add {column} to references.LISTED, or to PLAIN."


def test_the_projects_of_these_tests_use_every_table_and_reference(original):
    with restoring.opened(original.backup, None, None, quiet) as backup:
        for table in references.tables():
            rows = [row for page in references.rows(backup.rows, table, true()) for row in page]
            assert rows, f"Give `fill` some rows of {table.name}."
            for path, kind in references.references(table) if table.name != "tokens" else ():
                values = []
                for row in rows:
                    references._follow(row, path, kind, lambda _, value, values=values: values.append(value) or value)
                assert values, f"Give `fill` a value at {table.name} {path}."


def test_projects_move_to_postgres_and_s3_among_others_while_that_serves_and_back(original, postgres_url, s3, tmp_path):
    (tmp_path / "far").mkdir()
    with Deployment(tmp_path / "far", database_url=postgres_url, store_url=s3.url()) as far:
        backing_up.restore(far.settings, original.backup, "audited", "resident")
        backing_up.restore(far.settings, original.backup, "colours", "older")
        backing_up.restore(far.settings, original.backup, None, None)
        far.sweep()
        for name, kind in {"resident": "audited", "older": "colours", **dict(zip(NAMES, NAMES, strict=True))}.items():
            assert seen(client(far, name), kind) == original.seen[kind], name
        assert not opens(far, original.token)
        for name in ("resident", "older"):
            ok(far.http.delete(f"/projects/{name}"))
        backing_up.backup(far.settings, tmp_path / "again", None)
    with Deployment(tmp_path) as near:
        other = near.project("other", classes=["red", "blue"])
        other.upload(pictures(2))
        other.label(["red/0.png"])
    backing_up.restore(near.settings, tmp_path / "again", None, None)
    with Deployment(tmp_path) as near:
        assert {name: seen(client(near, name), name) for name in NAMES} == original.seen
        assert client(near, "other").labels() == {"red/0.png": "red"}


def test_a_copy_beside_its_original_learns_on_as_that_does(original, tmp_path):
    settings = Settings(data=tmp_path / "data")
    backing_up.restore(settings, original.backup, None, None)
    for name in ("tags", "particles", "colours"):
        backing_up.restore(settings, original.backup, name, f"{name} copy")
    with Deployment(tmp_path) as deployment:
        deployment.sweep()
        assert seen(client(deployment, "particles copy"), "particles") == original.seen["particles"]
        outcomes = []
        for project in (client(deployment, "tags"), client(deployment, "tags copy")):
            project.configure(classes=[*"abc", "later", "latest"])
            ids = project.ids(5)
            ok(project.post("labels", json={"labels": [{"id": i, "labels": tags_of(i)} for i in ids]}))
            outcomes.append((ids, project.ids(5), project.predict(ids=ids), ok(project.get("classes"))))
        assert outcomes[0] == outcomes[1]
        copy = client(deployment, "colours copy")
        copy.upload({"new.png": picture("green")})
        assert ok(copy.get("labels", params={"id": "new.png"}))["items"] == []  # no deleted image's id is used again
        ok(deployment.http.delete("/projects/colours"))
        deployment.sweep()
        assert copy.get(copy.images()[0]["url"]).is_success


def test_a_whole_backup_in_an_empty_deployment_keeps_tokens_and_links(original, database_url, tmp_path):
    source = client(original, "colours")
    link = source.images()[0]["url"].removeprefix(original.url)
    backing_up.restore(Settings(data=tmp_path / "data", database_url=database_url), original.backup, None, None)
    with Deployment(tmp_path, database_url=database_url) as deployment:
        assert opens(deployment, original.token)
        assert deployment.http.get(link).content == original.http.get(link).content != b""
        later = []
        for where in (original, deployment):
            (project := where.project()).upload({"later.png": picture("red")})
            later.append(project.images()[0]["url"].removeprefix(where.url))
            if where is original:
                ok(project.delete(project.url))
        assert deployment.http.get(later[0]).status_code == 404


def test_the_commands_save_one_project_privately_and_replace_none(original, tmp_path):
    saved = run("backup", tmp_path / "one", "--project", "colours", "--data", original.settings.data)
    assert (saved.returncode, "1 images were imported in place" in saved.stdout) == (0, True), saved.stderr
    with closing(sqlite3.connect(f"{(tmp_path / 'one' / layout.DATABASE).as_uri()}?immutable=1", uri=True)) as db:
        counts = [
            db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in ("projects", "tokens", "secrets")
        ]
    assert counts == [1, 0, 0]
    assert len(list((tmp_path / "one" / "files").glob("*/*"))) == 1
    if sys.platform != "win32":
        paths = [tmp_path / "one", *(path for path in (tmp_path / "one").rglob("*") if path.is_file())]
        assert {path.stat().st_mode & 0o077 for path in paths} == {0}
    restored = run("restore", tmp_path / "one", "--as", "moved", "--data", tmp_path / "data")
    assert (restored.returncode, "Restored moved" in restored.stdout) == (0, True), restored.stderr
    settings = Settings(data=tmp_path / "data")
    for error, words, call in (
        (Conflict, "already a project 'moved'", lambda: backing_up.restore(settings, tmp_path / "one", None, "moved")),
        (Conflict, "Stop it", lambda: backing_up.restore(original.settings, tmp_path / "one", None, "x")),
        (Conflict, "not empty", lambda: backing_up.backup(settings, tmp_path / "one", None)),
        (Invalid, "letters", lambda: backing_up.restore(settings, tmp_path / "one", None, "../x")),
        (NotFound, "It has: colours", lambda: backing_up.restore(settings, tmp_path / "one", "x", None)),
        (NotFound, "no project 'x'", lambda: backing_up.backup(settings, tmp_path / "two", "x")),
        (NotFound, "no database", lambda: backing_up.backup(Settings(data=tmp_path / "x"), tmp_path / "two", None)),
    ):
        with pytest.raises(error, match=words):
            call()
    elsewhere = Settings(data=settings.data, store_url=(tmp_path / "elsewhere").as_uri())
    with pytest.raises(Invalid, match="WHICHNEXT_STORE_URL"):
        backing_up.restore(elsewhere, tmp_path / "one", None, None)
    with pytest.raises(Unavailable, match="The store lacks"):
        backing_up.backup(elsewhere, tmp_path / "two", None)
    assert list((tmp_path / "two").iterdir()) == []


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def a_file(folder):
    return next(folder.glob("files/projects/*/vectors/*"))


DAMAGE = {
    "broke off": lambda folder: (folder / layout.MANIFEST).unlink(),
    "manifest.json cannot be read": lambda folder: (folder / layout.MANIFEST).write_text("{"),
    "newer whichnext": lambda folder: (folder / layout.MANIFEST).write_text(
        '{"format":"whichnext-backup","version":2}'
    ),
    "SHA256SUMS has changed": lambda folder: (folder / layout.CHECKSUMS).write_text(""),
    "database.sqlite has changed": lambda folder: flip(folder / layout.DATABASE),
    "vectors/.* has changed": lambda folder: flip(a_file(folder)),
    "vectors/.* is missing": lambda folder: a_file(folder).unlink(),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_damaged_backup_is_refused_before_anything_is_made(original, tmp_path, fault):
    DAMAGE[fault](shutil.copytree(original.backup, tmp_path / "backup"))
    with pytest.raises(Invalid, match=fault):
        backing_up.restore(Settings(data=tmp_path / "data"), tmp_path / "backup", None, None)
    assert not (tmp_path / "data").exists()


def test_a_restore_that_breaks_off_leaves_nothing_and_can_be_repeated(original, database_url, tmp_path):
    steps, store = [], Store(tmp_path / "store")

    def interrupt(step, _):
        steps.append(step)
        if steps.count("Copying rows") == 12:
            raise KeyboardInterrupt

    store.put("restores/killed", b"")
    store.put("projects/killed/images/left", b"by a restore that was killed")
    with closing(Database(database_url)) as db, restoring.opened(original.backup, None, None, quiet) as backup:
        with pytest.raises(KeyboardInterrupt):
            restoring.restore(backup, db, store, interrupt)
        with db.read() as connection:
            assert [connection.scalar(select(func.count()).select_from(table)) for table in (projects, images)] == [
                0,
                0,
            ]
        assert not [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
        assert restoring.restore(backup, db, store, quiet)


def test_labels_are_accepted_and_nothing_shows_while_a_restore_writes_to_postgres(original, postgres_url, tmp_path):
    with Deployment(tmp_path, database_url=postgres_url) as deployment:
        project, (ids, vectors) = deployment.project("busy", classes=[*"abc"], encoder="external"), blobs(40)
        waiting = list(zip(ids, vectors, strict=True))

        def work(step, _):
            if step == "Copying rows":
                name, vector = waiting.pop()
                project.add([name], np.array([vector]))
                project.label([name])
                assert [item["name"] for item in ok(deployment.http.get("/projects"))["items"]] == ["busy"]

        backend = deployment.coordinator.backend
        with closing(Database(postgres_url)) as db, restoring.opened(original.backup, "audited", None, quiet) as backup:
            restoring.restore(backup, db, backend.store, work)
        assert len(project.labels()) == len(ids) - len(waiting) > 5
        assert seen(client(deployment, "audited"), "audited") == original.seen["audited"]


def test_files_that_go_during_a_backup_lead_to_a_newer_snapshot(database_url, tmp_path):
    with Deployment(tmp_path, database_url=database_url) as deployment:
        project, steps = deployment.project("changing", classes=["red", "green", "blue"]), []
        project.upload(pictures(2))

        def change(step, _):
            steps.append(step)
            if len(steps) == 2:  # all files so far are copied, and the snapshot is not taken yet
                ok(project.delete("images/red/0.png"))
                project.upload({"brief.png": picture("red")})
            elif len(steps) == 3:  # the snapshot names it
                ok(project.delete("images/brief.png"))
                for index in range(17):  # their shards are merged
                    project.upload({f"blue/new {index}.png": picture("blue")})
                idle(deployment)
                deployment.sweep()
            elif step == "Copying rows" and steps.count(step) == 1:
                project.label(["green/0.png"])

        saving.save(database_url, deployment.coordinator.backend.store, tmp_path / "backup", None, change)
        vectors = project.vectors()
    assert len(list((tmp_path / "backup").glob("files/projects/*/images/*/*"))) == len(vectors) == 22
    (tmp_path / "new").mkdir()
    backing_up.restore(Settings(data=tmp_path / "new" / "data"), tmp_path / "backup", None, None)
    with Deployment(tmp_path / "new") as deployment:
        project = client(deployment, "changing")
        assert project.labels() == {} and ok(project.get("labels", params={"id": "green/0.png"}))["items"] == []
        np.testing.assert_equal(project.vectors(), vectors)


def test_a_backup_of_an_older_version_is_upgraded_in_a_copy(tmp_path):
    (folder := tmp_path / "backup").mkdir()
    config, engine = alembic.config.Config(), create_engine(transfer.sqlite_url(folder / layout.DATABASE))
    config.set_main_option("script_location", "whichnext.services.coordinator.db:migrations")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        alembic.command.upgrade(config, "0008")
        connection.exec_driver_sql(
            "INSERT INTO projects (id, uid, name, config, encoder_chosen, revision, last_version) "
            """VALUES (1, 'u', 'old', '{"encoder": "external"}', 1, 0, 0)"""
        )
        connection.exec_driver_sql(
            "INSERT INTO spaces (project_id, encoder, rows, added, removed, geometry_added, geometry_removed) "
            """VALUES (1, '{"name": "external"}', 0, 0, 0, 0, 0)"""
        )
    engine.dispose()
    (folder / layout.CHECKSUMS).write_text(f"{layout.checksum(folder / layout.DATABASE)}  {layout.DATABASE}\n")
    manifest = {"format": "whichnext-backup", "version": 1, "created_at": 0, "whole": True, "projects": ["old"]}
    counts = {"in_place": 0, "files": 0, "checksums": layout.checksum(folder / layout.CHECKSUMS)}
    (folder / layout.MANIFEST).write_text(json.dumps(manifest | counts))
    backing_up.restore(Settings(data=tmp_path / "data"), folder, None, None)
    layout.verified(folder, quiet)
    with Deployment(tmp_path) as deployment:
        assert client(deployment, "old").counts()["images"] == 0


def test_ids_keep_their_order_and_close_their_gaps_in_bounded_memory():
    old, ids = [*range(5, 3000, 3), *range(2**32, 2**32 + 500)], Ids(most_blocks=50)
    for one in old:
        ids.add(one)
    ids.move_beyond(1000)
    new = [ids.new(one) for one in old]
    assert new == sorted(set(new)) and new[0] > 1000 and new[-1] < 10_000
