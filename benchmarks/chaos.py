"""Annotators work through two coordinators while each service in turn is killed, and PostgreSQL crashes.

python -m benchmarks.chaos [--annotators 16] [--rounds 3] [--images 300]

The verdict rests on the annotators' own logs: what they were handed and until when, and what was acknowledged.
"""

import argparse
import random
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations
from pathlib import Path

import httpx

from tests.support.client import ok, until
from tests.support.deployment import WORKERS, Process
from tests.support.files import write
from tests.support.palette import blobs, pictures, truth
from tests.support.postgres import Cluster

DATABASE = "postgresql"
COORDINATORS = ("coordinator-1", "coordinator-2")
EVERYTHING = (*WORKERS, *COORDINATORS, DATABASE)
_PATIENCE_SECONDS = 180


@dataclass
class Hold:
    image: str
    asked: float  # when the request was first sent
    start: float  # when its answer came
    end: float  # when the lease lapsed, or the holder first sent a label or a release


@dataclass
class Log:
    holds: list = field(default_factory=list)
    acknowledged: dict = field(default_factory=dict)  # image: label, time
    answers: list = field(default_factory=list)  # coordinator, route, status (0 for none), time

    def held_twice(self):
        by_image = defaultdict(list)
        for hold in self.holds:
            by_image[hold.image].append(hold)
        pairs = (pair for holds in by_image.values() for pair in combinations(holds, 2))
        return {one.image for one, other in pairs if max(one.start, other.start) < min(one.end, other.end)}

    def handed_out_after_its_label(self):
        labelled = self.acknowledged
        return {hold.image for hold in self.holds if hold.image in labelled and labelled[hold.image][1] < hold.asked}

    def lost(self, stored):
        return {image for image, (label, _) in self.acknowledged.items() if stored.get(image) != label}

    def all_served_since(self, moment):
        served = {(at, route) for at, route, status, when in self.answers[-500:] if status == 200 and when > moment}
        return served >= {(at, route) for at in range(len(COORDINATORS)) for route in ("next-batch", "labels")}


class Services(ExitStack):
    def __init__(self, folder, cluster):
        super().__init__()
        self._cluster, self._processes = cluster, {}
        self._variables = {
            "WHICHNEXT_DATA": folder / "data",
            "WHICHNEXT_ALLOW_ROOT": folder / "images",
            "WHICHNEXT_DATABASE_URL": cluster.database(),
        }
        (folder / "images").mkdir()
        with ThreadPoolExecutor() as threads:
            for name, process in zip(WORKERS, [*threads.map(self._start, WORKERS)], strict=True):
                self._variables[f"WHICHNEXT_{name.upper().replace('-', '_')}_URL"] = process.url
            self.coordinators = [*threads.map(self._start, COORDINATORS)]  # Both find the database empty.

    def _start(self, name, port=0):
        service = "coordinator" if name in COORDINATORS else name
        self._processes[name] = self.enter_context(Process("service", service, port=port, **self._variables))
        return self._processes[name]

    def crash_and_restart(self, name, seconds):
        if name == DATABASE:
            self._cluster.stop("immediate")
            time.sleep(seconds)
            self._cluster.start()
        else:
            self._processes[name].process.kill()
            time.sleep(seconds)
            self._start(name, httpx.URL(self._processes[name].url).port)


