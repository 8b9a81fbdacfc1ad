"""Strategies that score each candidate by the model's own probabilities (Settles, 2009)."""

import numpy as np
from pydantic import Field
from scipy.special import entr

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, by_score, odds
from whichnext.shared.arrays import Array, margin
from whichnext.shared.contracts.evidence import Need
from whichnext.shared.contracts.wire import BOTH_TASKS
from whichnext.shared.options import NoOptions


def entropy(probabilities: Array) -> Array:
    return np.asarray(entr(probabilities).sum(axis=-1))


def _least_confidence(query: Query) -> list[Pick]:
    p = query.evidence.probabilities
    scores = -(np.log(np.maximum(p, 1 - p)).sum(axis=1) if query.evidence.tagged else p.max(axis=1))
    return by_score(query, scores, lambda i: f"Lowest confidence: {odds(query.evidence, i)}.")


def _margin(query: Query) -> list[Pick]:
    scores = -margin(query.evidence.probabilities, tagged=query.evidence.tagged)
    return by_score(query, scores, lambda i: f"Narrowest margin: {odds(query.evidence, i)}.")


def _entropy(query: Query) -> list[Pick]:
    p = query.evidence.probabilities
    scores = entropy(p) + (entropy(1 - p) if query.evidence.tagged else 0)
    return by_score(query, scores, lambda i: f"Highest entropy: {odds(query.evidence, i)}.")


class BalanceOptions(NoOptions):
    beta: float = Field(default=0.1, ge=0, le=1)


def _entropy_balanced(query: Query) -> list[Pick]:
    evidence, beta = query.evidence, query.options.beta
    last = np.full(len(evidence.classes), -1)
    np.maximum.at(last, evidence.labels, evidence.rounds)
    predicted = evidence.probabilities.argmax(axis=1)
    waited = (evidence.rounds.max(initial=-1) - last)[predicted]
    scores = (1 - beta) * entropy(evidence.probabilities) + beta * waited / len(evidence.classes)
    return by_score(query, scores, lambda i: f"{odds(evidence, i)}; rounds since a label of the first: {waited[i]}.")


def _gradient_length(query: Query) -> list[Pick]:
    """For a linear softmax layer, the gradient under label y is (p - e_y) ⊗ x."""
    p, features = query.evidence.probabilities, query.evidence.features
    lengths = np.sqrt(np.maximum((p**2).sum(axis=1, keepdims=True) - 2 * p + 1, 0))
    scores = (p * lengths).sum(axis=1) * np.linalg.norm(features, axis=1)
    return by_score(query, scores, lambda i: f"Largest expected change to the model: {odds(query.evidence, i)}.")


def _hyperplane(query: Query) -> list[Pick]:
    """Tong and Koller, 2001."""
    distance, classes = np.abs(query.evidence.decisions), query.evidence.classes
    return by_score(
        query, -distance.min(axis=1), lambda i: f"Nearest to the boundary of {classes[distance[i].argmin()]}."
    )


_NEEDS: tuple[Need, ...] = ("probabilities",)

LEAST_CONFIDENCE = Strategy("The smallest top probability.", _NEEDS, _least_confidence, tasks=BOTH_TASKS)
MARGIN = Strategy("The smallest gap between the two top probabilities.", _NEEDS, _margin, tasks=BOTH_TASKS)
ENTROPY = Strategy("The largest entropy.", _NEEDS, _entropy, tasks=BOTH_TASKS)
ENTROPY_BALANCED = Strategy(
    "Entropy, favouring classes long without a label.", _NEEDS, _entropy_balanced, BalanceOptions
)
GRADIENT_LENGTH = Strategy("The longest expected gradient of the loss.", (*_NEEDS, "features"), _gradient_length)
HYPERPLANE = Strategy("Nearest to the boundary of a one-vs-rest SVM.", ("decisions",), _hyperplane)
