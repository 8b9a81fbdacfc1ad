"""How many labels pass before a class that is not in the list, and is 1% of the pool, is first offered."""

from dataclasses import replace

import numpy as np

from benchmarks import data, protocol
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial


def without(dataset, missing):
    """The set with that class off its list. Its images get another label, which must never be used."""
    labels = np.maximum(dataset.labels - (dataset.labels >= missing), 0)
    return replace(dataset, labels=labels, classes=np.delete(dataset.classes, missing).tolist())


def first_offer(coordinator, dataset, missing, seed):
    """Its place among all the images offered, and the mean of that place under random sampling."""
    trial, listed = draw_trial(dataset.labels, seed), without(dataset, missing)
    trial = protocol.thinned(dataset.labels, trial, missing, np.random.default_rng([seed, missing]))
    with Replay(coordinator, listed, data.DEFAULT, replace(trial, answers=listed.labels)) as replay:
        while missing not in (offered := dataset.labels[replay.asked].tolist()):
            replay.label_up_to(len(replay.asked) + protocol.batch_size(dataset.labels))
    return offered.index(missing) + 1, (len(trial.pool) + 1) / (np.sum(dataset.labels[trial.pool] == missing) + 1)


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=("scene15", "rsscn7"))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    with data.coordinator(arguments) as coordinator:
        for name in arguments.sets:
            dataset = data.load(arguments, name)
            classes = range(len(dataset.classes))
            runs = [[first_offer(coordinator, dataset, one, seed) for seed in arguments.seeds] for one in classes]
            ours, random = np.moveaxis(runs, 2, 0)
            print(f"{name}: mean {ours.mean():.1f}, median {np.median(ours):.0f}; random needs {random.mean():.1f}")
            print(f"  within a third of that: {np.mean(ours <= random / 3):.0%} of {ours.size} runs")
            print("  " + ", ".join(f"{dataset.classes[one]} {ours[one].mean():.0f}" for one in classes), flush=True)


if __name__ == "__main__":
    main()
