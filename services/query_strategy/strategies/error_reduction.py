"""Expected error reduction (Roy and McCallum, 2001), by rank-one updates of the Gaussian process."""

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, by_score
from whichnext.shared.arrays import Array

_LIKELY = 3  # classes considered for each image, as its answer and as its prediction


def errors_avoided(scores: Array, covariance: Array, noise: float) -> Array:
    """For each candidate, how many fewer 0/1 errors are expected among all of them once its label is known.

    A label moves every score along the candidate's covariance. Errors fall by as much as some class
    then overtakes the one predicted now.
    """
    everyone = np.arange(len(scores))[:, None]
    top = np.argsort(-scores, axis=1, kind="stable")[:, :_LIKELY]
    chance = np.maximum(scores[everyone, top], 1e-6)
    chance /= np.maximum(scores, 1e-6).sum(axis=1, keepdims=True)
    pull = covariance / (np.maximum(np.diag(covariance), 0) + noise)[:, None]  # [asked, other]
    avoided = np.zeros(len(scores))
    for answer, weight in zip(top.T, chance.T, strict=True):
        surprise = -scores
        surprise[everyone[:, 0], answer] += 1
        after = [scores[everyone[:, 0], label] + pull * surprise[:, label] for label in top.T]
        answered = scores[:, answer].T + pull * surprise[everyone, answer[:, None]]
        avoided += weight * (np.maximum.reduce([*after, answered]) - after[0]).sum(axis=1)
    return avoided


def _select(query: Query) -> list[Pick]:
    evidence = query.evidence
    avoided = errors_avoided(evidence.scores, evidence.covariance, evidence.noise)
    return by_score(query, avoided, lambda i: f"Its label is expected to put {avoided[i]:.1f} predictions right.")


ERROR_REDUCTION = Strategy(
    "The smallest expected error once its label is known.", ("posterior", "two_classes"), _select
)
