"""How well a study's images were guessed."""

from collections.abc import Sequence

import numpy as np

from whichnext.shared.api.studies import WINDOW, Score


def score(answers: Sequence[int], *runs: Sequence[int]) -> Score | None:
    """The mean over runs of guesses, which are equally long. None if there is nothing to score."""
    if not runs or not runs[0]:
        return None
    right = (np.array(runs) == answers[: len(runs[0])]).mean(axis=0)
    sums = np.cumsum([0, *right])
    return Score(accuracy=right.mean(), curve=((sums[WINDOW:] - sums[:-WINDOW]) / WINDOW).round(4).tolist())


def of_finishers(answers: Sequence[int], runs: Sequence[Sequence[int]]) -> Score | None:
    """Counting those who gave up would make the curve's start and end describe different people."""
    return score(answers, *(run for run in runs if len(run) == len(answers)))
