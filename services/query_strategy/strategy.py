"""What a strategy is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from whichnext.shared.arrays import Array, best_two, largest
from whichnext.shared.contracts.evidence import Evidence, Need
from whichnext.shared.contracts.wire import Task
from whichnext.shared.options import NoOptions


class Pick(NamedTuple):
    candidate: int  # its position in the evidence
    reason: str


@dataclass(frozen=True)
class Query:
    evidence: Evidence
    count: int  # never more than there are candidates
    random: np.random.Generator
    options: Any  # an instance of the strategy's `options`


@dataclass(frozen=True)
class Strategy:
    description: str
    needs: tuple[Need, ...]
    select: Callable[[Query], Iterable[Pick]]  # best first, no candidate twice; only `count` are drawn from it
    options: type[NoOptions] = NoOptions
    tasks: tuple[Task, ...] = ("single",)


def by_score(query: Query, scores: Array, reason: Callable[[int], str]) -> list[Pick]:
    """The candidates with the highest scores."""
    return [Pick(index, reason(index)) for index in largest(scores, query.count).tolist()]


def rivals(evidence: Evidence, scores: Array) -> tuple[str, str]:
    """The names of the two best classes in one row of scores."""
    first, second = best_two(scores[None])
    return evidence.classes[first[0]], evidence.classes[second[0]]


def odds(evidence: Evidence, index: int) -> str:
    """Such as "cat 48%, dog 45%": the two best classes, or the two most doubtful tags."""
    row = evidence.probabilities[index]
    shown = largest(row * (1 - row) if evidence.tagged else row, 2)
    return ", ".join(f"{evidence.classes[label]} {row[label]:.0%}" for label in shown)
