"""The singular value decomposition."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import adjoint, transpose
from dasklinalg._codegen.arrays.library import Vectors
from dasklinalg._codegen.arrays.recipes.eigen import graded_eigh
from dasklinalg._codegen.arrays.recipes.signs import store_canonical, store_turned
from dasklinalg._codegen.arrays.scaling import Shift, expanded, norm_shift, scale_down, scale_up
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values
from dasklinalg._common.devices import Array


def _general_svd(slab: Slab, a: Array, vectors: Vectors) -> tuple[Array, ...]:
    # A square matrix is not transposed, though that would save a pass: LAPACK keeps the small
    # values of an upper bidiagonal or triangular matrix better than those of a lower one.
    if a.shape[1] >= a.shape[2]:
        return slab.library.tall_svd(a, vectors)
    u, s, vh, status = slab.library.tall_svd(transpose(a), vectors)
    return (
        (None, s, None, status) if vectors == "none" else (transpose(vh), s, transpose(u), status)
    )


def _hermitian_svd(slab: Slab, a: Array, vectors: Vectors) -> tuple[Array, ...]:
    xp = slab.xp
    values, u, status = graded_eigh(slab, a, True, vectors != "none")
    order = xp.argsort(-abs(values), axis=1, kind="stable")
    values = xp.take_along_axis(values, order, axis=1)
    if vectors == "none":
        return None, abs(values), None, status
    u = xp.take_along_axis(u, order[:, None, :], axis=2)
    return u, abs(values), adjoint(xp.where(values[:, None, :] < 0, -u, u)), status


def _decompose(slab: Slab, vectors: Vectors) -> tuple[Array, Array, Array, Shift]:
    """U, S and Vh of the matrix scaled down by a shift. Unwanted vectors are undefined."""
    hermitian = slab.options["hermitian"]
    a = slab.read_triangle("a", True, "real") if hermitian else slab.read("a")
    shift = norm_shift(slab.library, a.largest)
    scaled = scale_down(a.values, expanded(shift, 2))
    u, s, vh, status = (_hermitian_svd if hermitian else _general_svd)(slab, scaled, vectors)
    slab.report(status)
    if doubts_values(slab.problem):
        slab.doubt(s[:, -1] < s[:, 0] * SMALL_VALUE)
    # LAPACK can return a singular value of minus zero.
    return u, abs(s), vh, shift


def svd(slab: Slab) -> None:
    (u, s, vh), k = slab.outputs, slab.problem.sizes["k"]
    vectors: Vectors = "full" if slab.options["full_matrices"] else "thin"
    left, values, right, shift = _decompose(slab, vectors)
    s[...] = scale_up(values, expanded(shift, 1))
    phases = store_canonical(slab.library, u, left)
    store_turned(slab.library, vh[:, :k], right[:, :k], transpose(phases[:, :, :k]))
    if vh.shape[1] > k:
        store_canonical(slab.library, transpose(vh[:, k:]), transpose(right[:, k:]))


def svdvals(slab: Slab) -> None:
    _, values, _, shift = _decompose(slab, "none")
    slab.store(scale_up(values, expanded(shift, 1)))


def scaled_svd(slab: Slab) -> None:
    u, s, vh, shift = _decompose(slab, "thin" if slab.options["vectors"] else "none")
    slab.store(*((u, s, vh) if slab.options["vectors"] else (s,)), 0 if shift is None else shift)
