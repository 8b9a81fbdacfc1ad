"""The query-strategy service. It holds no state."""

from itertools import islice

import numpy as np

from whichnext.services.query_strategy.registry import STRATEGIES
from whichnext.services.query_strategy.strategy import Query
from whichnext.shared import metrics
from whichnext.shared.contracts.evidence import Evidence
from whichnext.shared.contracts.strategy import Plan, PlanRequest, Selection, SelectRequest, StrategyChoice
from whichnext.shared.contracts.wire import Catalog, Member, Nothing
from whichnext.shared.errors import Invalid, Unavailable, listing
from whichnext.shared.foreground import foreground
from whichnext.shared.options import NoOptions, parse_options
from whichnext.shared.registry import cannot_serve
from whichnext.shared.store import Store

_SELECTION = metrics.histogram("selection_seconds", "Time for a strategy to choose a batch.", "strategy")


class QueryStrategyService:
    def __init__(self, store: Store) -> None:
        self._store = store

    def catalog(self, request: Nothing) -> Catalog:
        return Catalog(
            items=[
                Member(name=name, description=one.description, tasks=one.tasks)
                for name, one in STRATEGIES.members.items()
            ]
        )

    def plan(self, request: PlanRequest) -> Plan:
        if request.task not in STRATEGIES[request.strategy.name].tasks:
            able = [name for name, one in STRATEGIES.members.items() if request.task in one.tasks]
            raise cannot_serve("strategy", request.strategy.name, request.task, able)
        options = _options(request.strategy).model_dump(mode="json")
        target = options.get("target_class")
        if target is not None and target not in request.classes:
            raise Invalid(f"The target_class {target!r} is not a class. Use one of: {listing(request.classes)}.")
        return Plan(needs=list(STRATEGIES[request.strategy.name].needs), options=options)

    def select(self, request: SelectRequest) -> Selection:
        name, options = request.strategy.name, _options(request.strategy)
        with foreground(), _SELECTION.labels(name).time():
            evidence = Evidence.load(self._store, request.evidence)
            count = min(request.count, len(evidence.rows))
            query = Query(evidence, count, np.random.default_rng(request.seed), options)
            picks = list(islice(STRATEGIES[name].select(query), count))
        rows = [int(evidence.rows[pick.candidate]) for pick in picks]
        if len(set(rows)) != count:
            raise Unavailable(f"The strategy {name!r} gave {len(set(rows))} distinct images for {count}. Use another.")
        return Selection(rows=rows, reasons=[pick.reason for pick in picks])


def _options(choice: StrategyChoice) -> NoOptions:
    return parse_options(STRATEGIES[choice.name].options, choice.options, choice.name)
