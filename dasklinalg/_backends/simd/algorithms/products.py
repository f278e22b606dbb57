"""Matrix products, and the small chores of dense matrices."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import Cell, smaller, span
from dasklinalg._backends.simd.arrays import Array, tiles


def subtract_product(y: Array, a: Array, x: Array) -> None:
    """``y -= a @ x`` for vectors ``x`` and ``y``: the inner loop of every elimination."""
    _accumulate(y, a, x, subtract=True)


def _accumulate(y: Array, a: Array, x: Array, subtract: bool) -> None:
    for rows in tiles(y.size):
        sums = [Cell(y[i] if subtract else y.number(0)) for i in rows]
        for j in span(x.size):
            factor = -x[j] if subtract else x[j]
            for i, running in zip(rows, sums, strict=True):
                running.value += a[i, j] * factor
        for i, running in zip(rows, sums, strict=True):
            y[i] = running.value


def multiply(a: Array, b: Array, out: Array) -> Array:
    """``out = a @ b``."""
    for j in span(b.columns):
        _accumulate(out[:, j], a, b[:, j], subtract=False)
    return out


def set_identity(a: Array) -> Array:
    a[:] = 0
    a.diagonal(smaller(a.rows, a.columns))[:] = 1
    return a


def clear_below_diagonal(a: Array) -> Array:
    for i in span(1, a.rows):
        a[i, : smaller(i, a.columns)] = 0
    return a


def mirror_lower(a: Array) -> None:
    """Make ``a`` the Hermitian matrix that its lower triangle stands for."""
    for i in span(a.rows):
        a[:i, i] = a[i, :i].conj()
        a[i, i] = a[i, i].real
