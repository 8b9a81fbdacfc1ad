"""How many times more labels the best scikit-activeml strategy needs than `auto`."""

import numpy as np
from scipy.stats import gmean

from benchmarks import data, peer, protocol
from whichnext.services.model_training.geometry import fit_geometry
from whichnext.simulation.scoring import labels_to_reach
from whichnext.simulation.trial import draw_trial

SEEDS = range(5)


def our_accuracies(coordinator, dataset, config):
    """The mean over seeds, after each of RATIO_BATCHES."""
    steps = protocol.even_steps(dataset.labels, max(protocol.RATIO_BATCHES))
    budgets = [steps[number - 1] for number in protocol.RATIO_BATCHES]
    trials = [draw_trial(dataset.labels, seed) for seed in SEEDS]
    runs = [protocol.scores_at(coordinator, dataset, config, trial, steps, budgets) for trial in trials]
    return np.mean([[score.accuracy for score in run] for run in runs], axis=0)


def ratio(labels, ours, theirs):
    steps = np.array(protocol.even_steps(labels, protocol.PEER_BATCHES))
    needed = [labels_to_reach(steps, theirs, accuracy) or steps[-1] for accuracy in ours]
    return gmean(needed / steps[np.array(protocol.RATIO_BATCHES) - 1])


def ratios(arguments, coordinator, name):
    config = data.UNMERGED if arguments.unmerged else data.DEFAULT
    dataset, unmerged = data.load(arguments, name, config), data.load(arguments, name, data.UNMERGED)
    views = coordinator.backend.extraction.describe(data.DEFAULT.encoder_choice()).views

    def our_features(trial):
        vectors = unmerged.vectors.astype(np.float32)
        geometry = fit_geometry(views, vectors[trial.pool])
        return geometry.place(vectors).features[:, : geometry.own_width]

    named = our_accuracies(coordinator, dataset, config)
    hidden = our_accuracies(coordinator, dataset, config.model_copy(update={"use_names": False}))
    usual, usual_curve = peer.best(arguments.cache, dataset, peer.choices(name), lambda _: peer.standard(unmerged))
    strategies = dict.fromkeys((strategy, "given") for strategy, _ in peer.choices(name))
    same, same_curve = peer.best(arguments.cache, dataset, strategies, our_features)
    alike = our_accuracies(coordinator, unmerged, data.UNMERGED)
    found = [
        ratio(dataset.labels, *pair) for pair in ((named, usual_curve), (hidden, usual_curve), (alike, same_curve))
    ]
    at = np.array(protocol.RATIO_BATCHES) - 1
    print(f"{name}: with names {found[0]:.2f}, names hidden {found[1]:.2f}, same vectors {found[2]:.2f}")
    print(f"  ours {named.round(3)}, hidden {hidden.round(3)}")
    print(f"  {usual} {usual_curve[at].round(3)}, on our vectors {same[0]} {same_curve[at].round(3)}", flush=True)
    return found


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=data.SETS)
    parser.add_argument("--unmerged", action="store_true", help="our side too has `precision=int8`")
    arguments = parser.parse_args()
    with data.coordinator(arguments) as coordinator:
        means = gmean([ratios(arguments, coordinator, name) for name in arguments.sets])
    print("Geometric mean: with names {:.2f}, names hidden {:.2f}, same vectors {:.2f}".format(*means))


if __name__ == "__main__":
    main()
