"""What merging tokens costs in accuracy: both precisions of SigLIP2 get the same labels, seed by seed.

The images on which the levers were chosen are left out.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks import data
from whichnext.shared.arrays import unit
from whichnext.simulation.labelled_files import labelled_files
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial

LABELS_A_CLASS = (1, 3, 10)
PRECISIONS = ("int8", "merged")


def tuning_part(paths):
    return sorted(paths)[::10]


def tuning_sample(folder, each):
    parts = [tuning_part(labelled_files(folder / name).files.values()) for name in data.SETS]
    return [part[index] for part in parts for index in np.random.default_rng(0).permutation(len(part))[:each]]


def unseen(arguments, name, precision):
    paths = [*labelled_files(arguments.data / name).files.values()]
    dataset = data.load(arguments, name, data.DEFAULT.model_copy(update={"encoder_options": {"precision": precision}}))
    tuned = set(tuning_part(paths))
    rows = [row for row, path in enumerate(paths) if path not in tuned]
    return replace(dataset, vectors=dataset.vectors[rows], labels=dataset.labels[rows])


def scores(coordinator, dataset, use_names, seed, chosen):
    """[budgets, 2]: plain and balanced accuracy. Unless the strategy has `chosen` them, the labels are random."""
    trial, found = draw_trial(dataset.labels, seed), []
    order = np.random.default_rng(seed).permutation(trial.pool)
    with Replay(coordinator, dataset, data.DEFAULT.model_copy(update={"use_names": use_names}), trial) as replay:
        for count in len(dataset.classes) * np.array(LABELS_A_CLASS):
            if chosen:
                replay.label_up_to(count)
            else:
                replay.answer(order[len(replay.asked) : count].tolist())
            score = replay.score()
            found.append((score.accuracy, score.balanced_accuracy) if score else (0, 0))
    return 100 * np.array(found)


def change(differences):
    """Of [seeds], with its 95% interval."""
    return f"{differences.mean():+.2f} ± {stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences):.2f}"


def row(title, use_names, found):
    """`found` is [precisions, seeds, budgets, 2]."""
    gaps = found[1] - found[0]
    cells = [title, "yes" if use_names else "no", *(f"{side[..., 0].mean():.2f}" for side in found)]
    cells += [*map(change, gaps.mean(axis=1).T), " / ".join(f"{gap:+.2f}" for gap in gaps[..., 0].mean(axis=0))]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=data.SETS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--chosen", action="store_true", help="each side's strategy chooses as many labels")
    arguments = parser.parse_args()
    pairs = {name: [unseen(arguments, name, precision) for precision in PRECISIONS] for name in arguments.sets}
    for name, pair in pairs.items():
        cosines = np.prod([unit(side.vectors[:, :768].astype(np.float32)) for side in pair], axis=0).sum(axis=1)
        print(f"{name}: cosine between the two, mean {cosines.mean():.4f}, least {cosines.min():.3f}")
    print(f"| Set | Names | int8 | merged | Change | In balanced accuracy | At {LABELS_A_CLASS} labels a class |")
    print("|---" * 7 + "|")
    seeds = range(arguments.seeds)
    with data.coordinator(arguments) as coordinator:
        for use_names in (True, False):
            by_set = []
            for name, pair in pairs.items():
                runs = [
                    [scores(coordinator, side, use_names, seed, arguments.chosen) for seed in seeds] for side in pair
                ]
                by_set.append(np.array(runs))
                row(name, use_names, by_set[-1])
            row("mean", use_names, np.mean(by_set, axis=0))


if __name__ == "__main__":
    main()
