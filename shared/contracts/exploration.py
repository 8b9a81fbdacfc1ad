"""Looking round a pool: a map of it, and the images nearest to a query."""

from typing import Protocol

from whichnext.shared.contracts.wire import Wire, WireArray
from whichnext.shared.http.replicas import SCORING, ServiceClient
from whichnext.shared.vector_table import VectorTable


class MapRequest(Wire):
    table: VectorTable
    geometry: str
    sample: WireArray  # rows that shape the map
    others: WireArray  # rows to set beside their neighbours among those, which moves nothing


class Positions(Wire):
    values: WireArray  # [sample, then others; 2], from 0 to 1


class NearestRequest(Wire):
    table: VectorTable
    start: int  # the query is compared with each vector's numbers from here on
    query: WireArray
    count: int


class Nearest(Wire):
    rows: WireArray  # nearest first; a row may have left the pool
    cosines: WireArray


class Exploration(Protocol):
    def lay_out(self, request: MapRequest) -> Positions: ...

    def nearest(self, request: NearestRequest) -> Nearest: ...


class ExplorationClient(ServiceClient):
    def lay_out(self, request: MapRequest) -> Positions:
        return self.call("lay_out", request, Positions, SCORING, request.geometry)

    def nearest(self, request: NearestRequest) -> Nearest:
        return self.call("nearest", request, Nearest, SCORING, min(request.table.keys, default=None))
