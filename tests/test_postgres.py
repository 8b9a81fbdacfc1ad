"""What the coordinator counts on in a database, on both kinds; and what only PostgreSQL can get wrong."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import func, insert, select, update

from tests.support.client import ok, refusal, until
from tests.support.deployment import Deployment
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, pictures
from tests.support.postgres import Cluster
from whichnext.cli import backing_up
from whichnext.services.coordinator.db import transfer
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.driver import DatabaseDown
from whichnext.services.coordinator.db.schema import projects, secrets
from whichnext.shared import limits
from whichnext.shared.errors import Conflict, Invalid, WhichnextError
from whichnext.shared.settings import Settings

PROJECT = {"uid": "u", "config": {}, "encoder_chosen": False, "revision": 0, "last_version": 0}


@pytest.fixture
def db(database_url):
    with closing(Database(database_url)) as opened:
        yield opened


@pytest.fixture(scope="module")
def own_cluster(postgres_cluster):
    """One that a test may crash."""
    with Cluster(durable=False) as cluster:
        yield cluster


def test_a_read_sees_one_moment(db):
    count = select(func.count()).select_from(secrets)
    with db.read() as reading:
        assert reading.scalar(count) == 0
        with db.write() as writing:
            writing.execute(insert(secrets), {"name": "a", "value": b""})
        assert reading.scalar(count) == 0
    with db.read() as reading:
        assert reading.scalar(count) == 1


def test_new_ids_follow_those_that_were_restored(db):
    with db.write() as connection:
        connection.execute(insert(projects), {**PROJECT, "id": 2**40})
        transfer.reserve_ids(connection, projects, 2**40)
        assert connection.scalar(insert(projects).values(PROJECT).returning(projects.c.id)) == 2**40 + 1


def test_a_coordinator_knows_whether_it_is_alone(postgres_url, postgres_cluster):
    def alone():
        with one.write() as connection:
            return one.alone(connection)

    with closing(Database(postgres_url)) as one, closing(Database(postgres_cluster.database())), one.read():
        assert alone()
        with closing(Database(postgres_url)):
            assert not alone()
        until(alone)


def test_a_backup_of_one_deployment_serves_in_another_with_a_store_of_its_own(postgres_cluster, tmp_path):
    with Deployment(tmp_path, database_url=postgres_cluster.database()) as first:
        first.project("p", encoder="external").add(*blobs())
        backing_up.backup(first.settings, tmp_path / "backup", None)
    other = {"database_url": postgres_cluster.database(), "data": tmp_path / "other"}
    backing_up.restore(Settings(**other), tmp_path / "backup", None, None)
    with Deployment(tmp_path, **other) as second:
        assert len(second.project("p").vectors()) == 60


def test_writes_through_two_connections_never_overlap(postgres_url):
    def count_up(db):
        for _ in range(50):
            with db.write() as connection:
                connection.execute(update(projects).values(revision=connection.scalar(select(projects.c.revision)) + 1))

    with closing(Database(postgres_url)) as one, closing(Database(postgres_url)) as other:
        with one.write() as connection:
            connection.execute(insert(projects), PROJECT)
        with ThreadPoolExecutor() as threads:
            [*threads.map(count_up, [one, other] * 2)]
        with one.read() as connection:
            assert connection.scalar(select(projects.c.revision)) == 200


def test_the_planner_learns_of_a_large_import_without_autovacuum(postgres_url):
    def rows_known():
        with db.read() as connection:
            return connection.exec_driver_sql("SELECT reltuples FROM pg_class WHERE relname = 'secrets'").scalar()

    with closing(Database(postgres_url)) as db:
        with db.write() as connection:
            connection.exec_driver_sql("ALTER TABLE secrets SET (autovacuum_enabled = false)")
            connection.execute(insert(secrets), [{"name": str(n), "value": b""} for n in range(2500)])
        until(lambda: rows_known() == 2500)


def test_awkward_ids_get_the_same_answers(database_url, tmp_path):
    widest = "".join(random.Random(0).choices([*map(chr, range(0x20000, 0x2A000))], k=limits.ID_BYTES // 4))
    ids = ["a", "B", "_c", "é", "Z", "a b", "ab", "a/b", "\uffee", "😀", "10", "9", "%s", widest]
    with Deployment(tmp_path, database_url=database_url) as running:
        project = running.project(classes=["a", "b"], encoder="external")
        outcomes = project.add([*ids, widest + "a", "a\0b"], blobs()[1][: len(ids) + 2])
        assert [item["status"] for item in outcomes] == ["added"] * len(ids) + ["rejected"] * 2
        first = ok(project.get("images", params={"limit": 5}))
        assert [item["id"] for item in first["items"] + project.images(cursor=first["next_cursor"])] == sorted(ids)
        assert sorted(project.ids(20, prefix="a", lease_seconds=0)) == ["a", "a b", "a/b", "ab"]
        assert project.ids(20, prefix="a\0") == []
        assert "no image" in refusal(project.get("labels", params={"id": "a\0"}), 404)


@pytest.mark.parametrize(
    "change",
    [
        lambda url, password: url.replace(password, "wrong-hunter2"),
        lambda url, password: url.replace(password, "hunter2%zz"),
        lambda url, password: url.replace(password, "hunter2 x"),
        lambda url, password: url.replace(password, "hunter2").replace("postgresql", "mysql"),
    ],
)
def test_no_message_holds_the_password(postgres_cluster, change):
    with pytest.raises(WhichnextError) as raised:
        Database(change(postgres_cluster.url("postgres"), postgres_cluster.password))
    assert "hunter2" not in str(raised.getrepr(style="native")).rpartition("Database(change")[2]


def test_a_password_that_would_be_read_as_the_address_is_refused_before_connecting():
    for password in ("x@hunter2", "hunter2/x"):
        with pytest.raises(Invalid, match="percent-encode"):
            Database(f"postgresql://whichnext:{password}@127.0.0.1/db")


def test_a_database_that_cannot_hold_unicode_is_refused(postgres_cluster):
    with pytest.raises(Invalid, match="UTF8"):
        Database(postgres_cluster.database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc"))


def test_a_coordinator_with_another_store_is_refused(postgres_url, tmp_path):
    with Deployment(tmp_path, database_url=postgres_url), pytest.raises(Conflict, match="WHICHNEXT_STORE_URL"):
        Deployment(tmp_path, database_url=postgres_url, data=tmp_path / "elsewhere")


def test_a_lock_holds_between_coordinators_and_whoever_lost_it_cannot_write(own_cluster):
    url, entered = own_cluster.database(), threading.Event()

    def enter():
        with other.exclusive("x"):
            entered.set()

    with closing(Database(url)) as one, closing(Database(url)) as other:
        with one.exclusive("x"):
            threading.Thread(target=enter).start()
            assert not entered.wait(0.3)
        assert entered.wait(30)
        with one.exclusive("x"):
            own_cluster.stop()
            own_cluster.start()
            for _ in range(2):
                with pytest.raises(DatabaseDown), one.write():
                    pass
        with one.write() as connection:
            connection.execute(insert(projects), PROJECT)


def test_while_the_database_is_down_callers_are_told_and_afterwards_work_resumes(own_cluster, tmp_path):
    with Deployment(tmp_path, database_url=own_cluster.database()) as running, ExitStack() as stack:
        project = running.project(classes=["red", "green", "blue"])
        project.upload(pictures(1))
        project.label(["red/0.png"])
        PALETTE.open.clear()
        stack.callback(PALETTE.open.set)
        job = ok(project.post("imports", json={"source": str(write(running.root, pictures(20))), "id_prefix": "x"}))
        until(lambda: project.counts()["images"] > 3)
        token = ok(running.http.post("/tokens", json={"role": "predict"}))["token"]
        own_cluster.stop()
        refusal(running.http.get("/whoami", headers={"Authorization": f"Bearer {token}"}), 503)
        refused = refusal(project.post("labels", json={"labels": [{"id": "blue/0.png", "label": "blue"}]}), 503)
        assert "PostgreSQL" in refused and own_cluster.password not in refused
        assert [running.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        own_cluster.start()
        PALETTE.open.set()
        assert project.labels() == {"red/0.png": "red"}
        assert (project.finished(job)["state"], len(project.vectors())) == ("done", 63)
