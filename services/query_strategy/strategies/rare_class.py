"""Looking for the members of one class, in pools where it is a needle in a haystack."""

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, by_score
from whichnext.shared.options import NoOptions


class TargetOptions(NoOptions):
    target_class: str | None = None  # by default, the least labelled class that the model can recognise


def _select(query: Query) -> list[Pick]:
    evidence = query.evidence
    if query.options.target_class is None:
        counts = evidence.class_counts()
        unknowable = (counts == 0) & (not evidence.named)
        target = int(np.lexsort((evidence.probabilities.mean(axis=0), counts, unknowable))[0])
    else:
        target = evidence.classes.index(query.options.target_class)
    chance, name = evidence.probabilities[:, target], evidence.classes[target]
    return by_score(query, chance, lambda i: f"Among the likeliest to be {name}, at {chance[i]:.0%}.")


RARE_CLASS = Strategy(
    "The likeliest members of a named class, or of the least labelled.", ("probabilities",), _select, TargetOptions
)
