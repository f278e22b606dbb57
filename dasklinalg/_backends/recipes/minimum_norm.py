"""Least squares by QR, with the SVD of its triangular factor where directions are dropped.

Reflections and substitution are indifferent to the units of the columns. The SVD is not, so a
matrix of full rank gets only its singular values from it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import adjoint, diagonal, divide_where
from dasklinalg._backends.recipes.layout import by_rows
from dasklinalg._backends.recipes.slab import Slab
from dasklinalg._backends.recipes.svd import decompose


class Design:
    """Matrices of ordinary size as ``Q @ core``, or if they are wide as ``core @ Q^H``."""

    def __init__(self, slab: Slab, a: Array) -> None:
        self._library, self._xp = slab.library, slab.xp
        self._is_wide, k = a.shape[1] < a.shape[2], min(a.shape[1:])
        q, packed = slab.library.qr(adjoint(a) if self._is_wide else a, k)
        self._q, self._q_adjoint = by_rows(slab.library, q), by_rows(slab.library, adjoint(q))
        self._upper = slab.triangle(packed[:, :k], lower=False)
        self.values = decompose(slab, slab.measure(self._upper), "none").unscaled_values
        #: Which directions each matrix keeps.
        self.kept = self._xp.ones(self.values.shape, bool)
        self._is_truncated: Array | None = None

    def truncate(self, slab: Slab, may_drop: Array, keeps: Callable[[Array], Array]) -> None:
        """``keeps`` maps the right singular vectors, as columns, to the directions to keep."""
        xp, upper = self._xp, self._upper
        is_singular = (diagonal(upper) == 0).any(axis=1)
        chosen = may_drop | is_singular
        if not chosen.any():
            return
        u, vh = xp.zeros_like(upper), xp.zeros_like(upper)
        status = xp.zeros(len(upper), np.int32)
        u[chosen], _, vh[chosen], status[chosen] = self._library.tall_svd(upper[chosen], "thin")
        slab.report(status)
        self._left, self._right = (adjoint(vh), u) if self._is_wide else (u, adjoint(vh))
        self.kept = keeps(self._expanded(self._right))
        self._is_truncated = (is_singular | ~self.kept.all(axis=1))[:, None, None]

    def _expanded(self, y: Array) -> Array:
        """From the unknowns of the core to those of the matrix."""
        return self._library.matmul(self._q, y) if self._is_wide else y

    def solve(self, b: Array) -> tuple[Array, Array]:
        """The solutions, and what they leave of ``b``."""
        xp, matmul = self._xp, self._library.matmul
        reached = b if self._is_wide else matmul(self._q_adjoint, b)
        y = self._library.solve_triangular(self._upper, reached, False, 2 if self._is_wide else 0)
        if self._is_truncated is not None:
            kept = self.kept[:, :, None]
            coefficients = xp.where(kept, matmul(adjoint(self._left), reached), 0)
            shortest = matmul(
                self._right, divide_where(kept, coefficients, self.values[:, :, None])
            )
            y = xp.where(self._is_truncated, shortest, y)
            reached = xp.where(self._is_truncated, matmul(self._left, coefficients), reached)
        return self._expanded(y), b - (reached if self._is_wide else matmul(self._q, reached))
