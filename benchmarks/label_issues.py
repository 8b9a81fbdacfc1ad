"""Finding 10% of flipped labels, beside the best of cleanlab's rankings on the same vectors."""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks import cleanlab_peer, data
from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.inspection import label_issues
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def ours(coordinator, dataset, trial):
    """Every label's score; the seconds to fit the model, geometry included; and those for the first page then."""
    trial = replace(trial, start=np.random.default_rng(trial.seed).permutation(trial.pool))
    with Replay(coordinator, dataset, data.DEFAULT, trial) as replay:
        asking = coordinator.backend, coordinator.trainer, replay.project
        _, fitting = timed(lambda: coordinator.trainer.version(replay.project, complete=True))
        _, ranking = timed(lambda: label_issues.find(*asking, 100, Links(b"")))
        scores = np.zeros(len(trial.pool))
        for issue in label_issues.find(*asking, len(scores), Links(b"")).items:
            scores[int(issue.id)] = issue.score
    return scores, fitting, ranking


def compare(arguments, coordinator, name):
    dataset = data.load(arguments, name)
    trials = [draw_trial(dataset.labels, seed, test_share=0, noise=0.1) for seed in arguments.seeds]
    forms = cleanlab_peer.forms(dataset)
    theirs = cleanlab_peer.precisions(arguments.cache, dataset, forms, trials)
    form, penalty, method = best = max(theirs, key=theirs.get)
    runs = []
    for trial in trials:
        scores, *seconds = ours(coordinator, dataset, trial)
        seconds.append(timed(lambda t=trial: cleanlab_peer.qualities(forms[form], t.answers, penalty, [method]))[1])
        runs.append([average_precision_score(trial.answers != dataset.labels, scores), *seconds])
    fitting, ranking, peer = np.median(runs, axis=0)[1:]
    standard = max(value for choice, value in theirs.items() if choice[0] == "standard")
    print(f"{name}: ours {np.mean(runs, axis=0)[0]:.4f}, cleanlab {theirs[best]:.4f} {best}, standard {standard:.4f}")
    print(f"  {ranking:.3f} s against {peer:.3f} s, {peer / ranking:.1f}x; the model took {fitting:.2f} s", flush=True)


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=(*data.SETS, *data.TABLES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    with data.coordinator(arguments) as coordinator:
        for name in arguments.sets:
            compare(arguments, coordinator, name)


if __name__ == "__main__":
    main()
