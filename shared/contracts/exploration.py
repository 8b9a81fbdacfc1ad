"""Looking round a pool: a map of it, and the images nearest to a query."""

from typing import Protocol

from whichnext.shared.http.client import ServiceClient


class Exploration(Protocol): ...


class ExplorationClient(ServiceClient):
    service = "model-training"
