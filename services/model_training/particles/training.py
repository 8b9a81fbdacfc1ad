"""From pictures with boxes to a detector and its threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from whichnext.services.model_training.particles import boxes
from whichnext.services.model_training.particles.channels import FEATURES, PATCH
from whichnext.services.model_training.particles.detector import Detector
from whichnext.services.model_training.particles.samples import Example, Sampler
from whichnext.services.model_training.particles.scorers import Boosted, Scorer, Subspace
from whichnext.shared.api.detection import DetectorSettings, Quality
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid

_MINING = (8, 4, 2)  # the stumps that mine in each round, as a divisor of the final number
_HOLD_EVERY = 5
_RIDGE = 0.3


def train(
    examples: Sequence[Example], shapes: Array, settings: DetectorSettings, seed: int
) -> tuple[Detector, Quality | None]:
    """The threshold is chosen on every fifth picture, which the rest of training does not see."""
    random = np.random.default_rng(seed)
    taught, held = split(examples, random)
    sampler = Sampler(taught, shapes, settings.mirror, random)
    objects, outlines, offsets = sampler.objects(PATCH if settings.method == "pca" else FEATURES)
    scorer: Scorer
    if settings.method == "pca":
        scorer = Subspace.fit(objects, settings.components)
    else:
        scorer = Boosted.fit(objects, mined(sampler, objects, settings.stumps), settings.stumps, random)
    detector, quality = _calibrated(Detector(shapes, scorer, _ridge(outlines, offsets)), held or taught)
    return detector, quality if held else None


def split(examples: Sequence[Example], random: np.random.Generator) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and those held out: none, unless they would have some boxes and leave most."""
    order = sorted(random.permutation(len(examples)), key=lambda index: not len(examples[index].plain))
    spare = set(order[_HOLD_EVERY - 1 :: _HOLD_EVERY])
    held = [examples[index] for index in sorted(spare)]
    if not 10 <= sum(len(one.plain) for one in held) <= sum(len(one.plain) for one in examples) / 2:
        return [*examples], []
    return [one for index, one in enumerate(examples) if index not in spare], held


def mined(sampler: Sampler, objects: Array, stumps: int) -> Array:
    """Random background, and then the mistakes of ever longer sums of stumps."""
    background = sampler.background(None)
    if not len(background):
        raise Invalid("Its boxes leave no background to learn from. Add an image with an empty list of boxes.")
    for divisor in _MINING:
        scorer = Boosted.fit(objects, background, max(stumps // divisor, 1), sampler.random)
        background = np.vstack([background, sampler.background(scorer)])
    return background


def judged(detector: Detector, examples: Sequence[Example]) -> tuple[Array, Array]:
    """The raw score of every box found, and whether it is right."""
    scores, outcomes = [], []
    for example in examples:
        found, raw = detector.search(example.picture, -np.inf, most=10 * len(example.boxes) + 100)
        scores.append(raw)
        outcomes.append(boxes.match(found, example.boxes, example.difficult))
    outcome = np.concatenate(outcomes)
    return np.concatenate(scores)[outcome >= 0], outcome[outcome >= 0] == 1


def _calibrated(detector: Detector, examples: Sequence[Example]) -> tuple[Detector, Quality]:
    scores, right = judged(detector, examples)
    total = sum(len(example.plain) for example in examples)
    if right.any():
        lowest = min(scores[right].min(), scores[~right].max() if not right.all() else 0) - 1e-3
        cuts = np.linspace(lowest, np.quantile(scores[right], 0.9), 200)
        hits, found = (len(some) - np.searchsorted(np.sort(some), cuts) for some in (scores[right], scores))
        # Smoothing F1 finds the middle of a gap, and keeps one lucky box from deciding.
        f1 = gaussian_filter1d(2 * hits / (found + total), 10, mode="nearest")
        threshold = float(np.median(cuts[f1 >= f1.max() - 0.002]))
        lead = np.median(scores[right & (scores >= threshold)]) - threshold
        detector = replace(detector, threshold=threshold, softness=max(float(lead) / 3, 1e-3))
    kept = right[scores >= detector.threshold]
    precision = float(kept.mean()) if len(kept) else None
    return detector, Quality(images=len(examples), boxes=total, precision=precision, recall=kept.sum() / total)


def _ridge(features: Array, targets: Array) -> Array:
    """[features + 1, targets], with the intercept last."""
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-2
    standard = (features - mean) / deviation
    gram = (standard.T @ standard).astype(np.float64) + _RIDGE * len(features) * np.eye(len(mean))
    weights = np.linalg.solve(gram, standard.T @ (targets - targets.mean(axis=0))) / deviation[:, None]
    return np.vstack([weights, targets.mean(axis=0) - mean @ weights])