def annotate(number, coordinators, log, stop):
    """Labels most batches, gives some back, and lets some lapse, so that images do change hands."""
    chance, name = random.Random(number), f"annotator-{number}"

    def send(route, **body):
        """To either coordinator, until one answers."""
        headers, deadline = {"Idempotency-Key": uuid.uuid4().hex}, time.time() + _PATIENCE_SECONDS
        while time.time() < deadline:
            at = chance.randrange(len(clients))
            try:
                response = clients[at].post(route, json={"annotator": name, **body}, headers=headers)
            except httpx.TransportError:
                response = None
            log.answers.append((at, route, 0 if response is None else response.status_code, time.time()))
            if response is not None and response.status_code not in (429, 503):
                return ok(response)
            time.sleep(0.2)
        raise TimeoutError(f"No coordinator answered {route}.")

    with ExitStack() as stack:
        clients = [stack.enter_context(coordinator.client("vectors")) for coordinator in coordinators]
        while not stop.is_set():
            fate, asked = chance.choices(("label", "release", "lapse"), (8, 1, 1))[0], time.time()
            items = send("next-batch", n=4, lease_seconds=3 if fate == "lapse" else 600)["items"]
            holds = [
                Hold(item["id"], asked, time.time(), datetime.fromisoformat(item["lease_expires_at"]).timestamp())
                for item in items
            ]
            log.holds.extend(holds)
            stop.wait(chance.uniform(0, 1))
            if fate == "lapse" or not holds:
                continue
            for hold in holds:
                hold.end = min(hold.end, time.time())
            if fate == "release":
                send("leases/release", ids=[hold.image for hold in holds])
            else:
                send("labels", labels=[{"id": hold.image, "label": truth(hold.image)} for hold in holds])
                log.acknowledged.update({hold.image: (truth(hold.image), time.time()) for hold in holds})


def run(folder, cluster, victims, *, annotators=16, pool=30_000, images=0, encoder=None, down_seconds=2):
    """With `images`, another project imports and embeds that many pictures meanwhile."""
    log, stop, recovery = Log(), threading.Event(), defaultdict(list)
    with Services(folder, cluster) as services, ThreadPoolExecutor(annotators) as threads:
        project, other = (services.enter_context(services.coordinators[0].client(n)) for n in ("vectors", "pictures"))
        project.configure(classes=list("abc"), encoder="external")
        ids, vectors = blobs(pool // 3, dimensions=32, spread=2)
        for start in range(0, len(ids), 5000):
            project.add(ids[start : start + 5000], vectors[start : start + 5000])
        if images:
            other.configure(encoder=encoder)
            job = ok(other.post("imports", json={"source": str(write(folder / "images", pictures(images // 3)))}))
        working = [threads.submit(annotate, number, services.coordinators, log, stop) for number in range(annotators)]

        def seconds_until_served():
            since = time.time()
            until(lambda: log.all_served_since(since) or any(one.done() for one in working), _PATIENCE_SECONDS)
            return time.time() - since

        try:
            seconds_until_served()
            for name in victims:
                services.crash_and_restart(name, down_seconds)
                recovery[name].append(round(seconds_until_served(), 1))
        finally:
            stop.set()
        for one in working:
            one.result()
        report = {
            "images handed out": len(log.holds),
            "of which had been held before": len(log.holds) - len({hold.image for hold in log.holds}),
            "labels acknowledged": len(log.acknowledged),
            "answers by status (0 is none)": dict(Counter(status for _, _, status, _ in log.answers)),
            "seconds from a restart until both coordinators serve": dict(recovery),
            "held twice": len(log.held_twice()),
            "handed out after its label": len(log.handed_out_after_its_label()),
            "labels lost": len(log.lost(project.labels())),
            "labels that the last model lacks": len(log.acknowledged) - ok(project.post("models"))["labels"],
        }
        if images:
            until(lambda: other.counts()["embedded"] == images // 3 * 3, 10 * _PATIENCE_SECONDS)
            report["import"] = f"{other.finished(job)['state']}, with {len(other.vectors())} vectors"
        return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotators", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3, help="how often each service is killed")
    parser.add_argument("--images", type=int, default=300)
    parser.add_argument("--encoder", default="dinov2-small")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch, Cluster() as postgres:
        figures = run(Path(scratch), postgres, EVERYTHING * options.pop("rounds"), **options)
    for figure, value in figures.items():
        print(f"{figure}: {value}")
    raise SystemExit(any(figures[name] for name in ("held twice", "handed out after its label", "labels lost")))
