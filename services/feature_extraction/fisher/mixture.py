"""A Gaussian mixture with diagonal covariances, and the Fisher vector of descriptors under it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from whichnext.shared.arrays import Array, squared_distances, unit

_CHUNK = 1024  # descriptors at a time, so that their posteriors stay in the processor's cache
_K_MEANS_ROUNDS = 8
_EM_ROUNDS = 25
_EM_TOLERANCE = 0.02  # of the mean log-likelihood, in nats
_PRIOR_POINTS = 1.0  # with the whole sample's spread, in each component, so that none can collapse
_VARIANCE_FLOOR = 0.01  # of the sample's mean variance
_LEAST_LOG_POSTERIOR = -40.0  # below it lie denormal products, which are many times slower


@dataclass(frozen=True)
class Statistics:
    """Sums over descriptors, weighted by each component's posterior."""

    count: Array  # [K]
    first: Array  # [K, D], of the descriptors
    second: Array  # [K, D], of their squares
    log_likelihood: float  # up to a constant


@dataclass(frozen=True)
class Mixture:
    weights: Array  # [K]
    means: Array  # [K, D]
    variances: Array  # [K, D]

    def statistics(self, points: Array) -> Statistics:
        """A log density is linear in (x, x², 1), so both the posteriors and the sums are one matrix product."""
        size = points.shape[1]
        sums, likelihood = np.zeros((len(self.weights), 2 * size + 1), np.float32), 0.0
        powers = np.ones((min(len(points), _CHUNK), 2 * size + 1), np.float32)
        for start in range(0, len(points), _CHUNK):
            part = points[start : start + _CHUNK]
            terms = powers[: len(part)]
            terms[:, :size] = part
            np.square(part, out=terms[:, size:-1])
            posteriors = self._coefficients @ terms.T
            best = posteriors.max(axis=0)
            posteriors -= best
            np.exp(np.maximum(posteriors, _LEAST_LOG_POSTERIOR, out=posteriors), out=posteriors)
            total = posteriors.sum(axis=0)
            posteriors /= total
            sums += posteriors @ terms
            likelihood += float((best + np.log(total)).sum())
        return Statistics(sums[:, -1], sums[:, :size], sums[:, size:-1], likelihood)

    def gradients(self, points: Array) -> Array:
        """For the K - 1 free weights, the means and the deviations: K (2 D + 1) - 1 numbers.

        Each is scaled by the diagonal of the Fisher information (Perronnin and Dance, 2007).
        """
        found, weights = self.statistics(points), self.weights
        count, shares = found.count[:, None], found.count / weights
        of_weights = (shares[1:] - shares[0]) / np.sqrt(1 / weights[1:] + 1 / weights[0])
        offsets = found.first - count * self.means
        spreads = found.second - self.means * (found.first + offsets) - count * self.variances
        offsets *= self._scales[0]
        spreads *= self._scales[1]
        vector = np.concatenate([of_weights, offsets.ravel(), spreads.ravel()])
        vector /= len(points)
        return vector

    def fisher_vector(self, points: Array) -> Array:
        """The gradients' signed square roots, at unit length (Perronnin, Sánchez and Mensink, 2010)."""
        gradients = self.gradients(points)
        roots = np.abs(gradients)
        np.sqrt(roots, out=roots)
        # Setting the sign bit directly: numpy's `copysign` is not vectorised.
        roots.view(np.uint32)[:] |= gradients.view(np.uint32) & np.uint32(1 << 31)
        return unit(roots)

    @cached_property
    def _coefficients(self) -> Array:
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        constant = np.log(self.weights) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        return np.column_stack([means / variances, -0.5 / variances, constant]).astype(np.float32)

    @cached_property
    def _scales(self) -> tuple[Array, Array]:
        weights = self.weights[:, None]
        return 1 / np.sqrt(weights * self.variances), 1 / (np.sqrt(2 * weights) * self.variances)


def fit_mixture(points: Array, components: int, random: np.random.Generator) -> Mixture:
    """By k-means, then EM. `points` are centred, in single precision, and at least as many as the components."""
    spread = points.var(axis=0)
    centres = points[random.choice(len(points), components, replace=False)]
    for _ in range(_K_MEANS_ROUNDS):
        mixture = _maximised(_of_nearest(points, centres), spread)
        centres = mixture.means
    before = -np.inf
    for _ in range(_EM_ROUNDS):
        found = mixture.statistics(points)
        mixture = _maximised(found, spread)
        if found.log_likelihood - before < _EM_TOLERANCE * len(points):
            break
        before = found.log_likelihood
    return mixture


def _of_nearest(points: Array, centres: Array) -> Statistics:
    parts = np.array_split(points, -(-len(points) // _CHUNK))
    nearest = np.concatenate([squared_distances(part, centres).argmin(axis=1) for part in parts])
    members = csr_array((np.ones(len(points), np.float32), (nearest, range(len(points)))), (len(centres), len(points)))
    return Statistics(members.sum(axis=1), members @ points, members @ points**2, 0.0)


def _maximised(found: Statistics, spread: Array) -> Mixture:
    count = found.count + _PRIOR_POINTS
    means = found.first / count[:, None]
    variances = (found.second + _PRIOR_POINTS * spread) / count[:, None] - means**2
    return Mixture(count / count.sum(), means, np.maximum(variances, _VARIANCE_FLOOR * spread.mean()))
