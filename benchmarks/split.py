"""A round (post 10 labels, get the next 10) on four processes beside one: the same answers, and how much slower."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import rounds, server, synthetic
from tests.support import postgres, s3

ONE = "one process"
WARM_UP = 3


def deployments(stack, *, remote):
    """By name, each one's processes by theirs."""
    found = {
        ONE: {"coordinator": stack.enter_context(server.serve())},
        "split, SQLite and a folder": stack.enter_context(server.split()),
    }
    if remote:
        database = stack.enter_context(postgres.Cluster()).database()
        store = stack.enter_context(s3.running(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        variables = {"WHICHNEXT_DATABASE_URL": database, "WHICHNEXT_STORE_URL": store.url(), **store.variables}
        found["split, PostgreSQL and S3"] = stack.enter_context(server.split(**variables))
    return found


def cpu_seconds(processes):
    return np.array([sum(one.process.cpu_times()[:2]) for one in processes.values()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--size", type=int, default=rounds.SIZES["100k"][0], help="how many vectors")
    parser.add_argument("--remote", action="store_true", help="also start PostgreSQL and an S3 server, on loopback")
    arguments = parser.parse_args()
    size, (_, classes, labels) = arguments.size, rounds.SIZES["100k"]
    with ExitStack() as stack:
        running = deployments(stack, remote=arguments.remote)
        clients = {name: stack.enter_context(one["coordinator"].client()) for name, one in running.items()}
        for name, http in clients.items():
            print(f"{name}: loaded in {server.timed(synthetic.fill, http, size, classes, labels):.0f} s", flush=True)
        batches = {name: [server.next_ids(http, 10)] for name, http in clients.items()}
        seconds, cpu = {name: [] for name in running}, {name: [] for name in running}
        for turn in range(WARM_UP + arguments.rounds):
            for name in np.roll(list(running), turn).tolist():  # so that none always follows the same other
                before = cpu_seconds(running[name])
                batch, took = synthetic.timed_round(clients[name], batches[name][-1], classes)
                batches[name].append(batch)
                seconds[name].append(took)
                cpu[name].append(cpu_seconds(running[name]) - before)
        asked = {"ids": [*map(str, range(0, size, 100))]}
        predicted = {name: http.post("/predict", json=asked).json()["predictions"] for name, http in clients.items()}

    same = {name: batches[name] == batches[ONE] and predicted[name] == predicted[ONE] for name in running}
    for name, processes in running.items():
        timed, used = seconds[name][WARM_UP:], 1000 * np.mean(cpu[name][WARM_UP:], axis=0)
        print(f"{name}: {server.spread(timed)}: {np.median(timed) / np.median(seconds[ONE][WARM_UP:]):.2f}x")
        print(f"  CPU in a round: {', '.join(f'{one} {ms:.0f} ms' for one, ms in zip(processes, used, strict=True))}")
        print(
            f"  {len(batches[name])} batches and {len(asked['ids'])} predictions: {'same' if same[name] else 'OTHER'}"
        )
    raise SystemExit(not all(same.values()))


if __name__ == "__main__":
    main()
