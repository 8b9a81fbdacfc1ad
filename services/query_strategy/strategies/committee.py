"""Query by committee (Seung, Opper and Sompolinsky, 1992), by four measures of disagreement."""

from collections.abc import Callable

import numpy as np

from whichnext.services.query_strategy.strategies.uncertainty import entropy
from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, by_score
from whichnext.shared.arrays import Array, largest, top_gap
from whichnext.shared.contracts.evidence import CommitteeOptions


def vote_shares(members: Array) -> Array:
    """[members, N, C] probabilities to [N, C]."""
    votes = np.zeros(members.shape[1:])
    for member in members:
        votes[np.arange(len(votes)), member.argmax(axis=1)] += 1
    return votes / len(members)


def vote_entropy(members: Array) -> Array:
    return entropy(np.sort(vote_shares(members), axis=1))  # sorted, so that equal splits tie exactly


def normalized_vote_entropy(members: Array) -> Array:
    """Copa et al., 2010."""
    voted_for = np.count_nonzero(vote_shares(members), axis=1)
    return np.asarray(np.round(vote_entropy(members) / np.log(np.maximum(voted_for, 2)), 12))


def vote_margin(members: Array) -> Array:
    """Minimal difference sampling (Wu, Sheng, Zhao and Cui)."""
    return np.round(-top_gap(vote_shares(members)), 12)


def mean_divergence(members: Array) -> Array:
    """McCallum and Nigam, 1998. The mean KL divergence to the consensus is its entropy less the members' own."""
    return np.asarray(entropy(members.mean(axis=0)) - entropy(members).mean(axis=0))


def _strategy(description: str, disagreement: Callable[[Array], Array]) -> Strategy:
    def select(query: Query) -> list[Pick]:
        members, classes = query.evidence.committee, query.evidence.classes

        def reason(index: int) -> str:
            votes = np.bincount(members[:, index].argmax(axis=1))
            tally = ", ".join(f"{classes[label]} {votes[label]}" for label in largest(votes, 3) if votes[label])
            return f"A committee of {len(members)} votes {tally}."

        return by_score(query, disagreement(members), reason)

    return Strategy(description, ("committee",), select, CommitteeOptions)


VOTE_ENTROPY = _strategy("The largest entropy of a committee's votes.", vote_entropy)
NORMALIZED_VOTE_ENTROPY = _strategy("Vote entropy over the log of the classes voted for.", normalized_vote_entropy)
VOTE_MARGIN = _strategy("The smallest gap between the two largest vote shares.", vote_margin)
COMMITTEE_KL = _strategy("The largest mean divergence of the members from their consensus.", mean_divergence)
