"""Query strategy: evidence about the pool to the images worth labelling, with reasons."""

from typing import Protocol

from whichnext.shared.cache import Recent
from whichnext.shared.contracts.evidence import Need
from whichnext.shared.contracts.wire import Catalog, Nothing, Options, Task, Wire
from whichnext.shared.http.replicas import QUICK, SCORING, Replicas, ServiceClient

DEFAULT_STRATEGY = "auto"


class StrategyChoice(Wire):
    name: str
    options: Options = {}


class PlanRequest(Wire):
    strategy: StrategyChoice
    classes: list[str]
    task: Task


class Plan(Wire):
    needs: list[Need]
    options: Options  # checked, with defaults filled in


class SelectRequest(Wire):
    strategy: StrategyChoice
    evidence: str
    count: int
    seed: int


class Selection(Wire):
    rows: list[int]  # best first
    reasons: list[str]


class QueryStrategy(Protocol):
    def catalog(self, request: Nothing) -> Catalog: ...

    def plan(self, request: PlanRequest) -> Plan:
        """What the strategy needs. Refuses one that is unknown or cannot serve the task, or an unknown option."""

    def select(self, request: SelectRequest) -> Selection: ...


class QueryStrategyClient(ServiceClient):
    def __init__(self, replicas: Replicas) -> None:
        super().__init__(replicas)
        self._plans: Recent[Plan] = Recent(256, anonymous=True)

    def catalog(self, request: Nothing) -> Catalog:
        return self.call("catalog", request, Catalog, QUICK)

    def plan(self, request: PlanRequest) -> Plan:
        """It changes only with the worker's release, so it is kept until the caches are next pruned."""
        return self._plans.get(request.pack(), lambda: self.call("plan", request, Plan, QUICK))

    def select(self, request: SelectRequest) -> Selection:
        return self.call("select", request, Selection, SCORING)
