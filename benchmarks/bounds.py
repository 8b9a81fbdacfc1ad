"""What bounding the work costs in accuracy: the defaults against a run that looks at everything."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
from scipy import stats

from benchmarks import data, protocol
from whichnext.simulation.trial import draw_trial

BOUNDS = (
    "whichnext.services.coordinator.models.fitting.GEOMETRY_SAMPLE",
    "whichnext.services.coordinator.selection.working_set.WINDOW",
    "whichnext.services.model_training.evidence.posterior.SHORTLIST",
    "whichnext.services.model_training.gp.process.SUPPORT",
)


def accuracies(coordinator, dataset, seed, lifted):
    trial = draw_trial(dataset.labels, seed)
    budgets = protocol.doubling_budgets(dataset.labels, len(trial.pool))
    with ExitStack() as stack:
        for bound in lifted:
            stack.enter_context(mock.patch(bound, 10**6))
        steps = protocol.growing_steps(dataset.labels, budgets)
        scores = protocol.scores_at(coordinator, dataset, data.DEFAULT, trial, steps, budgets)
    return budgets, [100 * score.accuracy for score in scores]


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--set", default="usps")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--lift", nargs="+", default=[bound.rpartition(".")[2] for bound in BOUNDS])
    arguments = parser.parse_args()
    dataset = data.load(arguments, arguments.set)
    lifted = [bound for bound in BOUNDS if bound.rpartition(".")[2] in arguments.lift]
    with data.coordinator(arguments) as coordinator:
        runs = [[accuracies(coordinator, dataset, seed, which) for seed in arguments.seeds] for which in ((), lifted)]
    bounded, unbounded = (np.array([found for _, found in side]) for side in runs)
    print("labels   ", runs[0][0][0])
    print("bounded  ", bounded.mean(axis=0).round(2))
    print("unbounded", unbounded.mean(axis=0).round(2))
    print("standard error of the difference", stats.sem(unbounded - bounded).round(2))
    print(f"mean cost {np.mean(unbounded - bounded):.2f} points")


if __name__ == "__main__":
    main()
