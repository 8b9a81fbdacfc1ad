"""Looking for the members of one class, or of the rarest tags, where they are needles in a haystack."""

from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, by_score
from whichnext.shared.contracts.wire import BOTH_TASKS
from whichnext.shared.options import NoOptions


class TargetOptions(NoOptions):
    target_class: str | None = None  # by default, the least labelled class that the model can recognise


def _select(query: Query) -> Iterator[Pick] | list[Pick]:
    evidence = query.evidence
    if query.options.target_class is not None:
        target = evidence.classes.index(query.options.target_class)
    elif evidence.tagged:
        return _rare_tags(query)
    else:
        counts = evidence.class_counts()
        unknowable = (counts == 0) & (not evidence.named)
        target = int(np.lexsort((evidence.probabilities.mean(axis=0), counts, unknowable))[0])
    chance, name = evidence.probabilities[:, target], evidence.classes[target]
    return by_score(query, chance, lambda i: f"Among the likeliest to be {name}, at {chance[i]:.0%}.")


def _rare_tags(query: Query) -> Iterator[Pick]:
    """A tag is worth 1 / (its labels + 1)². Each pick counts towards the tags that it probably has."""
    evidence = query.evidence
    chances, counts = evidence.probabilities, evidence.tag_counts.astype(np.float32)
    free = np.ones(len(chances), bool)
    while True:
        worth = (counts + 1) ** -2
        pick = int(np.where(free, chances @ worth, -1).argmax())
        tag = int(np.argmax(chances[pick] * worth))
        seen = evidence.tag_counts[tag]
        yield Pick(pick, f"Has {evidence.classes[tag]} at {chances[pick, tag]:.0%}, a tag seen on {seen} so far.")
        free[pick] = False
        counts += chances[pick]


RARE_CLASS = Strategy(
    "The likeliest members of a named class, or of the least labelled class or tags.",
    ("probabilities",),
    _select,
    TargetOptions,
    BOTH_TASKS,
)
