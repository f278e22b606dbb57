"""The batched routines that a back end supplies, and from which the recipes make the rest."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal, Protocol

from dasklinalg._common.devices import Array

Vectors = Literal["none", "thin", "full"]
SVD_JOBS = {"none": "N", "thin": "S", "full": "A"}


class Library(Protocol):
    """Routines on stacks ``(batch, rows, columns)`` of one dtype.

    Arguments may have any strides, which never change a bit of the result, and are only read
    unless stated. Results may have any strides too. Of two operands, one may have batch length 1
    and then serves every matrix. The first operand has no empty axis, and the iterative routines
    get finite entries only. A status is int32, one per matrix, and positive on failure. Vectors
    that were not asked for are undefined.
    """

    xp: ModuleType
    #: Whether the orthogonal factorizations tolerate the range of norms that LAPACK's do.
    #: If not, every matrix is brought to a norm near 1 for them.
    tolerates_wide_range: bool
    #: Whether its array code takes subnormal numbers in single precision for zero.
    flushes_subnormals: bool

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """An uninitialized C-contiguous array."""

    def assign(self, target: Array, source: Array) -> None:
        """``target[...] = source`` for stacks, fast also when it transposes."""

    def largest_part(self, a: Array) -> Array:
        """The largest real or imaginary part of each matrix or vector: finite only if all are."""

    def matmul(self, a: Array, b: Array, out: Array | None = None) -> Array:
        """``a @ b``, written to the C-contiguous ``out`` if that is given."""

    def lu(self, a: Array, pivot: bool, is_result: bool) -> tuple[Array, Array]:
        """The packed factors and the 0-based swaps. A zero pivot stays on the diagonal.

        If the user gets them, as ``is_result`` says, the pivots must be those that LAPACK chooses,
        and the factors must be right beyond a zero pivot too.
        """

    def permutation(self, swaps: Array, rows: int) -> Array:
        """``arange(rows)`` after each matrix's successive swaps."""

    def lu_solve(self, lu: Array, swaps: Array, b: Array, trans: int) -> Array:
        """The solution from the results of `lu`. ``trans`` is 0, 1 or 2 as in SciPy."""

    def lu_invert(self, lu: Array, swaps: Array) -> Array:
        """The inverse from the results of `lu`, which it may overwrite."""

    def solve_triangular(self, a: Array, b: Array, lower: bool, trans: int) -> Array:
        """The solution with one triangle of ``a``, diagonal included."""

    def cholesky(self, a: Array, lower: bool) -> Array:
        """Factorize the C-contiguous ``a`` in place and return the status.

        The other triangle is zero before and after.
        """

    def band_lu(self, ab: Array, below: int) -> tuple[Array, Array]:
        """The factors, in ``below`` more rows, and the swaps. A zero pivot stays in its place.

        Bands are stored as LAPACK's are.
        """

    def band_lu_solve(self, lu: Array, swaps: Array, below: int, b: Array) -> Array:
        """The solution from the results of `band_lu`."""

    def band_cholesky(self, ab: Array, lower: bool) -> tuple[Array, Array]:
        """The factor and the status."""

    def band_cho_solve(self, factor: Array, lower: bool, b: Array) -> Array:
        """The solution from the factor of `band_cholesky`."""

    def qr(self, a: Array, columns: int, order: Array | None = None) -> tuple[Array | None, Array]:
        """The first ``columns`` of Q, if any, and a matrix whose upper triangle is R.

        Given an ``order``, it pivots, and writes there the numbers of the columns that it took.
        """

    def tall_svd(self, a: Array, vectors: Vectors) -> tuple[Array, ...]:
        """U, the descending values, Vh and the status, for m >= n."""

    def eigh(self, a: Array, lower: bool, vectors: bool) -> tuple[Array, ...]:
        """The ascending values, the vectors and the status."""

    def eig(self, a: Array, vectors: bool) -> tuple[Array, ...]:
        """The complex values, the unit vectors and the status.

        The vectors have the dtype of ``a``: if that is real, a conjugate pair is packed as in
        LAPACK, with the real part in one column and the imaginary part in the next.
        """

    def schur(self, a: Array) -> tuple[Array, ...]:
        """T and Z of LAPACK's Schur form, and the status."""

    def reorder_schur(self, t: Array, z: Array, chosen: Array) -> tuple[Array, ...]:
        """The same with the eigenvalues first whose int32 flag is set. No operand is shared."""

    def sylvester(self, r: Array, s: Array, c: Array) -> tuple[Array, ...]:
        """The ``x`` of ``r @ x + x @ s = c`` for upper triangles, of which none is shared.

        The status tells that a small pivot was changed, or that ``x`` was scaled.
        """


def redo_failures(
    results: tuple[Array, ...], redo: Callable[[Array], tuple[Array, ...]]
) -> tuple[Array, ...]:
    """Replace the results whose status, the last of them, is not 0 by ``redo(mask)``."""
    failed = results[-1] != 0
    if failed.any():
        for result, redone in zip(results, redo(failed), strict=True):
            result[failed] = redone
    return results
