"""Several strategies over several seeds, and what their curves come to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whichnext.services.coordinator.selection import ranking
from whichnext.services.coordinator.service import Coordinator
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.strategy import StrategyChoice
from whichnext.shared.contracts.training import LearnerChoice
from whichnext.shared.contracts.wire import Options
from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.replay import Replay
from whichnext.simulation.scoring import Score, TagScore, labels_to_reach
from whichnext.simulation.trial import draw_trial

BASELINE = "random"
_USUAL_ROUNDS = 20


@dataclass(frozen=True)
class Experiment:
    strategies: list[str]  # each as NAME or NAME:KEY=VALUE:KEY=VALUE
    learner: str
    batch: int
    budget: int | None
    seeds: int
    start_per_class: int = 0
    test_share: float = 0.28
    noise: float = 0.0
    top_k: int | None = None


@dataclass(frozen=True)
class Curves:
    """One strategy's runs: for each seed, a score at each label count."""

    runs: list[list[Score | TagScore]]

    @property
    def measures(self) -> dict[str, str]:
        """Their titles, the main one first."""
        return self.runs[0][-1].MEASURES

    def of(self, measure: str) -> Array:
        """[seeds, label counts]."""
        return np.array([[getattr(point, measure) for point in run] for run in self.runs])

    @property
    def labels(self) -> Array:
        return np.asarray(self.of("labels")[0])

    def total(self, counts: str) -> Array:
        """At the last point, summed over the seeds."""
        return np.asarray(np.sum([getattr(run[-1], counts) for run in self.runs], axis=0))

    def labels_saved(self, baseline: "Curves") -> float | None:
        """The share of labels saved in reaching the baseline's best mean of the main measure, if it was reached."""
        main = next(iter(self.measures))
        target = baseline.of(main).mean(axis=0).max()
        ours, theirs = (labels_to_reach(one.labels, one.of(main).mean(axis=0), target) for one in (self, baseline))
        return None if ours is None or not theirs else 1 - ours / theirs


def configurations(
    coordinator: Coordinator, base: ProjectConfig, experiment: Experiment, classes: list[str]
) -> dict[str, ProjectConfig]:
    """By strategy. A wrong name or option is refused here, before any work."""
    learner, learner_options = _with_options(experiment.learner)
    coordinator.backend.training.check(LearnerChoice(name=learner, options=learner_options, task=base.task))
    found = {}
    for text in map(str.strip, experiment.strategies):
        name, options = _with_options(text)
        ranking.check(coordinator.backend, StrategyChoice(name=name, options=options), classes, base.task)
        chosen: dict[str, Any] = {"strategy": name, "strategy_options": options}
        found[text] = base.model_copy(update={**chosen, "learner": learner, "learner_options": learner_options})
    return found


def run(
    coordinator: Coordinator,
    dataset: Dataset,
    configs: dict[str, ProjectConfig],
    experiment: Experiment,
    on_progress: Callable[[int, int], None],
) -> dict[str, Curves]:
    """Every strategy meets the same splits, starting labels and wrong answers."""
    share, start, noise = experiment.test_share, experiment.start_per_class, experiment.noise
    trials = [
        draw_trial(dataset.labels, seed, test_share=share, start_per_class=start, noise=noise, test=dataset.test)
        for seed in range(experiment.seeds)
    ]
    given = max(len(trial.start) for trial in trials)
    # Without a test split, half the pool stays unlabelled by default, and one item always, to be scored.
    pool = len(trials[0].pool)
    most, usual = (pool, pool) if trials[0].test is not None else (pool - 1, pool // 2)
    budget = min(most, experiment.budget or min(usual, given + _USUAL_ROUNDS * experiment.batch))
    if budget <= given:
        raise Invalid(
            f"The {given} starting labels use up the budget of {budget}. Lower --start-per-class or raise --budget."
        )
    steps = [*range(given, budget, experiment.batch), budget]
    results, done = {name: Curves([]) for name in configs}, 0
    for trial in trials:
        for name, config in configs.items():
            results[name].runs.append([])
            with Replay(coordinator, dataset, config, trial) as replay:
                for step in steps:
                    replay.label_up_to(step)
                    if point := replay.score(experiment.top_k):
                        results[name].runs[-1].append(point)
                    done += 1
                    on_progress(done, len(trials) * len(configs) * len(steps))
    return results


def _with_options(text: str) -> tuple[str, Options]:
    name, *settings = text.split(":")
    return name, {key: value for key, _, value in (setting.partition("=") for setting in settings)}
