"""The default: the images whose labels would settle the most doubt across the pool."""

from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, rivals
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.evidence import Evidence
from whichnext.shared.contracts.wire import BOTH_TASKS

# Under a fixed camera a defect is a near duplicate of the good part, so the rest of a group is never ruled out.
DEFERRED = 0.25  # what is left of the worth of a labelled image's near duplicate

_SCOUT = "Fits no class well, and nothing like it is labelled yet; it may show a class that is missing."


def _select(query: Query) -> Iterator[Pick]:
    """Greedily the largest Σⱼ weightⱼ Cov(i, j)² / (Var(i) + noise), conditioning the covariance on each pick."""
    evidence = query.evidence
    covariance, weights = evidence.covariance, evidence.weights + 1e-12
    weights = (weights / weights.max()).astype(np.float32)
    variance, gain = np.diag(covariance).copy(), weights @ covariance**2
    updates = np.zeros((query.count, len(weights)), np.float32)
    free, repeated = np.ones(len(weights), bool), evidence.twins < 0
    alike, worth = evidence.near_held.copy(), np.where(evidence.near_labelled, DEFERRED, 1)
    for turn, scout in enumerate(evidence.scouts[: query.count].tolist()):
        allowed = next(some for some in (free & ~repeated & ~alike, free & ~repeated, free) if some.any())
        spread = np.maximum(variance, 1e-6) + evidence.noise
        scouting = scout >= 0 and allowed[scout] and variance[scout] > covariance[scout, scout] / 2
        pick = scout if scouting else int(np.where(allowed, worth * gain / spread, -np.inf).argmax())
        yield Pick(pick, _SCOUT if scouting else _reason(evidence, pick, repeated, alike))
        # Conditioning takes v vᵀ off the covariance; the gains follow without rebuilding it.
        earlier = updates[:turn]
        v = updates[turn] = (covariance[pick] - earlier[:, pick] @ earlier) / np.sqrt(spread[pick])
        weighted = weights * v
        gain += v * (v * (weighted @ v) - 2 * (covariance @ weighted - (earlier @ weighted) @ earlier))
        variance -= v**2
        free[pick] = False
        repeated |= evidence.twins == evidence.twins[pick]
        alike |= 2 - 2 * (evidence.features @ evidence.features[pick]) <= evidence.near


def _reason(evidence: Evidence, index: int, repeated: Array, alike: Array) -> str:
    if repeated[index]:
        return "A copy of a picture already asked about; no distinct one is left in view."
    if alike[index] or evidence.near_labelled[index]:
        return "Nearly the same as a picture already asked about, but a small difference may matter."
    if len(evidence.classes) < 2 - evidence.tagged or not (evidence.named or len(evidence.rounds)):
        return "Stands for a part of the pool that no label covers yet."
    if evidence.tagged:
        chances = evidence.scores[index]
        tag = int(np.argmax(chances * (1 - chances) / (evidence.tag_counts + 1) ** 0.5))
        seen = f"seen on {evidence.tag_counts[tag]} so far"
        return f"Has {evidence.classes[tag]} at {chances[tag]:.0%}, a tag {seen}; its tags settle images like it."
    best, second = rivals(evidence, evidence.scores[index])
    if evidence.doubt[index] >= 0.25 and (evidence.named or np.count_nonzero(evidence.class_counts()) > 1):
        return f"Could be {best} or {second}; its label settles images like it."
    if evidence.scores[index].max() < 0.5:
        return "Fits no class well so far; its label settles images like it."
    return f"Probably {best}, but its label would settle the most doubt about images like it."


AUTO = Strategy(
    "The default: the labels that would settle the most doubt across the pool.",
    ("posterior",),
    _select,
    tasks=BOTH_TASKS,
)
