"""Calibration error and log loss of `auto` on held-out images, beside temperature-scaled logistic regression."""

import warnings

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from benchmarks import data, peer, protocol
from whichnext.simulation.replay import Replay
from whichnext.simulation.scoring import score
from whichnext.simulation.trial import draw_trial

PER_CLASS = (5, 10, 20)


def calibrated_logistic(vectors, labels, asked, test):
    """The temperature comes from five-fold cross-validation. A class without labels gets a thousandth of the mass."""
    classes = labels.max() + 1

    def logits(train, rows):
        found = np.full((len(rows), classes), -np.inf)
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(C=100, max_iter=300).fit(vectors[train], labels[train])
        found[:, model.classes_] = model.predict_log_proba(vectors[rows])
        return found

    folds = list(KFold(5, shuffle=True, random_state=0).split(asked))
    held = np.vstack([logits(asked[train], asked[out]) for train, out in folds])
    truth = labels[np.concatenate([asked[out] for _, out in folds])]
    usable = np.flatnonzero(np.isfinite(held[np.arange(len(truth)), truth]))
    factor = max(np.geomspace(0.2, 5, 41), key=lambda f: log_softmax(f * held, axis=1)[usable, truth[usable]].sum())
    return 0.999 * softmax(factor * logits(asked, test), axis=1) + 0.001 / classes


def measure(coordinator, dataset, standard, seed, chosen):
    """For each label count: our error and loss, then the peer's, both on the same labels."""
    labels, rows = dataset.labels, []

    def add(replay, trial):
        vectors = peer.prepared(standard, "centred", trial.pool)
        theirs = score(0, labels[trial.test], calibrated_logistic(vectors, labels, np.array(replay.asked), trial.test))
        rows.append([value for one in (replay.score(), theirs) for value in (one.calibration_error, one.log_loss)])

    if chosen:
        budgets, trial = [count * len(dataset.classes) for count in PER_CLASS], draw_trial(labels, seed)
        with Replay(coordinator, dataset, data.DEFAULT, trial) as replay:
            for step in protocol.growing_steps(labels, budgets):
                replay.label_up_to(step)
                if step in budgets:
                    add(replay, trial)
    for count in () if chosen else PER_CLASS:
        trial = draw_trial(labels, seed, start_per_class=count)
        with Replay(coordinator, dataset, data.DEFAULT, trial) as replay:
            add(replay, trial)
    return rows


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    print(f"Rows: {PER_CLASS} labels a class. Columns: our calibration error and log loss, then the peer's.")
    with data.coordinator(arguments) as coordinator:
        for chosen in (True, False):
            by_set = []
            for name in data.SETS:
                dataset, standard = data.load(arguments, name), peer.standard(data.load(arguments, name, data.UNMERGED))
                by_set.append(
                    np.mean([measure(coordinator, dataset, standard, seed, chosen) for seed in arguments.seeds], axis=0)
                )
                print(name, by_set[-1].round(3).tolist(), flush=True)
            print("Mean,", "labels chosen by auto:" if chosen else "equally many of each class, at random:")
            print(np.mean(by_set, axis=0).round(3))


if __name__ == "__main__":
    main()
