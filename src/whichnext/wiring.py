"""The one place where the services are put together, as classes in this process or as clients of others."""

from collections.abc import Callable

from fastapi import FastAPI

from whichnext import cluster_tasks
from whichnext.services.coordinator.access.roots import Roots
from whichnext.services.coordinator.api.app import coordinator_app
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.service import Coordinator
from whichnext.services.coordinator.vectors import shard_tasks
from whichnext.services.coordinator.vectors.shard_tasks import EmbedShard, PredictShard
from whichnext.services.feature_extraction import device
from whichnext.services.feature_extraction.graphs.service import EncoderGraphsService
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.services.model_training.exploration import ExplorationService
from whichnext.services.model_training.graphs.service import ModelGraphsService
from whichnext.services.model_training.particles.service import DetectionService
from whichnext.services.model_training.service import ModelTrainingService
from whichnext.services.query_strategy.service import QueryStrategyService
from whichnext.shared.cluster import Address, Cluster
from whichnext.shared.contracts.detection import Detection, DetectionClient
from whichnext.shared.contracts.erasure import Caches, Erasure
from whichnext.shared.contracts.exploration import Exploration, ExplorationClient
from whichnext.shared.contracts.extraction import FeatureExtraction, FeatureExtractionClient
from whichnext.shared.contracts.graphs import EncoderGraphs, EncoderGraphsClient, ModelGraphs, ModelGraphsClient
from whichnext.shared.contracts.strategy import QueryStrategy, QueryStrategyClient
from whichnext.shared.contracts.training import ModelTraining, ModelTrainingClient
from whichnext.shared.http.guard import Access
from whichnext.shared.http.replicas import Replicas
from whichnext.shared.http.worker import worker_app
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader


def feature_extraction(settings: Settings) -> FeatureExtraction:
    """In this process."""
    chosen = device.choose(settings.device, settings.runtime, settings.cores)
    return FeatureExtractionService(Store.of(settings), settings.cache, settings.weights, chosen)


def encoder_graphs(settings: Settings) -> EncoderGraphs:
    return EncoderGraphsService(Store.of(settings), settings.cache, settings.weights)


def caches(settings: Settings) -> Caches:
    return Caches(Store.of(settings))


def coordinator(settings: Settings) -> Coordinator:
    """It owns the database until its `with` block ends."""
    store = Store.of(settings)
    roots = Roots(settings.allow_root, private=(settings.data, store.place))
    extraction = _replicas("feature-extraction", settings.feature_extraction_url, settings)
    training = _replicas("model-training", settings.model_training_url, settings)
    strategy = _replicas("query-strategy", settings.query_strategy_url, settings)
    backend = Backend(
        store=store,
        vectors=VectorReader(store),
        roots=roots,
        default_encoder=settings.encoder,
        extraction=FeatureExtractionClient(extraction) if extraction else feature_extraction(settings),
        encoder_graphs=EncoderGraphsClient(extraction) if extraction else encoder_graphs(settings),
        training=ModelTrainingClient(training) if training else ModelTrainingService(store),
        detection=DetectionClient(training) if training else DetectionService(store),
        exploration=ExplorationClient(training) if training else ExplorationService(store),
        model_graphs=ModelGraphsClient(training) if training else ModelGraphsService(store),
        strategy=QueryStrategyClient(strategy) if strategy else QueryStrategyService(store),
        replicas=tuple(filter(None, (extraction, training, strategy))),
        cluster=Cluster(Address.of(settings), cluster_tasks.run) if settings.dask_url else None,
        db=Database(settings.database()),  # last, as nothing would close it if a later step failed
    )
    return Coordinator(backend)


def cluster_handlers(settings: Settings) -> dict[str, Callable[[bytes], bytes]]:
    """What a Dask worker does with each kind of task."""
    store = Store.of(settings)
    extraction, training = feature_extraction(settings), ModelTrainingService(store)
    return {
        shard_tasks.EMBED: lambda task: shard_tasks.embed(extraction, store, EmbedShard.unpack(task)).pack(),
        shard_tasks.PREDICT: lambda task: shard_tasks.predict(training, store, PredictShard.unpack(task)).pack(),
    }


def public_app(running: Coordinator, settings: Settings) -> FastAPI:
    return coordinator_app(running, Access.of(settings), settings.public_url)


def service_app(name: str, settings: Settings, max_calls: int | None = None) -> FastAPI:
    """A worker always does the work itself, though its environment may name its own URL."""
    store = Store.of(settings)
    services: dict[type, object] = {Erasure: caches(settings)}
    if name == "feature-extraction":
        services |= {FeatureExtraction: feature_extraction(settings), EncoderGraphs: encoder_graphs(settings)}
    elif name == "model-training":
        services |= {ModelTraining: ModelTrainingService(store), Detection: DetectionService(store)}
        services |= {Exploration: ExplorationService(store), ModelGraphs: ModelGraphsService(store)}
    else:
        services |= {QueryStrategy: QueryStrategyService(store)}
    return worker_app(name, services, Access.of(settings), max_calls)


def _replicas(service: str, urls: str | None, settings: Settings) -> Replicas | None:
    return Replicas(service, urls, settings.secret()) if urls else None
