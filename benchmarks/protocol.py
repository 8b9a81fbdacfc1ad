"""The batches, budgets and hard conditions that both sides of a label-efficiency comparison share."""

from dataclasses import replace

import numpy as np

from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial

PEER_BATCHES = 40
RATIO_BATCHES = (2, 4, 8, 16)


def batch_size(labels):
    classes = labels.max() + 1
    return int(classes // 4 if classes > 50 else max(5, classes // 2))


def even_steps(labels, batches):
    """The label count after each of so many equal batches."""
    return [batch_size(labels) * (index + 1) for index in range(batches)]


def doubling_budgets(labels, pool_size):
    """From 3 labels a class, doubling, and last of all half the pool."""
    budget, budgets = 3 * int(labels.max() + 1), []
    while budget < pool_size // 2:
        budgets.append(budget)
        budget *= 2
    return [*budgets, pool_size // 2]


def growing_steps(labels, budgets):
    """Label counts that pass through every budget, in batches of up to a third of the labels so far."""
    steps = [0]
    for budget in budgets:
        while steps[-1] < budget:
            steps.append(min(budget, steps[-1] + max(batch_size(labels), steps[-1] // 3)))
    return steps[1:]


def hard_trial(labels, seed, condition):
    """`noisy` makes 10% of answers wrong; `rare` thins one class, by the seed, to 1% of the pool."""
    trial = draw_trial(labels, seed, noise=0.1 if condition == "noisy" else 0.0)
    if condition != "rare":
        return trial
    random = np.random.default_rng(seed)
    rare = random.integers(labels.max() + 1)
    if np.mean(labels == rare) > 0.5:  # without its majority class, the pool would be smaller than the budgets
        rare = (rare + 1) % (labels.max() + 1)
    return thinned(labels, trial, rare, random)


def thinned(labels, trial, rare, random):
    """With that class cut down to 1% of the pool."""
    members = trial.pool[labels[trial.pool] == rare]
    keep = max(1, round((len(trial.pool) - len(members)) / 99))
    return replace(trial, pool=np.setdiff1d(trial.pool, random.permutation(members)[keep:]))


def scores_at(coordinator, dataset, config, trial, steps, budgets):
    """Our scores at those of the label counts in `steps` that are among `budgets`."""
    found = []
    with Replay(coordinator, dataset, config, trial) as replay:
        for step in steps:
            replay.label_up_to(step)
            if step in budgets:
                found.append(replay.score())
    return found
