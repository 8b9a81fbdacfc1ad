"""Every strategy by name."""

from whichnext.services.query_strategy.strategies import (
    auto,
    badge,
    clustering,
    committee,
    coreset,
    error_reduction,
    herding,
    passive,
    rare_class,
    synthesis,
    uncertainty,
)
from whichnext.shared.registry import Registry

STRATEGIES = Registry(
    "strategy",
    "whichnext.strategies",
    {
        "auto": auto.AUTO,
        "random": passive.RANDOM,
        "least-confidence": uncertainty.LEAST_CONFIDENCE,
        "margin": uncertainty.MARGIN,
        "entropy": uncertainty.ENTROPY,
        "entropy-balanced": uncertainty.ENTROPY_BALANCED,
        "hyperplane": uncertainty.HYPERPLANE,
        "vote-entropy": committee.VOTE_ENTROPY,
        "normalized-vote-entropy": committee.NORMALIZED_VOTE_ENTROPY,
        "vote-margin": committee.VOTE_MARGIN,
        "committee-kl": committee.COMMITTEE_KL,
        "gradient-length": uncertainty.GRADIENT_LENGTH,
        "error-reduction": error_reduction.ERROR_REDUCTION,
        "coreset": coreset.CORESET,
        "badge": badge.BADGE,
        "typiclust": clustering.TYPICLUST,
        "dropquery": clustering.DROPQUERY,
        "herding": herding.HERDING,
        "uncertainty-herding": herding.UNCERTAINTY_HERDING,
        "rare-class": rare_class.RARE_CLASS,
        "synthesis": synthesis.SYNTHESIS,
    },
)
