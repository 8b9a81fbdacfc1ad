"""GentleBoost (Friedman, Hastie and Tibshirani, 2000): regression stumps fitted by weighted least squares."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import sparse

from whichnext.shared.arrays import Array

_BINS = 32
_EDGE_ROWS = 2048
_TOGETHER = 32  # problems; more would not fit in the processor's cache
_TRIMMED = 0.01  # the share of the weight that the search for a split may leave out
_GRID = 1024  # sums of multiples of 1/1024 are exact, so a score is the same in any batch


@dataclass(frozen=True)
class Stumps:
    """Each array is [problems, rounds]. A stump answers `step * (x[feature] > threshold) + base`."""

    feature: Array
    threshold: Array
    step: Array
    base: Array

    def __getitem__(self, rounds: slice) -> "Stumps":
        return Stumps(**{name: array[:, rounds] for name, array in vars(self).items()})

    @classmethod
    def among(cls, arrays: dict[str, Array]) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))

    def scores(self, features: Array) -> Array:
        """[N, F] to the sums F(x), [N, problems]."""
        columns = np.ascontiguousarray(features.T)
        return np.stack([self.total(columns[chosen], problem) for problem, chosen in enumerate(self.feature)], axis=1)

    def total(self, values: Array, problem: int = 0) -> Array:
        """`values` is [rounds, N]: for each stump, the feature that it reads."""
        above = (values > self.threshold[problem, :, None]).astype(np.float32)
        return np.asarray(self.step[problem] @ above + self.base[problem].sum())


def boost(features: Array, positive: Array, rounds: int, tried: int, random: np.random.Generator) -> Stumps:
    """One sum of stumps for each column of `positive`, [N, problems], on `features`, [N, F].

    A round looks for the best split among `tried` features, drawn afresh, at up to 31 quantiles of each.
    """
    edges = _edges(features, random)
    bins = _binned(features, edges)
    draws = [random.permutation(len(bins))[:tried] for _ in range(rounds)]
    parts = [
        vars(_boosted(edges, bins, positive[:, start : start + _TOGETHER], draws))
        for start in range(0, positive.shape[1], _TOGETHER)
    ]
    return Stumps(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def _boosted(edges: Array, bins: Array, positive: Array, draws: list[Array]) -> Stumps:
    """`draws` has the features that each round tries."""
    signs, rounds = np.where(positive.T, 1, -1).astype(np.float32, order="C"), len(draws)
    weights = np.full(signs.shape, 1 / len(positive), np.float32)
    stumps = Stumps(*(np.empty((len(signs), rounds), kind) for kind in (np.int64, np.float32, np.float32, np.float32)))
    for turn, columns in enumerate(draws):
        signed = weights * signs
        column, cut = _best_splits(bins[columns], weights, signed)
        feature = columns[column]
        above = (bins[feature] > cut[:, None].astype(np.uint8)).astype(np.float32)
        high, low = _mean(signed, weights, above), _mean(signed, weights, 1 - above)
        stumps.feature[:, turn], stumps.threshold[:, turn] = feature, edges[feature, cut]
        stumps.step[:, turn], stumps.base[:, turn] = high - low, low
        weights *= np.exp(-signs * ((high - low)[:, None] * above + low[:, None]))
        weights /= weights.sum(axis=1, keepdims=True)
        np.maximum(weights, 1e-30, out=weights)  # denormal numbers are slow
    return stumps


def _edges(features: Array, random: np.random.Generator) -> Array:
    """[F, bins - 1], each halfway between two values."""
    ordered = np.sort(np.array(features[random.permutation(len(features))[:_EDGE_ROWS]].T, np.float32, order="C"))
    upper = (np.arange(1, _BINS) * ordered.shape[1] // _BINS).clip(1)
    return np.asarray((ordered[:, upper - 1] + ordered[:, upper]) / 2)


def _binned(features: Array, edges: Array) -> Array:
    """[F, N]: how many of its feature's edges each value exceeds."""
    bins = np.zeros(features.shape[::-1], np.uint8)
    for start in range(0, len(bins), 16):
        part = slice(start, start + 16)
        values = np.ascontiguousarray(features[:, part].T)
        for edge in edges[part].T:
            bins[part] += (values > edge[:, None]).view(np.uint8)
    return bins


def _best_splits(bins: Array, weights: Array, signed: Array) -> tuple[Array, Array]:
    """For each problem, the row of `bins` and the bin to cut after that leave the least weighted squared error."""
    rows = np.flatnonzero(weights.max(axis=0) >= _TRIMMED / weights.shape[1])
    width = len(bins)
    cells = np.add(bins.take(rows, axis=1).T, np.arange(width, dtype=np.int32) * _BINS, order="C").ravel()
    starts = np.arange(len(rows) + 1, dtype=np.int32) * width
    membership = sparse.csc_array((np.ones(len(cells), np.float32), cells, starts), (width * _BINS, len(rows)))
    histograms = membership @ np.vstack([weights, signed]).T[rows]
    running = histograms.reshape(width, _BINS, 2, -1).cumsum(axis=1)
    below, above = running[:, :-1], running[:, -1:] - running[:, :-1]
    explained = below[:, :, 1] ** 2 / (below[:, :, 0] + 1e-6) + above[:, :, 1] ** 2 / (above[:, :, 0] + 1e-6)
    column, cut = np.divmod(explained.reshape(-1, len(weights)).argmax(axis=0), _BINS - 1)
    return column, cut


def _mean(signed: Array, weights: Array, side: Array) -> Array:
    """The weighted mean label on one side of each problem's split."""
    mean = np.einsum("pn,pn->p", signed, side) / np.maximum(np.einsum("pn,pn->p", weights, side), 1e-30)
    return np.asarray(np.rint(mean * _GRID) / _GRID, np.float32)
