"""`kill -9` at seeded random moments, on SQLite and PostgreSQL in turn.

python -m benchmarks.kills [--kills 200] [--seed 0]

Each deployment starts empty or from an earlier stored format, and is killed five times: during its migration, and
then during an upload, a labelling, a fit and an embedding step. Nothing is done for it but to start it again.
"""

import argparse
import itertools
import random
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np

from tests.formats import archive
from tests.support.client import ProjectClient, ok, until
from tests.support.deployment import TOKEN, administrator
from tests.support.forked import PHASES, Forked
from tests.support.palette import picture, truth
from tests.support.postgres import Cluster
from whichnext.services.coordinator.db import migrations

COLOURS = ["red", "green", "blue"]
_WORK = [phase for phase in PHASES if phase != "migration"]


@dataclass
class Ledger:
    """The callers' own record. A request is unanswered from before it is sent until its answer is read."""

    images: dict = field(default_factory=dict)  # id: bytes
    labels: dict = field(default_factory=dict)  # id: every label that it was given, in order
    answered: list = field(default_factory=list)  # request, answer
    unanswered: dict = field(default_factory=dict)  # key: request
    faults: list = field(default_factory=list)

    def send(self, project, route, content, key=None):
        key = key or uuid.uuid4().hex
        self.unanswered[key] = route, content
        answer = _post(project, route, content, key)
        if route == "images":
            self.images |= content
            # `exists` would mean that a first try took effect without its key.
            self.faults += [f"{one} for a new image" for one in answer["items"] if one["status"] != "added"]
        else:
            for name, label in content.items():
                self.labels.setdefault(name, []).append(label)
        self.answered.append(((route, content, key), answer))
        del self.unanswered[key]

    def recover(self, project):
        """First that nothing acknowledged is missing, as repeating a request could hide that."""
        found = {item["id"]: item for item in project.every_image()}
        in_doubt = {name for route, content in self.unanswered.values() if route == "labels" for name in content}
        self.faults += [f"the image {name} is lost" for name in self.images if name not in found]
        self.faults += [
            f"the label of {name} is lost"
            for name, given in self.labels.items()
            if name not in in_doubt and found.get(name, {}).get("label") != given[-1]
        ]
        for request, answer in self.answered[-6:]:
            if _post(project, *request) != answer:
                self.faults.append(f"a repeat of {request[0]} got another answer")
        for key, request in [*self.unanswered.items()]:
            self.send(project, *request, key)

    def check_all(self, project):
        items = project.every_image()
        if sorted(item["id"] for item in items) != sorted(self.images):
            self.faults.append("the images are not those that were acknowledged")
        if ((counts := project.counts())["embedded"], counts["labeled"]) != (len(items), len(self.labels)):
            self.faults.append(f"the counts are wrong: {counts}")
        for item in items:
            name = item["id"]
            if project.get(item["url"]).content != self.images.get(name):
                self.faults.append(f"the bytes of {name} are wrong")
            if name in self.labels or "label" in item:
                history = [event["label"] for event in ok(project.get("labels", params={"id": name}))["items"]]
                if history != self.labels.get(name):
                    self.faults.append(f"the history of {name} is {history}, not {self.labels.get(name)}")
        vectors = project.vectors()
        if vectors.keys() != self.images.keys():
            self.faults.append("not every image is embedded")
        self.faults += [
            f"{name} has another's vector"
            for name, vector in vectors.items()
            if COLOURS[vector[:3].argmax()] != truth(name)
        ]
        if ok(project.post("models"))["labels"] != len(self.labels):
            self.faults.append("the model lacks labels")


def _post(project, route, content, key):
    if route == "images":
        body = {"files": [("files", pair) for pair in content.items()]}
    else:
        body = {"json": {"labels": [{"id": name, "label": label} for name, label in content.items()]}}
    return ok(project.post(route, headers={"Idempotency-Key": key}, **body))


def _upload(project, ledger, chance):
    seeds = {chance.getrandbits(48): chance.choice(COLOURS) for _ in range(chance.randint(1, 6))}
    ledger.send(project, "images", {f"{colour}/{seed}.png": picture(colour, seed) for seed, colour in seeds.items()})


def _label(project, ledger, chance):
    """New labels and corrections."""
    names = chance.sample([*ledger.images], min(3, len(ledger.images)))
    last = {name: ledger.labels.get(name, [None])[-1] for name in names}
    ledger.send(project, "labels", {name: chance.choice([c for c in COLOURS if c != last[name]]) for name in names})


