"""Every strategy's round over HTTP on 100,000 vectors, beside scikit-activeml's own in-process."""

import argparse
import multiprocessing
import time

import numpy as np
import psutil
from skactiveml import pool
from skactiveml.classifier import SklearnClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import peer, server, synthetic

SIZE, CLASSES, LABELS = 100_000, 20, 500
PEER_BYTES = 12e9


def _with_classifier(strategy):
    return lambda: (strategy(), {"clf": peer.classifier(CLASSES, 0)})


def _with_committee(method):
    ensemble = SklearnClassifier(BaggingClassifier(LogisticRegression(C=100), 10), classes=range(CLASSES))
    return lambda: (pool.QueryByCommittee(method=method), {"ensemble": ensemble})


PEERS = {
    "random": lambda: (pool.RandomSampling(), {}),
    "least-confidence": _with_classifier(lambda: pool.UncertaintySampling("least_confident")),
    "margin": _with_classifier(lambda: pool.UncertaintySampling("margin_sampling")),
    "entropy": _with_classifier(lambda: pool.UncertaintySampling("entropy")),
    "vote-entropy": _with_committee("vote_entropy"),
    "committee-kl": _with_committee("KL_divergence"),
    "error-reduction": _with_classifier(pool.MonteCarloEER),
    "coreset": lambda: (pool.CoreSet(), {}),
    "badge": _with_classifier(pool.Badge),
    "typiclust": lambda: (pool.TypiClust(), {}),
    "dropquery": _with_classifier(pool.DropQuery),
    "herding": lambda: (pool.MaxHerding(), {}),
}


def _peer_round(name, pipe):
    vectors, known = synthetic.labelled_matrix(SIZE, CLASSES, LABELS)
    strategy, given = PEERS[name]()
    pipe.send("started")
    try:
        pipe.send(f"{server.timed(strategy.query, vectors, known, batch_size=10, **given):.2f} s")
    except MemoryError:
        pipe.send("out of memory")


def peer_time(name, patience):
    """In a process of its own, which is stopped if it takes too long or too much memory."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_peer_round, args=(name, theirs))
    process.start()
    try:
        ours.recv()
        deadline = time.monotonic() + patience
        while not ours.poll(0.1):
            if time.monotonic() > deadline:
                return f"over {patience} s"
            if psutil.Process(process.pid).memory_info().rss > PEER_BYTES:
                return f"over {PEER_BYTES / 1e9:.0f} GB"
        return ours.recv()
    finally:
        process.kill()
        process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patience", type=int, default=10, help="seconds for the peer; 0 leaves it out")
    patience = parser.parse_args().patience
    with server.serve() as running, running.client() as http:
        synthetic.fill(http, SIZE, CLASSES, LABELS)
        batch = server.next_ids(http, 10)
        for name in (item["name"] for item in http.get("/strategies").json()["items"]):
            seconds = []
            for _ in range(3):
                batch, took = synthetic.timed_round(http, batch, CLASSES, strategy=name)
                seconds.append(took)
            theirs = f"; scikit-activeml {peer_time(name, patience)}" if patience and name in PEERS else ""
            print(f"{name}: median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s{theirs}", flush=True)


if __name__ == "__main__":
    main()
