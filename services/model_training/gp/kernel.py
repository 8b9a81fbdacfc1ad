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
        return snap(features, self.scale)


@dataclass(frozen=True)
class Spread:
    """What the labels leave uncertain."""

    kernel: Kernel
    factor: Array  # of the support's kernel matrix
    precision: Array | None = None  # with inducing points: the factor of noise · Kuu + Kuf Kfu

    def covariance(self, features: Array, similar: Array) -> Array:
        """At unit amplitude. `similar` is the kernel between these points and the support."""
        scaled = self.kernel.scaled(features)
        explained = whiten(self.factor, similar.T)
        result = similarity(scaled, scaled)
        result -= explained.T @ explained
        if self.precision is not None:
            left = whiten(self.precision, similar.T)
            result += np.float32(self.kernel.noise) * (left.T @ left)
        return result


def half_squares(scaled: Array) -> Array:
    return np.asarray(0.5 * np.einsum("ij,ij->i", scaled, scaled))


def similarity(a: Array, b: Array, halves_a: Array | None = None, halves_b: Array | None = None) -> Array:
    """The kernel between scaled features. Their `half_squares` may be given."""
    result: Array = a @ b.T
    result -= (half_squares(a) if halves_a is None else halves_a)[:, None]
    result -= half_squares(b) if halves_b is None else halves_b
    np.exp(result, out=result)
    return result


def cholesky(matrix: Array, ridge: float, *, overwrite: bool = False) -> Array:
    """The lower factor of `matrix + ridge I`. The ridge is raised where rounding could otherwise outweigh it.

    A matrix to `overwrite` is in Fortran's order, and only its lower half is read.
    """
    padded = matrix if overwrite else matrix.copy().T
    padded[np.diag_indices_from(padded)] += max(ridge, 4 * np.finfo(matrix.dtype).eps * np.trace(matrix))
    return np.asarray(linalg.cholesky(padded, lower=True, overwrite_a=True, check_finite=False))


def inverted(factor: Array) -> Array:
    return np.asarray(linalg.get_lapack_funcs("trtri", (factor,))(factor, lower=1)[0]) if len(factor) else factor


def whiten(factor: Array, columns: Array, *, back: bool = False) -> Array:
    """factor⁻¹ columns, or with `back` its transpose's inverse."""
    return np.asarray(linalg.solve_triangular(factor, columns, lower=True, trans=int(back), check_finite=False))
