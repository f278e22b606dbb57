"""Random operands. Each maker takes a batch shape ``(count, m, n)`` and a dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

Shape = tuple[int, int, int]
Array = np.ndarray[Any, Any]


def adjoint(a: Array) -> Array:
    return a.conj().mT


def gaussian(shape: Shape, dtype: str, seed: int = 0) -> Array:
    rng = np.random.default_rng(seed)
    a = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        a = (a + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return a.astype(dtype)


def hermitian(shape: Shape, dtype: str) -> Array:
    a = gaussian(shape, dtype)
    return a + adjoint(a)


def near_identity(shape: Shape, dtype: str) -> Array:
    """Well conditioned, with a determinant that float32 holds at any size."""
    n = shape[-1]
    return (np.eye(n) + gaussian(shape, dtype) * (0.15 / np.sqrt(n))).astype(dtype)


def shuffled(shape: Shape, dtype: str) -> Array:
    """Well conditioned, and each matrix needs row swaps of its own."""
    order = np.random.default_rng(1).random(shape[:2]).argsort()
    return np.take_along_axis(near_identity(shape, dtype), order[..., None], axis=1)


def positive_definite(shape: Shape, dtype: str) -> Array:
    a = near_identity(shape, dtype)
    return a @ adjoint(a)


def lower_triangular(shape: Shape, dtype: str) -> Array:
    return np.tril(near_identity(shape, dtype))


def with_gaps(a: Array, share: float, shape: tuple[int, ...]) -> Array:
    """NaN at a random share of the places of ``shape``, which broadcasts against ``a``."""
    return np.where(np.random.default_rng(2).random(shape) < share, np.nan, a)


def rank_deficient(a: Array) -> Array:
    """Half the rank, exactly in every other matrix and up to rounding in the rest.

    Hermitian matrices stay Hermitian, and definite ones become semidefinite.
    """
    count, n, _ = a.shape
    basis = np.linalg.qr(gaussian((count, n, n // 2), a.dtype.name, seed=3)).Q
    basis[::2] = np.eye(n, n // 2)
    projection = basis @ adjoint(basis)
    return projection @ a @ projection


def graded(a: Array) -> Array:
    """Variables in units from 0.01 to 100, in an order of each matrix's own."""
    units = np.geomspace(0.01, 100, a.shape[1], dtype=a.real.dtype)
    units = units[np.random.default_rng(4).random(a.shape[:2]).argsort()]
    return a * (units[:, :, None] * units[:, None, :])


def with_powers_of_years(design: Array, degree: int) -> Array:
    """The first columns of one design become a polynomial in the years from 1970."""
    powers = np.vander(1970.0 + np.arange(len(design)), degree + 1, increasing=True)
    return np.hstack([powers, design[:, degree + 1 :]]).astype(design.dtype)
