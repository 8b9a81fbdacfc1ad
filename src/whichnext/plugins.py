"""What another package needs to add a strategy, a learner or an encoder."""

from whichnext.services.feature_extraction.encoder import Encoder, EncoderKind, Resources
from whichnext.services.model_training.learner import Fitted, Learner, Points, TrainingSet
from whichnext.services.query_strategy.strategy import Pick, Query, Strategy
from whichnext.shared.contracts.evidence import Evidence
from whichnext.shared.contracts.extraction import EncoderInfo, View
from whichnext.shared.options import NoOptions

__all__ = [
    "Encoder",
    "EncoderInfo",
    "EncoderKind",
    "Evidence",
    "Fitted",
    "Learner",
    "NoOptions",
    "Pick",
    "Points",
    "Query",
    "Resources",
    "Strategy",
    "TrainingSet",
    "View",
]
