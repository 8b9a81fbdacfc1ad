"""The kernel, and the linear algebra that goes with it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from whichnext.services.model_training.neighbours import snap
from whichnext.shared.arrays import Array


@dataclass(frozen=True)
class Kernel:
    """exp(-|a - b|² / 2) between features that have each been scaled."""

    scale: Array
    noise: float

    def scaled(self, features: Array) -> Array:
        return snap(features * self.scale)


@dataclass(frozen=True)
class Spread:
    """What the labels leave uncertain."""

    kernel: Kernel
    factor: Array  # of the support's kernel matrix
    precision: Array | None = None  # with inducing points: the factor of what all the labels say about them

    def covariance(self, features: Array, similar: Array) -> Array:
        """At unit amplitude. `similar` is the kernel between these points and the support."""
        scaled = self.kernel.scaled(features)
        explained = whiten(self.factor, similar.T)
        result = similarity(scaled, scaled)
        result -= explained.T @ explained
        if self.precision is not None:
            left = whiten(self.precision, explained)
            result += np.float32(self.kernel.noise) * (left.T @ left)
        return result


def similarity(a: Array, b: Array) -> Array:
    """The kernel between scaled features."""
    result: Array = a @ b.T
    result -= 0.5 * np.einsum("ij,ij->i", a, a)[:, None]
    result -= 0.5 * np.einsum("ij,ij->i", b, b)
    np.exp(result, out=result)
    return result


def cholesky(matrix: Array, ridge: float) -> Array:
    """The lower factor of `matrix + ridge I`. The ridge is raised where rounding could otherwise outweigh it."""
    padded = matrix.copy()
    padded[np.diag_indices_from(padded)] += max(ridge, 4 * np.finfo(matrix.dtype).eps * np.trace(matrix))
    return np.asarray(linalg.cholesky(padded.T, lower=True, overwrite_a=True, check_finite=False))


def inverted(factor: Array) -> Array:
    return np.asarray(linalg.get_lapack_funcs("trtri", (factor,))(factor, lower=1)[0]) if len(factor) else factor


def whiten(factor: Array, columns: Array, *, back: bool = False) -> Array:
    """factor⁻¹ columns, or with `back` its transpose's inverse."""
    return np.asarray(linalg.solve_triangular(factor, columns, lower=True, trans=int(back), check_finite=False))
