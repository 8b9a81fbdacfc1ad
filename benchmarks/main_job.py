"""The main job over HTTP: time to the first batch, health and memory while embedding, and accuracy from few labels."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import data, server
from whichnext.simulation.labelled_files import labelled_files
from whichnext.simulation.trial import draw_trial

BUDGETS = {"scene15": (7, 8), "caltech101": (25, 1)}  # batch size, batches


def wait_for_import(http):
    while http.get("/imports").json()["items"][0]["state"] not in ("done", "failed"):
        time.sleep(0.5)


def start_up(folder, cache):
    """An annotator works throughout, as the folder is embedded."""
    answers = labelled_files(folder).answers
    classes = sorted(set(answers.values()))
    started = time.perf_counter()
    with (
        server.serve(folder, "--classes", ",".join(classes), "--cache", cache) as running,
        running.client() as http,
        running.watched(lambda client: client.get("/healthz")) as (health, resident),
    ):
        while len(batch := server.next_ids(http, 10, lease_seconds=0)) < 10:
            pass
        print(f"first batch after {time.perf_counter() - started:.1f} s")
        labelling, asking = [], []
        while http.get("/imports").json()["items"][0]["state"] == "running":
            labelling.append(server.timed(server.post_labels, http, {name: answers[name] for name in batch[:2]}))
            asking.append(server.timed(http.post, "/next-batch", json={"lease_seconds": 0}))
            batch = server.next_ids(http, 2)
            time.sleep(3)
        print(f"embedded after {time.perf_counter() - started:.0f} s; /healthz {server.spread(health)}")
        print(f"/labels {server.spread(labelling)}; /next-batch {server.spread(asking)}")
        server.next_ids(http, 10)
        print(f"resident at most {max(resident):.2f} GB")


def accuracy(arguments, name):
    """Files are imported under numbers, so that no id gives a label away."""
    found = labelled_files(arguments.data / name)
    files = found.files
    classes, labels = np.unique([*found.answers.values()], return_inverse=True)
    paths, (size, rounds), found = list(files.values()), BUDGETS[name], []
    with server.serve("--allow-root", arguments.data, "--cache", arguments.cache) as running, running.client() as http:
        for seed in range(arguments.seeds):
            trial = draw_trial(labels, seed)
            http.base_url = f"{running.url}/projects/seed{seed}"
            http.put(f"{running.url}/projects/seed{seed}", json={"classes": classes.tolist(), "seed": seed})
            http.post("/imports", json={"items": [{"id": str(i), "source": str(paths[i])} for i in trial.pool]})
            wait_for_import(http)
            for _ in range(rounds):
                server.post_labels(http, {i: classes[labels[int(i)]] for i in server.next_ids(http, size)})
            sent = [("files", ("image", paths[i].read_bytes())) for i in trial.test]
            predicted = [item["label"] for item in http.post("/predict?top_k=1", files=sent).json()["predictions"]]
            found.append(np.mean(predicted == classes[labels[trial.test]]))
    print(f"{name}: {np.mean(found):.1%} after {size * rounds} labels; by seed {np.round(found, 3)}")


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=("start-up", "accuracy"))
    arguments = parser.parse_args()
    if arguments.only != "accuracy":
        empty = Path(tempfile.mkdtemp())  # weights are cached by the hub client; the graphs are not compiled yet
        start_up(arguments.data / "caltech101", empty)
        shutil.rmtree(empty)
    for name in BUDGETS if arguments.only != "start-up" else ():
        accuracy(arguments, name)


if __name__ == "__main__":
    main()
