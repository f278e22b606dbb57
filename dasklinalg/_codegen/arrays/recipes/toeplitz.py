"""Levinson's recursion."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import (
    first_place,
    magnitude,
    multiply,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._common.devices import Array


def _dot(x: Array, y: Array) -> Array:
    return row_sums(multiply(x, y))[..., None]


def levinson(slab: Slab) -> None:
    """The vectors are rows. What a shared matrix alone decides is worked out once."""
    xp, edges, b = slab.xp, slab.operands["edges"], transpose(slab.operands["b"])
    n, order = edges.shape[2], slab.operands["order"][:, None, None]
    # Row k of the matrix starts at the place n - 1 - k.
    diagonals = xp.concatenate([edges[:, :1, ::-1], edges[:, 1:, 1:]], axis=2)
    first, last, pivots = xp.zeros((3, max(len(edges), len(order)), 1, n), b.dtype)
    x = xp.zeros((max(len(first), len(b)), *b.shape[1:]), b.dtype)
    first[..., 0] = last[..., -1] = 1
    pivot = edges[:, :1, :1]
    for k in range(n):
        row, counts = diagonals[..., n - 1 - k : n], order > k
        f, g = first[..., : k + 1], last[..., n - 1 - k :]
        if k:
            over = _dot(diagonals[..., n - 1 : n + k], g)
            down, up = (xp.where(counts, total / pivot, 0) for total in (_dot(row, f), over))
            f[...], g[...] = f - multiply(down, g), g - multiply(up, f)
            pivot = pivot - multiply(down, over)
        pivots[..., k : k + 1] = xp.where(counts, pivot, 1)
        missed = b[..., k : k + 1] - _dot(row, x[..., : k + 1])
        x[..., : k + 1] += multiply(xp.where(counts, missed / pivot, 0), g)
    slab.report(first_place(pivots[:, 0] == 0))
    x = x + transpose(slab.operands["start"])
    rows = [_dot(diagonals[..., n - 1 - k : 2 * n - 1 - k], x) for k in range(n)]
    squares = row_sums(squared_magnitude(first)) * row_sums(squared_magnitude(last))
    size = xp.sqrt(squares[:, 0]) / magnitude(pivot[:, 0, 0])
    slab.store(transpose(x), transpose(xp.concatenate(rows, axis=2)), size)
