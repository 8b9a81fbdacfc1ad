"""Everything that the coordinator's operations work through."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

from whichnext.services.coordinator.access.roots import Roots
from whichnext.services.coordinator.db.database import Database
from whichnext.shared.cluster import Cluster
from whichnext.shared.contracts.detection import Detection
from whichnext.shared.contracts.exploration import Exploration
from whichnext.shared.contracts.extraction import FeatureExtraction
from whichnext.shared.contracts.graphs import EncoderGraphs, ModelGraphs
from whichnext.shared.contracts.strategy import QueryStrategy
from whichnext.shared.contracts.training import ModelTraining
from whichnext.shared.http.replicas import Replicas
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader


@dataclass(frozen=True)
class Backend:
    db: Database
    store: Store
    vectors: VectorReader
    roots: Roots
    default_encoder: str
    extraction: FeatureExtraction
    training: ModelTraining
    strategy: QueryStrategy
    detection: Detection
    exploration: Exploration
    encoder_graphs: EncoderGraphs
    model_graphs: ModelGraphs
    replicas: tuple[Replicas, ...] = ()  # of the worker services that run elsewhere
    cluster: Cluster | None = None
    stopping: threading.Event = field(default_factory=threading.Event)
    # By kind of job: set when there is a new one.
    work: defaultdict[str, threading.Event] = field(default_factory=lambda: defaultdict(threading.Event))
