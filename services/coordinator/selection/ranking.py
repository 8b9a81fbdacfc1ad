"""Asking training and a strategy which images come next. No transaction is open meanwhile."""

from dataclasses import dataclass, field

import numpy as np

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.models import verdicts, versions
from whichnext.services.coordinator.selection import leases, working_set
from whichnext.services.coordinator.selection.working_set import Filter, Rotation
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.contracts.strategy import DEFAULT_STRATEGY, Plan, PlanRequest, SelectRequest, StrategyChoice
from whichnext.shared.contracts.training import EvidenceRequest, LearnerChoice, PredictRequest
from whichnext.shared.contracts.wire import Task
from whichnext.shared.store import new_key


@dataclass(frozen=True)
class Asked:
    """Callers who ask for the same share a ranking."""

    request: PlanRequest
    plan: Plan
    only: Filter

    @classmethod
    def of(cls, backend: Backend, choice: StrategyChoice, project: Project, only: Filter) -> "Asked":
        request = PlanRequest(strategy=choice, classes=list(project.classes), task=project.config.task)
        return cls(request, check(backend, choice, request.classes, request.task), only)


@dataclass(frozen=True)
class Pick:
    row: int
    reason: str
    suggestion: Suggestion | None


@dataclass
class Ranking:
    asked: Asked
    version: Record
    strategy: str  # the one really used
    picks: list[Pick] = field(default_factory=list)
    exhaustive: bool = True  # nothing else could have been picked
    rotation: Rotation | None = None


def check(backend: Backend, choice: StrategyChoice, classes: list[str], task: Task) -> Plan:
    """Refuses a strategy that cannot serve the task, and an unknown one, option or committee learner."""
    plan = backend.strategy.plan(PlanRequest(strategy=choice, classes=classes, task=task))
    if "committee" in plan.needs and "learner" in choice.options:
        backend.training.check(LearnerChoice(name=str(choice.options["learner"])))
    return plan


def rank(backend: Backend, version: Record, asked: Asked, count: int) -> Ranking:
    used, plan = _planned(backend, version, asked)
    ranking = Ranking(asked, version, used.name)
    with backend.db.read() as connection:
        project = records.reload(connection, version.project_id)
        if project.space.id != version.space_id:
            return ranking
        candidates = working_set.draw(connection, project, asked.only, with_carried=bool(plan.needs))
        held, table = leases.held_rows(connection, project.id), spaces.table(connection, project.space)
    if not len(candidates.rows):
        return ranking

    request = EvidenceRequest(
        key=new_key(project.folder_key("evidence")),
        model=version.key,
        table=table,
        candidates=candidates.rows,
        held=held,
        needs=plan.needs,
        options=plan.options,
        count=count,
        seed=int(np.random.SeedSequence([version.seed, version.labels]).generate_state(1)[0]),
        carry=working_set.CARRY if candidates.rotation and plan.needs else 0,
        upcoming=candidates.upcoming,
    )
    try:
        carry = backend.training.gather_evidence(request).carry
        chosen = backend.strategy.select(
            SelectRequest(strategy=used, evidence=request.key, count=count, seed=request.seed)
        )
    finally:
        backend.store.discard(request.key)

    suggestions: list[Suggestion | None] = [None] * len(chosen.rows)
    if version.can_predict:
        rows = np.array(chosen.rows, np.int64)
        scores = backend.training.predict(PredictRequest(model=version.key, table=table, rows=rows)).values
        suggestions = [*verdicts.suggestions(version, scores)]
    ranking.picks = [Pick(*pick) for pick in zip(chosen.rows, chosen.reasons, suggestions, strict=True)]
    ranking.exhaustive = len(ranking.picks) < count
    ranking.rotation = candidates.rotation
    if ranking.rotation and request.carry:
        ranking.rotation.next.carried = carry.tolist()
    return ranking


def _planned(backend: Backend, version: Record, asked: Asked) -> tuple[StrategyChoice, Plan]:
    """The default stands in while the version cannot give what the strategy needs."""
    request = PlanRequest(strategy=asked.request.strategy, classes=version.classes, task=versions.task_of(version))
    plan = asked.plan if request == asked.request else backend.strategy.plan(request)
    if set(plan.needs) <= set(version.offers):
        return request.strategy, plan
    default = StrategyChoice(name=DEFAULT_STRATEGY)
    return default, backend.strategy.plan(request.model_copy(update={"strategy": default}))
