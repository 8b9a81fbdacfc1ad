"""What /predict flags as fitting no class, and the drift distance: on ordinary images, a new class, another set."""

from dataclasses import replace

import numpy as np

from benchmarks import data, protocol
from benchmarks.missing_class import without
from whichnext.services.coordinator.models import predictions
from whichnext.services.coordinator.models.predictions import Encoded
from whichnext.shared.contracts.training import NOVEL
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial


def judged(coordinator, replay, vectors):
    """The share that is flagged, and the mean distance."""
    version = coordinator.trainer.version(replay.project, complete=True)
    scored = predictions.score(coordinator.backend, version, Encoded([], list(vectors)))
    return np.mean([one.novelty >= NOVEL for one in scored]), np.mean([one.distance for one in scored])


def run(coordinator, dataset, foreign, seed):
    """One class, by the seed, is in neither the list nor the pool. After 5 labels a class, and with all labelled."""
    trial, counts = draw_trial(dataset.labels, seed), np.bincount(dataset.labels)
    missing = np.random.default_rng(seed).choice(np.flatnonzero(counts < len(dataset.labels) / 2))
    listed, new = without(dataset, missing), dataset.labels == missing
    trial = replace(trial, pool=trial.pool[~new[trial.pool]], answers=listed.labels)
    groups = [dataset.vectors[trial.test[~new[trial.test]]][:1000], dataset.vectors[new][:300], *foreign]
    with Replay(coordinator, listed, data.DEFAULT, trial) as replay:
        for step in protocol.growing_steps(listed.labels, [5 * len(listed.classes)]):
            replay.label_up_to(step)
        early = [judged(coordinator, replay, vectors) for vectors in groups]
        replay.answer(np.setdiff1d(trial.pool, replay.asked).tolist())
        return early, [judged(coordinator, replay, vectors) for vectors in groups]


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=(*data.SETS, "usps"))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    print("Percent flagged of ordinary images, of a new class, and of the next set; then their mean distance")
    with data.coordinator(arguments) as coordinator:
        for name in arguments.sets:
            others = [data.SETS[(data.SETS.index(name) + 1) % len(data.SETS)]] if name in data.SETS else []
            dataset, foreign = data.load(arguments, name), [data.load(arguments, one).vectors[::10] for one in others]
            early, late = np.mean([run(coordinator, dataset, foreign, seed) for seed in arguments.seeds], axis=0)
            flagged = f"5 labels a class {(100 * early[:, 0]).round(1)}, all labelled {(100 * late[:, 0]).round(1)}"
            print(f"{name}: {flagged}; {early[:, 1].round(2)}", flush=True)


if __name__ == "__main__":
    main()