@contextmanager
def _traffic(project, ledger, chance):
    """Until the server dies. Any answer but a success is a failure."""
    stop = threading.Event()

    def repeat(step, seed):
        own = random.Random(seed)
        with suppress(httpx.TransportError):
            while not stop.wait(own.uniform(0, 0.05)):
                step(project, ledger, own)

    with ThreadPoolExecutor() as threads:
        callers = [threads.submit(repeat, step, chance.random()) for step in (_upload, _label)]
        try:
            yield callers
        finally:
            stop.set()
    for caller in callers:
        caller.result()


class Trial:
    """One deployment."""

    def __init__(self, folder, revision, cluster, chance):
        self.folder, self.ledger, self.hits, self.seconds, self._chance = folder, Ledger(), [], [], chance
        self._variables = {"WHICHNEXT_DATABASE_URL": cluster.database()} if cluster else {}
        folder.mkdir()
        self._questions = archive.unpack(revision, folder) if revision else []
        if revision and cluster:
            archive.move_to_postgres(revision, folder, self._variables["WHICHNEXT_DATABASE_URL"])

    def start(self):
        arguments = "--data", self.folder / "data", "--cache", self.folder / "cache", "--classes", ",".join(COLOURS)
        return Forked(arguments, self.folder / "log", **self._variables)

    @contextmanager
    def restarted(self):
        started = time.monotonic()
        with self.start() as server, ProjectClient(server.url(), TOKEN, "default") as project:
            self.ledger.recover(project)
            project.settle()
            self.seconds.append(time.monotonic() - started)
            yield server, project

    def kill_migration(self, statements):
        """At a random one of so many statements."""
        chosen = self._chance.randint(1, statements)
        with self.start() as server:
            until(lambda: server.statements() >= chosen, pause=0.0002)
        self.hits.append(server.phases())

    def kill_during(self, phase):
        with self.restarted() as (server, project):
            _upload(project, self.ledger, self._chance)
            with _traffic(project, self.ledger, self._chance) as callers:
                time.sleep(self._chance.uniform(0.1, 1))
                # The pauses are longer than most phases, so any moment within one may be hit.
                pause = self._chance.uniform(0.05, 0.1)
                until(lambda: phase in server.phases() or any(caller.done() for caller in callers), pause=pause)
                server.process.kill()
        self.hits.append(server.phases())

    def faults(self):
        with self.restarted() as (_, project), administrator(project.server) as http:
            self.ledger.check_all(project)
            old = archive.wrong_answers(http, self._questions)
        return (
            self.ledger.faults + old + ["the log has a traceback"] * ("Traceback" in (self.folder / "log").read_text())
        )


def run(folder, cluster, kills, seed=0):
    chance, lengths, trials, faults = random.Random(seed), {}, [], []
    starts = [start for old in archive.REVISIONS if old != migrations.newest() for start in (None, old)]
    kinds = itertools.cycle(itertools.product(starts, (None, cluster)))
    for number, kind in enumerate(itertools.islice(kinds, kills // len(PHASES))):
        if kind not in lengths:
            with Trial(folder / f"rehearsal-{number}", *kind, chance).start() as server:
                server.url()
                lengths[kind] = server.statements()
        trials.append(trial := Trial(folder / str(number), *kind, chance))
        trial.kill_migration(lengths[kind])
        for phase in chance.sample(_WORK, len(_WORK)):
            trial.kill_during(phase)
        faults += trial.faults()
    hits, seconds = [hit for one in trials for hit in one.hits], [each for one in trials for each in one.seconds]
    return {
        "kills": len(hits),
        "under way at a kill": dict(Counter(phase for hit in hits for phase in hit or ["nothing"])),
        "images acknowledged": sum(len(one.ledger.images) for one in trials),
        "labels acknowledged": sum(len(given) for one in trials for given in one.ledger.labels.values()),
        "seconds from a start until all is embedded (median, most)": np.percentile(seconds, [50, 100])
        .round(1)
        .tolist(),
        "faults": faults,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch, Cluster() as postgres:
        figures = run(Path(scratch), postgres, **vars(parser.parse_args()))
    for figure, value in figures.items():
        print(f"{figure}: {value}")
    raise SystemExit(bool(figures["faults"]))
