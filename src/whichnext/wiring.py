"""The one place where the services are put together, as classes in this process or as clients of others."""

from collections.abc import Callable
from dataclasses import replace

from fastapi import FastAPI

from whichnext.services.coordinator.api.app import coordinator_app
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.roots import Roots
from whichnext.services.coordinator.service import Coordinator
from whichnext.services.feature_extraction.graphs.service import EncoderGraphsService
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.services.model_training.exploration import ExplorationService
from whichnext.services.model_training.graphs.service import ModelGraphsService
from whichnext.services.model_training.particles.service import DetectionService
from whichnext.services.model_training.service import ModelTrainingService
from whichnext.services.query_strategy.service import QueryStrategyService
from whichnext.shared.contracts.detection import Detection, DetectionClient
from whichnext.shared.contracts.exploration import Exploration, ExplorationClient
from whichnext.shared.contracts.extraction import FeatureExtraction, FeatureExtractionClient
from whichnext.shared.contracts.graphs import EncoderGraphs, EncoderGraphsClient, ModelGraphs, ModelGraphsClient
from whichnext.shared.contracts.strategy import QueryStrategy, QueryStrategyClient
from whichnext.shared.contracts.training import ModelTraining, ModelTrainingClient
from whichnext.shared.http.guard import Access
from whichnext.shared.http.worker import worker_app
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader


def feature_extraction(settings: Settings) -> FeatureExtraction:
    if settings.feature_extraction_url:
        return FeatureExtractionClient(settings.feature_extraction_url, settings.secret())
    return FeatureExtractionService(Store.of(settings), settings.cache, settings.weights)


def model_training(settings: Settings) -> ModelTraining:
    if settings.model_training_url:
        return ModelTrainingClient(settings.model_training_url, settings.secret())
    return ModelTrainingService(Store.of(settings))


def detection(settings: Settings) -> Detection:
    if settings.model_training_url:
        return DetectionClient(settings.model_training_url, settings.secret())
    return DetectionService(Store.of(settings))


def exploration(settings: Settings) -> Exploration:
    if settings.model_training_url:
        return ExplorationClient(settings.model_training_url, settings.secret())
    return ExplorationService(Store.of(settings))


def encoder_graphs(settings: Settings) -> EncoderGraphs:
    if settings.feature_extraction_url:
        return EncoderGraphsClient(settings.feature_extraction_url, settings.secret())
    return EncoderGraphsService(Store.of(settings), settings.cache, settings.weights)


def model_graphs(settings: Settings) -> ModelGraphs:
    if settings.model_training_url:
        return ModelGraphsClient(settings.model_training_url, settings.secret())
    return ModelGraphsService(Store.of(settings))


def query_strategy(settings: Settings) -> QueryStrategy:
    if settings.query_strategy_url:
        return QueryStrategyClient(settings.query_strategy_url, settings.secret())
    return QueryStrategyService(Store.of(settings))


def coordinator(settings: Settings) -> Coordinator:
    """It owns the database until its `with` block ends."""
    store = Store.of(settings)
    roots = Roots(settings.allow_root, private=(settings.data, store.place))
    workers = (
        feature_extraction(settings),
        model_training(settings),
        query_strategy(settings),
        detection(settings),
        exploration(settings),
        encoder_graphs(settings),
        model_graphs(settings),
    )
    return Coordinator(
        Backend(Database(settings.database()), store, VectorReader(store), roots, settings.encoder, *workers)
    )


def public_app(running: Coordinator, settings: Settings) -> FastAPI:
    return coordinator_app(running, Access.of(settings), settings.public_url)


def service_app(name: str, settings: Settings) -> FastAPI:
    """A worker always does the work itself, though its environment may name its own URL."""
    sides: dict[str, dict[type, Callable[[Settings], object]]] = {
        "feature-extraction": {FeatureExtraction: feature_extraction, EncoderGraphs: encoder_graphs},
        "model-training": {
            ModelTraining: model_training,
            Detection: detection,
            Exploration: exploration,
            ModelGraphs: model_graphs,
        },
        "query-strategy": {QueryStrategy: query_strategy},
    }
    local = replace(settings, feature_extraction_url=None, model_training_url=None, query_strategy_url=None)
    return worker_app(name, {protocol: build(local) for protocol, build in sides[name].items()}, Access.of(settings))
