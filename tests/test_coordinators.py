"""Two coordinators on one database, and projects that share one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from benchmarks import chaos
from tests.support.client import ok, until
from tests.support.deployment import Deployment, serving
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, pictures
from tests.support.postgres import Cluster
from tests.test_webhooks import Subscriber
from whichnext.services.coordinator.background import jobs, scheduler, turns
from whichnext.services.coordinator.db import schema


@pytest.fixture(scope="module")
def pair(postgres_cluster, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("pair"), postgres_cluster.database()
    with Deployment(folder, database_url=url) as one, Deployment(folder, database_url=url) as other:
        yield one, other


@pytest.fixture
def clients(pair):
    """Of one new project, through each coordinator."""
    first = pair[0].project(classes=list("abc"), encoder="external")
    first.add(*blobs(100, spread=2))
    return first, pair[1].project(first.name)


def test_annotators_get_full_batches_that_share_no_image_and_versions_never_go_back(clients):
    def annotate(number):
        given = []
        for turn in range(4):
            given += (ids := clients[(number + turn) % 2].ids(5, annotator=str(number)))
            clients[turn % 2].label(ids[:3], annotator=str(number))
        return given

    with ThreadPoolExecutor(8) as threads:
        given = [name for ids in threads.map(annotate, range(8)) for name in ids]
    assert len(given) == len(set(given)) == 160
    assert [ok(client.post("models"))["labels"] for client in clients] == [96, 96]
    labels = [version["labels"] for version in ok(clients[0].get("models"))["items"]]
    assert labels == sorted(set(labels)), "each set of labels is fitted once, in order"


def test_a_repeat_through_the_other_coordinator_gets_the_first_answer(clients):
    def ask(client):
        return ok(client.post("next-batch", json={"n": 4}, headers={"Idempotency-Key": "once"}))

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(ask, clients)
    assert (first, clients[1].counts()["leased"]) == (second, 4)


def test_an_import_is_embedded_once(pair):
    project, encoded = pair[0].project(classes=["red", "green", "blue"]), PALETTE.encoded
    job = project.import_files(source=str(write(pair[0].root / "once", pictures(100))))
    assert (job["added"], len(project.vectors()), PALETTE.encoded - encoded) == (300, 300, 300)


def test_a_webhook_in_flight_is_not_sent_by_the_other_too(clients):
    subscriber = Subscriber()
    with serving(subscriber.app) as url:
        ok(clients[0].post("webhooks", json={"url": f"{url}/slow", "events": ["model.ready"]}))
        clients[1].label(["a/0", "b/0"])
        until(lambda: subscriber.heard)
        threading.Event().wait(1)
        heard = len(subscriber.heard)
        subscriber.release.set()
    assert heard == 1


class Queue:
    """Jobs of a kind of its own, whose spec is their name."""

    def __init__(self, deployment, kind, step):
        self.deployment, self.kind, self.backend = deployment, kind, deployment.coordinator.backend
        threading.Thread(target=jobs.work, args=(self.backend, kind, step), daemon=True).start()

    def add(self, *names):
        """For a new project."""
        project = self.deployment.coordinator.project(self.deployment.project(encoder="external").name)
        with self.backend.db.write() as connection:
            return [jobs.queue(self.backend, connection, project.id, self.kind, name) for name in names]

    def change(self, job_id, **values):
        with self.backend.db.write() as connection:
            jobs.change(connection, job_id, **values)

    def finish(self, job, **values):
        self.change(job.id, state="done", run_after=None, **values)

    def read(self, job_id):
        with self.backend.db.read() as connection:
            return connection.execute(select(schema.jobs).where(schema.jobs.c.id == job_id)).one()


def test_a_lease_is_renewed_while_it_is_held_and_refuses_a_late_write_once_taken_over(pair, monkeypatch):
    monkeypatch.setattr(scheduler, "LEASE_SECONDS", 5)
    go_on, ended = threading.Event(), threading.Event()

    def stuck(job):
        go_on.wait(60)
        try:
            slow.finish(job, detail="late")
        finally:
            ended.set()

    slow = Queue(pair[0], "taken", stuck)
    (job_id,) = slow.add("x")
    first = until(lambda: slow.read(job_id).held_until)
    quick = Queue(pair[1], "taken", lambda job: quick.finish(job, detail="taken over"))
    until(lambda: slow.read(job_id).held_until > first + 1)
    assert slow.read(job_id).attempt == 1
    until(lambda: slow.change(job_id, held_until=0) or slow.read(job_id).state == "done")
    go_on.set()
    assert ended.wait(60)
    assert (slow.read(job_id).attempt, slow.read(job_id).detail) == (2, "taken over")


def test_endless_jobs_of_many_projects_give_way_to_a_small_one(pair, monkeypatch):
    monkeypatch.setattr(turns, "TURN_SECONDS", 0.05)
    small_done, begun = threading.Event(), set()

    def step(job):
        begun.add(job.id)
        while job.spec == "endless" and not small_done.wait(0.01):
            queue.change(job.id, detail="working")
        queue.finish(job)
        small_done.set()

    queue = Queue(pair[0], "endless", step)
    large = {queue.add("endless")[0] for _ in range(2 * scheduler.PLACES)}
    until(lambda: begun == large)
    queue.add("small")
    assert small_done.wait(60)


def test_long_queues_keep_their_order_and_do_not_go_before_a_later_project(pair):
    order, queued = [], threading.Event()

    def step(job):
        queued.wait(60)
        order.append(job.spec)
        queue.finish(job)

    queue = Queue(pair[0], "queues", step)
    for project in "abc":
        queue.add(*([project, number] for number in range(10)))
    queue.add(["late", 0])
    queued.set()
    until(lambda: len(order) == 31)
    assert order.index(["late", 0]) < 10
    assert [number for project, number in order if project == "a"] == [*range(10)]


def test_the_chaos_run_notices_what_it_looks_for():
    spans = {"twice": [(0, 5), (4, 9)], "in turn": [(0, 4), (5, 9)], "labelled": [(7, 9)]}
    holds = [chaos.Hold(image, start, start, end) for image, times in spans.items() for start, end in times]
    log = chaos.Log(holds, {"labelled": ("a", 6), "gone": ("a", 1), "changed": ("a", 1)})
    assert (log.held_twice(), log.handed_out_after_its_label()) == ({"twice"}, {"labelled"})
    assert log.lost({"labelled": "a", "changed": "b"}) == {"gone", "changed"}


def test_kills_and_a_database_crash_lose_no_label_and_give_no_image_to_two(postgres_cluster, tmp_path):
    with Cluster(durable=False) as cluster:
        victims = "model-training", "coordinator-1", chaos.DATABASE
        report = chaos.run(tmp_path, cluster, victims, pool=6000, down_seconds=0.5)
    faults = "held twice", "handed out after its label", "labels lost", "labels that the last model lacks"
    assert [report[fault] for fault in faults] == [0, 0, 0, 0]
    assert report["labels acknowledged"] and {0, 503} <= report["answers by status (0 is none)"].keys()
