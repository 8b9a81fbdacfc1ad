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


def whiten(factor: Array, columns: Array, *, back: bool = False) -> Array:
    """factor⁻¹ columns, or with `back` its transpose's inverse."""
    return np.asarray(linalg.solve_triangular(factor, columns, lower=True, trans=int(back), check_finite=False))
