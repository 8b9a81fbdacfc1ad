"""GentleBoost against the PCA detector on the blood smears of BCCD."""

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.reproduce.committees import spread
from benchmarks.reproduce.output import plot, table
from whichnext.cli import voc_folder
from whichnext.services.coordinator.detection.boxes import teaching
from whichnext.services.model_training.particles import boxes, training, windows
from whichnext.services.model_training.particles.channels import FEATURES
from whichnext.services.model_training.particles.samples import BACKGROUND, Example
from whichnext.shared.api.detection import DetectorSettings

LABELS = {"Platelets": "platelets", "WBC": "white cells"}
STUMPS = (1, 4, 16, 64, 256)
SEEDS = 3
DRAWN = 20  # random windows from each size of each picture


def add_options(parser):
    parser.add_argument("--bccd-val", action="store_true", help="learn from train and score val, to try out settings")


def examples(folder, split, label, shapes=None):
    """Those of one split, and the shapes that the service would look for."""
    found = []
    for image, path in voc_folder.read(folder, split):
        size = image.width, image.height
        mine = [teaching([*vars(box).values()], size) for box in image.boxes if box.label == label]
        found.append((path, np.reshape([e for e, _ in mine], (-1, 4)), ~np.array([p for _, p in mine], bool)))
    if shapes is None:
        shapes = windows.shapes_for(np.vstack([edges[~difficult] for _, edges, difficult in found]))
    return [Example(windows.Picture.read(path.read_bytes(), [shapes]), *rest) for path, *rest in found], shapes


def patches(tested, shapes):
    """Yields a tile, cells of it, and their kind.

    An `object` is the window that best fits a box. `random` background overlaps no box of the label by 0.3 or more.
    `near` is background that overlaps one by at least 0.1, and so shows a part of the object.
    """
    random = np.random.default_rng(0)
    for example in tested:
        tiles = [(tile, tile.cells()) for tile in windows.tiles(example.picture, shapes)]
        fits = [boxes.overlap(tile.boxes(cells)[:, None], example.boxes) for tile, cells in tiles]
        levels = np.argmax([fit.max(axis=0) for fit in fits], axis=0)
        for level, ((tile, cells), fit) in enumerate(zip(tiles, fits, strict=True)):
            most = fit.max(axis=1, initial=0)
            yield tile, cells[fit.argmax(axis=0)[(levels == level) & ~example.difficult]], "object"
            yield tile, random.permutation(cells[most < BACKGROUND])[:DRAWN], "random"
            yield tile, random.permutation(cells[(most >= 0.1) & (most < BACKGROUND)])[:DRAWN], "near"


def patch_scores(boosted, baseline, tested):
    """Each window's kind, and its score by every scorer. The cascade is off, so that every window has one."""
    kinds, scores = [], []
    for tile, cells, kind in patches(tested, boosted.shapes):
        rows = tile.rows(cells, FEATURES)
        sums = [boosted.scorer.stumps[:count].scores(rows)[:, 0] for count in STUMPS]
        scores.append([*sums, baseline.scorer.scores(tile, cells)])
        kinds += [kind] * len(cells)
    return np.array(kinds), dict(
        zip([*(f"{n} stump{'s' * (n > 1)}" for n in STUMPS), "PCA"], np.hstack(scores), strict=True)
    )


def box_figures(detector, tested):
    """Precision and recall at the detector's own threshold, and average precision."""
    scores, right = training.judged(detector, tested)
    total, kept, ranked = (
        sum(len(one.plain) for one in tested),
        right[scores >= detector.threshold],
        right[(-scores).argsort()],
    )
    precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return 100 * np.array([kept.sum() / max(len(kept), 1), kept.sum() / total, precisions[ranked].sum() / total])


def against(kinds, scores, background):
    chosen = np.isin(kinds, ["object", background])
    return kinds[chosen] == "object", scores[chosen]


def run(arguments):
    folder, splits = arguments.data / "bccd", ("train", "val") if arguments.bccd_val else ("trainval", "test")
    areas, found = [], []
    with plot(arguments, "particles", len(LABELS)) as panels:
        for axes, (label, name) in zip(panels, LABELS.items(), strict=True):
            taught, shapes = examples(folder, splits[0], label)
            tested, _ = examples(folder, splits[1], label, shapes)
            detectors = {
                method: [training.train(taught, shapes, DetectorSettings(method=method), s)[0] for s in range(SEEDS)]
                for method in ("gentleboost", "pca")
            }
            for method, each in detectors.items():
                figures = np.array([box_figures(detector, tested) for detector in each])
                found.append([name, sum(len(one.plain) for one in tested), method, *map(spread, figures.T)])
            runs = [patch_scores(*pair, tested) for pair in zip(*detectors.values(), strict=True)]
            kinds, first = runs[0]
            for background in ("random", "near"):
                means = [
                    np.mean([roc_auc_score(*against(kinds, run[s], background)) for _, run in runs]) for s in first
                ]
                areas.append([name, f"{np.sum(kinds == background):,} {background}", *(f"{x:.4f}" for x in means)])
            for scorer, scores in first.items():
                false, true, _ = roc_curve(kinds == "object", scores)
                axes.plot(false, true, label=scorer, **({"color": "black", "ls": "--"} if scorer == "PCA" else {}))
            axes.set_xscale("symlog", linthresh=1e-3)
            axes.set(title=name, xlabel="False-positive rate", ylabel="True-positive rate", xlim=(0, 1))
        panels[-1].legend(frameon=False, loc="lower right")
    over = f"BCCD {splits[1]}, over {SEEDS} seeds"
    table(f"{over}: mean area under the patch ROC curve", ["Object", "Background", *first], areas)
    table(
        f"{over}: boxes at an overlap of 0.5, in %", ["Object", "Boxes", "Method", "Precision", "Recall", "AP"], found
    )
