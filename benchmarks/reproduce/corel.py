"""Many tags for each image on Corel5K: the whole training split, and active against random selection."""

from dataclasses import replace

import numpy as np

from benchmarks import data
from benchmarks.reproduce import output
from whichnext.simulation.replay import Replay
from whichnext.simulation.scoring import labels_to_reach
from whichnext.simulation.trial import draw_trial

PUBLISHED = {"logistic": "0.46, 0.64, 0.531", "hinge": "0.45, 0.61, 0.515", "auto": ""}
BATCH = 25
POINTS = (100, 200, 300, 400, 500, 700, 1000)
TOP = 5
TAGS = data.DEFAULT.model_copy(update={"task": "multi"})


def add_options(parser):
    parser.add_argument("--corel-seeds", type=int, default=5)
    parser.add_argument("--corel-parts", nargs="+", default=("whole", "active"))
    parser.add_argument("--corel-validate", action="store_true", help="score on training images, to choose settings")


def load(arguments):
    """Only the 260 tags that occur in both splits."""
    dataset = data.load(arguments, "corel5k", TAGS)
    kept = np.isin(dataset.classes, (arguments.data / "corel5k" / "tags260.txt").read_text().split())
    return replace(dataset, labels=dataset.labels[:, kept], classes=np.array(dataset.classes)[kept].tolist())


def trial_of(arguments, dataset, seed):
    trial = draw_trial(dataset.labels, seed, test=dataset.test)
    if not arguments.corel_validate:
        return trial
    held, pool = np.split(np.random.default_rng(seed).permutation(trial.pool), [len(trial.test)])
    return replace(trial, pool=np.sort(pool), test=np.sort(held))


def whole(arguments, coordinator, dataset):
    rows = []
    for learner, published in PUBLISHED.items():
        trial = trial_of(arguments, dataset, 0)
        config = TAGS.model_copy(update={"learner": learner})
        with Replay(
            coordinator, dataset, config, replace(trial, start=np.random.default_rng(0).permutation(trial.pool))
        ) as replay:
            top, own = replay.score(TOP), replay.score()
        rows.append(
            [
                f"`{learner}`",
                f"{top.precision:.2f}",
                f"{top.recall:.2f}",
                f"{top.f1:.4f}",
                top.recalled,
                f"{own.f1:.3f}",
                published,
            ]
        )
    output.table(
        "Corel5K, all labels", ["Learner", "P", "R", "F1", "N+", "F1 at its thresholds", "Published P, R, F1"], rows
    )


def curve(coordinator, dataset, config, trial):
    found = []
    with Replay(coordinator, dataset, config, trial) as replay:
        for step in POINTS if config.strategy == "random" else range(BATCH, POINTS[-1] + 1, BATCH):
            replay.label_up_to(step)
            if step in POINTS:
                found.append(replay.score(TOP).f1)
    return found


def active(arguments, coordinator, dataset):
    sides = {
        "`auto`": {},
        "`rare-class`": {"strategy": "rare-class"},
        "`random`": {"strategy": "random"},
        "`auto`, names hidden": {"use_names": False},
        "`random`, names hidden": {"strategy": "random", "use_names": False},
        "`random` with `logistic`": {"strategy": "random", "learner": "logistic"},
    }
    trials = [trial_of(arguments, dataset, seed) for seed in range(arguments.corel_seeds)]
    curves = {
        name: np.array([curve(coordinator, dataset, TAGS.model_copy(update=change), trial) for trial in trials])
        for name, change in sides.items()
    }
    rows = [
        [name, *(f"{value:.3f}" for value in runs.mean(axis=0)), f"{runs.std(axis=0).mean():.3f}"]
        for name, runs in curves.items()
    ]
    output.table("Corel5K, F1 by labels", ["Selection", *POINTS, "Deviation over seeds"], rows)
    for ours, theirs in (
        ("`auto`", "`random`"),
        ("`auto`, names hidden", "`random`, names hidden"),
        ("`auto`", "`random` with `logistic`"),
    ):
        needed = labels_to_reach(np.array(POINTS), curves[ours].mean(axis=0), curves[theirs].mean(axis=0)[-1])
        print(f"{ours} reaches the F1 of {theirs} at {POINTS[-1]} labels with {needed and round(needed)}")
    with output.plot(arguments, "corel") as (axes,):
        for name, runs in curves.items():
            axes.plot(
                POINTS, runs.mean(axis=0), "--" if "random" in name else "-", marker=".", label=name.replace("`", "")
            )
        axes.set(xlabel="Labels", ylabel=f"F1 of the {TOP} best tags")
        axes.legend(frameon=False)


def run(arguments):
    dataset = load(arguments)
    with data.coordinator(arguments) as coordinator:
        for part in arguments.corel_parts:
            {"whole": whole, "active": active}[part](arguments, coordinator, dataset)
