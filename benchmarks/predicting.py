"""/predict with files: under 16 clients beside the encoder alone and a plain server, and during an import."""

import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import httpx
import numpy as np

from benchmarks import data, server
from whichnext import offline, wiring
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files

CLIENTS, TURNS, EACH_TURN = 16, 4, 160
POOL, LABELS = 300, 100


def upload(running, path):
    """The body and headers, made beforehand: the clients share the cores, so they should take little of them."""
    with running.client() as client:
        request = client.build_request("POST", "/predict", files={"files": (path.name, path.read_bytes())})
    return request.read(), dict(request.headers)


def one_by_one(running, uploads):
    seconds = []
    with closing(http.client.HTTPConnection(httpx.URL(running.url).netloc.decode())) as connection:
        for body, headers in uploads:
            started = time.perf_counter()
            connection.request("POST", "/predict", body, headers)
            answer = json.load(connection.getresponse())
            seconds.append(time.perf_counter() - started)
            assert answer["predictions"][0]["label"] is not None, answer
    return seconds


def crowd(running, paths):
    """The seconds that the clients take, each sending its next file as soon as it has an answer."""
    uploads = iter([upload(running, path) for path in paths])
    with ThreadPoolExecutor(CLIENTS) as threads:
        return server.timed(lambda: list(threads.map(lambda _: one_by_one(running, uploads), range(CLIENTS))))


def encoder_alone(extraction, paths):
    files = {str(path): path for path in paths}
    return server.timed(lambda: dict(offline.embed_files(extraction, data.DEFAULT.encoder_choice(), files, {})))


def paced(running, paths, random):
    """One file at a time, at moments that bear no relation to the import's rhythm."""
    uploads = [upload(running, path) for path in paths]
    return one_by_one(running, (time.sleep(random.uniform(0.02, 0.1)) or one for one in uploads))


def train(client, folder, random):
    paths = random.permutation([*labelled_files(folder).files.values()])[:POOL]
    classes = sorted({path.parent.name for path in paths})
    client.put("/projects/default", json={"classes": classes})
    names = {f"{path.parent.name}-{path.name}": path for path in paths}
    client.post("/images", files=[("files", (name, path.read_bytes())) for name, path in names.items()])
    server.post_labels(client, {name: path.parent.name for name, path in [*names.items()][:LABELS]})
    while client.get("/projects/default").json()["counts"]["embedded"] < POOL:
        time.sleep(0.2)
    client.post("/models")


def main():
    arguments, random = data.parser(__doc__).parse_args(), np.random.default_rng(0)
    folder, cores = arguments.data.resolve(), os.cpu_count()
    # None of these is in a pool, so each goes through the encoder.
    paths = list(random.permutation([*labelled_files(folder / "caltech101").files.values()]))
    with ExitStack() as stack:
        ours = stack.enter_context(server.serve("--allow-root", folder, "--cache", arguments.cache))
        client = stack.enter_context(ours.client())
        train(client, folder / "scene15", random)
        sides = {
            "the encoder alone": partial(encoder_alone, wiring.feature_extraction(Settings(cache=arguments.cache))),
            "/predict": partial(crowd, ours),
        }
        for at_once, threads in ((1, cores), (cores, 1)):
            plain = stack.enter_context(server.process(["benchmarks.plain_server", at_once, threads]))
            sides[f"the plain server, {at_once} at once"] = partial(crowd, plain)
        seconds = dict.fromkeys(sides, 0.0)
        for turn in range(TURNS + 1):  # taking turns, so that all meet the same load; the first warms them up
            for name, side in sides.items():
                took = side(paths[turn * EACH_TURN :][: EACH_TURN if turn else CLIENTS])
                seconds[name] += took if turn else 0
        for name, took in seconds.items():
            print(
                f"{name}: {TURNS * EACH_TURN / took:.1f} images/s; /predict is {took / seconds['/predict']:.2f}x that"
            )
        idle = paced(ours, paths[-100:], random)
        client.put("/projects/other", json={})
        for project, source in (("other", "rsscn7"), ("default", "corel5k")):
            job = client.post(f"/projects/{project}/imports", json={"source": str(folder / source)}).json()["id"]
            busy = paced(ours, paths[-100:], random)
            assert client.get(f"/jobs/{job}").json()["state"] == "running"
            print(f"one file during an import into {project}: {server.spread(busy)}", end="; ")
            print(f"p95 is {np.percentile(busy, 95) / np.median(idle):.2f}x the idle median")
            client.delete(f"/projects/{project}")
        print(f"one file when idle: {server.spread(idle)}")


if __name__ == "__main__":
    main()
