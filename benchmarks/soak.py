"""Steady traffic for a long time, to see whether anything in the server grows that should not.

python -m benchmarks.soak [--minutes 20] [--rate 2]

The pool keeps its size: each round uploads two images and deletes the two oldest. The first half is for caches to fill
and for the first files to pass their grace period. The verdict compares the last quarter with the one before.
"""

import argparse
import statistics
import tempfile
import time
import uuid
from collections import deque
from pathlib import Path

import psutil

from tests.support.client import ok
from tests.support.deployment import Process, with_palette
from tests.support.palette import picture, pictures, truth
from whichnext.shared.store import Store

COLOURS = ["red", "green", "blue"]
# How much each figure's median may rise: a share of it, plus a number.
SLACK = {
    "resident MB": (0.02, 0),
    "open files": (0, 8),
    "maps": (0.02, 0),
    "threads": (0, 3),
    "metric series": (0, 0),
    "disk kB per label": (0.02, 0),
    "disk MB beyond 5 kB a label": (0.02, 0),  # that is for its history, its images' vectors and a day of keys
}
_SAMPLE_ROUNDS = 10


def _key():
    return {"Idempotency-Key": uuid.uuid4().hex}


def _round(project, http, pool, number):
    new = {
        f"{colour}/{uuid.uuid4().hex}.png": picture(colour) for colour in (COLOURS[(number + n) % 3] for n in (0, 1))
    }
    ok(project.post("images", files=[("files", pair) for pair in new.items()], headers=_key()))
    pool.extend(new)
    (item,) = ok(project.post("next-batch", json={"n": 1, "annotator": uuid.uuid4().hex}, headers=_key()))["items"]
    project.get(item["url"], params={"size": 64}).raise_for_status()
    ok(project.post("labels", json={"labels": [{"id": item["id"], "label": truth(item["id"])}]}, headers=_key()))
    project.predict_files({"new.png": picture("red")})
    project.predict(ids=[item["id"]])
    for _ in new:
        ok(project.delete("images", params={"id": pool.popleft()}, headers=_key()))
    for path in (f"/{uuid.uuid4().hex}", f"/projects/{uuid.uuid4().hex}/images", f"/jobs/{uuid.uuid4().hex}"):
        assert http.get(path).status_code == 404


def _passing_project(server):
    with server.client(uuid.uuid4().hex) as project:
        project.configure(classes=COLOURS)
        project.upload(pictures(3))
        project.label(project.ids(3))
        project.predict_files({"new.png": picture("red")})
        ok(project.delete(project.url))


def _sample(process, http, data, labels):
    size = sum(size for _, size in Store(data.parent).sizes(data.name))
    return {
        "resident MB": process.memory_info().rss / 1e6,
        "open files": process.num_fds(),
        "maps": len(process.memory_maps(grouped=False)),
        "threads": process.num_threads(),
        "metric series": sum(not line.startswith("#") for line in http.get("/metrics").text.splitlines()),
        "disk kB per label": size / 1e3 / labels,
        "disk MB beyond 5 kB a label": (size - 5e3 * labels) / 1e6,
    }


def samples(folder, seconds, rate):
    """One for every tenth round. Rounds are never skipped, so a slow machine takes longer."""
    options = "--data", folder / "data", "--cache", folder / "cache", "--classes", ",".join(COLOURS)
    with (
        Process("serve", *options, **with_palette(folder / "site")) as server,
        server.client() as project,
        server.http() as http,
    ):
        project.upload(first := pictures(100))
        pool, started = deque(sorted(first, key=lambda name: name.partition("/")[2])), time.monotonic()
        for number in range(1, round(seconds * rate) + 1):
            time.sleep(max(0, started + number / rate - time.monotonic()))
            _round(project, http, pool, number)
            if number % _SAMPLE_ROUNDS == 0:
                yield _sample(psutil.Process(server.process.pid), http, folder / "data", number)
                _passing_project(server)


def quarters(taken):
    """For each figure, its median in each quarter."""
    parts = [taken[len(taken) * part // 4 : len(taken) * (part + 1) // 4] for part in range(4)]
    return {name: [statistics.median(sample[name] for sample in part) for part in parts] for name in SLACK}


def growing(medians):
    return [name for name, (share, more) in SLACK.items() if medians[name][3] > medians[name][2] * (1 + share) + more]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=2, help="rounds a second, each of 11 requests and one label")
    given, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        found = quarters([*samples(Path(scratch), 60 * given.minutes, given.rate)])
    print(f"The median in each quarter of {(time.monotonic() - began) / 60:.1f} minutes")
    for figure, values in found.items():
        print(f"{figure:28}", *(f"{value:8.1f}" for value in values))
    print("Growing:", ", ".join(growing(found)) or "nothing")
    raise SystemExit(bool(growing(found)))
