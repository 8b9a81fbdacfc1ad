"""Whether `auto` is ever worse than the best scikit-activeml strategy, in balanced accuracy, under hard conditions."""

from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks import data, peer, protocol
from whichnext.simulation.trial import draw_trial

SEEDS = range(10)
CONDITIONS = ("clean", "shuffled", "absent", "noisy", "rare")
ABSENT_NAMES = ("other", "person", "parking lot", "scratch", "garden")


def renamed(dataset, condition, seed):
    """`shuffled` gives every class another's name; `absent` names a class that has no images."""
    if condition == "shuffled":
        order = np.random.default_rng(seed).permutation(len(dataset.classes))
        wrong = dict(zip(order, np.roll(order, 1), strict=True))
        return replace(dataset, classes=[dataset.classes[wrong[index]] for index in range(len(order))])
    if condition == "absent":
        return replace(dataset, classes=[*dataset.classes, ABSENT_NAMES[seed % len(ABSENT_NAMES)]])
    return dataset


def ours(coordinator, dataset, trial, steps, budgets):
    scores = protocol.scores_at(coordinator, dataset, data.DEFAULT, trial, steps, budgets)
    return [score.balanced_accuracy for score in scores]


def compare(arguments, coordinator, name):
    dataset = data.load(arguments, name)
    labels, vectors = dataset.labels, peer.standard(data.load(arguments, name, data.UNMERGED))
    budgets = protocol.doubling_budgets(labels, len(draw_trial(labels, 0).pool))
    steps = protocol.growing_steps(labels, budgets)

    def theirs(trials, choice):
        curves = np.array([peer.curve(arguments.cache, vectors, labels, trial, steps, *choice) for trial in trials])
        return curves[:, [steps.index(budget) for budget in budgets], 1]

    for condition in ("clean",) if name in data.TABLES else arguments.conditions:
        trials = [protocol.hard_trial(labels, seed, condition) for seed in SEEDS]
        if name in data.TABLES:
            choice = max(peer.choices(name), key=lambda option, trials=trials: theirs(trials, option).mean())
        else:
            choice, _ = peer.best(arguments.cache, dataset, peer.choices(name), lambda _: vectors)
        mine = [ours(coordinator, renamed(dataset, condition, trial.seed), trial, steps, budgets) for trial in trials]
        lead = 100 * (mine - theirs(trials, choice))
        half = stats.t.ppf(0.975, len(SEEDS) - 1) * stats.sem(lead)
        points = "  ".join(f"{n}: {m:+.1f}±{h:.1f}" for n, m, h in zip(budgets, lead.mean(axis=0), half, strict=True))
        verdict = "HARM" if np.any(lead.mean(axis=0) + half < -1) else "no harm"
        print(f"{name}, {condition}, against {' '.join(choice)}: {verdict}  {points}", flush=True)


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=data.SETS + data.TABLES)
    parser.add_argument("--conditions", nargs="+", default=CONDITIONS, choices=CONDITIONS)
    arguments = parser.parse_args()
    with data.coordinator(arguments) as coordinator:
        for name in arguments.sets:
            compare(arguments, coordinator, name)


if __name__ == "__main__":
    main()
