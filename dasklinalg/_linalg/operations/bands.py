"""Band matrices in LAPACK's storage, where ``ab[above + i - j, j]`` is ``a[i, j]``."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import positions
from dasklinalg._frontend.tracers.ragged import taken


def rows_of(ab: Any, above: int) -> Any:
    """For each place of the storage, its row in the matrix."""
    m, n = ab.shape
    return positions(n, np.int64) + (positions(m, np.int64)[:, None] - above)


def without_corners(ab: Any, above: int) -> Any:
    """With zeros in the places that lie outside the matrix."""
    rows = rows_of(ab, above)
    return np.where((rows >= 0) & (rows < ab.shape[1]), ab, 0)


def transposed(ab: Any, above: int) -> Any:
    """The storage of the transpose, which has the other diagonals above its main one."""
    (m, n), below = ab.shape, len(ab) - 1 - above
    places = rows_of(ab, below) + positions(m, np.int64)[::-1, None] * n
    return without_corners(taken(ab.ravel(), places.ravel(), 0).reshape(m, n), below)


def whole_band(ab: Any, above: int) -> Any:
    """Of the Hermitian matrix of which ``ab`` holds one half."""
    half = without_corners(ab, above)
    other = transposed(ab, above).conj()
    upper_half, lower_half = (half, other) if above else (other, half)
    return np.concatenate([upper_half[:-1], lower_half[:1].real, lower_half[1:]])


def transpose_times(ab: Any, above: int, x: Any) -> Any:
    """``a.T @ x`` for a matrix ``x``."""
    rows = rows_of(ab, above)
    terms = without_corners(ab, above).reshape(-1, 1) * taken(x, rows.ravel(), 0)
    return terms.reshape(len(ab), *x.shape).sum(axis=0)
