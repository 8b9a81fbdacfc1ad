"""One round over HTTP (post 10 labels, get the next 10), beside scikit-activeml's margin sampling in-process."""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np

from benchmarks import peer, server, synthetic

TIMEOUT, USUAL_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT", "0"  # 0 leaves OpenBLAS its own default
SIZES = {"100k": (100_000, 20, 500), "1m": (1_000_000, 100, 10_000)}  # vectors, classes, labels


def annotate(running, classes, rounds, who):
    seconds = []
    with running.client() as http:
        batch = server.next_ids(http, 10, annotator=who)
        for _ in range(rounds):
            batch, took = synthetic.timed_round(http, batch, classes, annotator=who)
            seconds.append(took)
    return seconds


def peer_rounds(size, classes, labels, rounds):
    vectors, known = synthetic.labelled_matrix(size, classes, labels)
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        picks = peer.STRATEGIES["margin"](0).query(vectors, known, peer.classifier(classes, 0), batch_size=10)
        known[picks] = picks % classes
        seconds.append(time.perf_counter() - started)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    name = parser.parse_args().size
    size, classes, labels = SIZES[name]
    vector = {"vectors": synthetic.block(size, 1, classes).tolist()}
    with server.serve() as running, running.client() as http:
        print(f"loaded in {server.timed(synthetic.fill, http, size, classes, labels):.0f} s")
        print(f"first batch in {server.timed(server.next_ids, http, 10, lease_seconds=0):.1f} s")
        alone = annotate(running, classes, 20, "alone")
        print(f"1 annotator: {server.spread(alone)}", flush=True)
        if name == "100k":
            for timeout, how in ((USUAL_TIMEOUT, "as installed"), (os.environ[TIMEOUT], "with our BLAS setting")):
                with (
                    mock.patch.dict(os.environ, {TIMEOUT: timeout}),
                    multiprocessing.get_context("spawn").Pool(1) as child,
                ):
                    theirs = child.apply(peer_rounds, (size, classes, labels, 10))
                print(f"scikit-activeml {how}: {server.spread(theirs)}: {np.median(theirs) / np.median(alone):.1f}x")
        idle = [server.timed(http.post, "/predict", json=vector) for _ in range(50)]
        print(f"/predict when idle: {server.spread(idle)}")
        with running.watched(lambda client: client.post("/predict", json=vector), 0.1) as (predicting, resident):
            print(f"1 annotator beside /predict: {server.spread(annotate(running, classes, 40, 'beside'))}")
            with ThreadPoolExecutor(16) as threads:
                crowd = threads.map(lambda who: annotate(running, classes, 5, str(who)), range(16))
                print(f"16 annotators: {server.spread(np.concatenate(list(crowd)))}")
        print(f"/predict meanwhile: {server.spread(predicting)}; resident at most {max(resident):.2f} GB")


if __name__ == "__main__":
    main()
