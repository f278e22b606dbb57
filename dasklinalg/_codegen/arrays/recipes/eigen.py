"""Eigenproblems: Hermitian, generalized Hermitian and general."""

from __future__ import annotations

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    adjoint,
    diagonal,
    divide,
    from_parts,
    is_complex,
    larger_part,
    transpose,
)
from dasklinalg._codegen.arrays.recipes.cholesky import factorize_in_place, symmetric_shift
from dasklinalg._codegen.arrays.recipes.signs import store_canonical
from dasklinalg._codegen.arrays.scaling import (
    Shift,
    expanded,
    exponent_range,
    is_extreme,
    norm_shift,
    ordinary_exponent,
    scale_down,
    scale_up,
    transposed,
)
from dasklinalg._codegen.arrays.slab import Screened, Slab
from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values
from dasklinalg._common.devices import Array, array_module

#: A diagonal within this range costs too few digits to be worth a pass.
_TOLERATED_RANGE = 64


def _needs_sorting(sizes: Array) -> Array:
    """Not if only the diagonal is uneven, nor if the matrix is tridiagonal already."""
    xp = array_module(sizes)
    lines = xp.maximum(sizes.max(axis=1), sizes.max(axis=2))
    is_graded = lines.min(axis=1) * _TOLERATED_RANGE**0.5 < lines.max(axis=1)
    if not is_graded.any():
        return is_graded
    places = xp.arange(sizes.shape[1])
    return is_graded & ((sizes > 0) & (abs(places[:, None] - places) > 1)).any(axis=(1, 2))


def graded_eigh(slab: Slab, a: Array, lower: bool, vectors: bool) -> tuple[Array, ...]:
    """The library's `eigh`, with the variables of each graded matrix sorted in place.

    Those differ widely in size, as when their units differ. A reduction keeps the small
    eigenvalues only if it starts from the large end.
    """
    xp, sizes = slab.xp, abs(diagonal(a).real)
    chosen = sizes.min(axis=1) * _TOLERATED_RANGE < sizes.max(axis=1)
    if chosen.any():
        chosen[chosen.copy()] = _needs_sorting(larger_part(a[chosen]))
    if not chosen.any():
        return slab.library.eigh(a, lower, vectors)
    order = xp.argsort(-sizes[chosen] if lower else sizes[chosen], axis=1, kind="stable")
    graded = a[chosen]
    whole = slab.triangle(graded, lower) + adjoint(slab.triangle(graded, lower, "none"))
    each = xp.arange(len(order))[:, None]
    a[chosen] = whole[each[:, :, None], order[:, :, None], order[:, None, :]]
    values, basis, status = slab.library.eigh(a, lower, vectors)
    if vectors:
        basis[chosen] = basis[chosen][each, order.argsort(axis=1)]
    return values, basis, status


def _standard(slab: Slab, a: Screened, vectors: bool) -> tuple[Array, Array, Shift]:
    shift = norm_shift(slab.library, a.largest)
    scaled = scale_down(a.values, expanded(shift, 2))
    values, basis, status = graded_eigh(slab, scaled, slab.options["lower"], vectors)
    slab.report(status)
    return values, basis, expanded(shift, 1)


def _factorize_b(slab: Slab) -> tuple[Array, Shift]:
    """The lower Cholesky factor of b, after its extreme rows and columns were shifted."""
    b = slab.read_triangle("b", slab.options["lower"], "real").values
    b = b if slab.options["lower"] else adjoint(b)
    rows = symmetric_shift(b, is_extreme(abs(diagonal(b).real)))
    factor = slab.xp.ascontiguousarray(scale_down(b, rows, transposed(rows)))
    factorize_in_place(slab, factor, lower=True)
    return factor, rows


def _generalized(slab: Slab, a: Screened, vectors: bool) -> tuple[Array, Array]:
    """With ``b = L @ L^H``, the values are those of ``L^-1 @ a @ L^-H``."""
    xp, library = slab.xp, slab.library
    factor, rows = slab.once("factor", ["b"], lambda: _factorize_b(slab))
    whole = a.values + adjoint(slab.triangle(a.values, slab.options["lower"], "none"))
    both, shift = None if rows is None else rows + transposed(rows), None
    if both is not None or is_extreme(a.largest).any():
        high, limit = exponent_range(whole, (1, 2), both)[1], ordinary_exponent(whole)
        shift = high - xp.clip(high, -limit, limit + 1)
    half = library.solve_triangular(factor, scale_down(whole, both, shift), True, 0)
    reduced = library.solve_triangular(factor, adjoint(half), True, 0)
    # What is left of a failed factor, or a b so nearly singular that it overflows, goes no further.
    lost = ~xp.isfinite(library.largest_part(reduced))
    slab.report(lost.astype(np.int32) * factor.shape[1])
    reduced[lost] = 0
    values, basis, inner = _standard(slab, slab.measure(reduced), vectors)
    if vectors:
        basis = scale_down(library.solve_triangular(factor, basis, True, 2), rows)
    return scale_up(values, inner, expanded(shift, 1)), basis


def eigh(slab: Slab) -> None:
    a, vectors = slab.read_triangle("a", slab.options["lower"], "real"), len(slab.outputs) > 1
    if "b" in slab.operands:
        values, basis = _generalized(slab, a, vectors)
    else:
        values, basis, shift = _standard(slab, a, vectors)
        values = scale_up(values, shift)
    first, last = slab.options["subset"] or (0, values.shape[1])
    if doubts_values(slab.problem):
        sizes = abs(values)
        slab.doubt(sizes[:, first : last + 1].min(axis=1) < sizes.max(axis=1) * SMALL_VALUE)
    slab.outputs[0][...] = values[:, first : last + 1]
    if vectors:
        store_canonical(slab.library, slab.outputs[1], basis[:, :, first : last + 1])


def _doubt_small_or_close(slab: Slab, values: Array, largest: Array) -> None:
    """An eigenvalue may be off by ``eps * largest**2`` over its distance from the next."""
    xp, values = slab.xp, divide(values, largest[:, None])
    gaps = larger_part(values[:, :, None] - values[:, None, :])
    gaps = (gaps + xp.eye(values.shape[1], dtype=gaps.dtype)).min(axis=2)
    slab.doubt((larger_part(values) * gaps < SMALL_VALUE).any(axis=1))


def eig(slab: Slab) -> None:
    (a, largest), vectors = slab.read("a"), len(slab.outputs) > 1
    shift = norm_shift(slab.library, largest)
    # LAPACK keeps the order of an upper triangle's diagonal only, so a lower one is turned round.
    is_lower = a[:, 0, -1] == 0
    if is_lower.any():
        is_lower = slab.library.largest_part(slab.triangle(a, False, "none")) == 0
        a = slab.xp.where(is_lower[:, None, None], a[:, ::-1, ::-1], a)
    values, basis, status = slab.library.eig(scale_down(a, expanded(shift, 2)), vectors)
    slab.report(status)
    if doubts_values(slab.problem):
        _doubt_small_or_close(slab, values, scale_down(largest, shift))
    if vectors:
        basis = basis if is_complex(basis) else _unpack_conjugate_pairs(values, basis)
        if is_lower.any():
            basis = slab.xp.where(is_lower[:, None, None], basis[:, ::-1, ::-1], basis)
        store_canonical(slab.library, slab.outputs[1], basis)
    if is_lower.any():
        values = slab.xp.where(is_lower[:, None], values[:, ::-1], values)
    slab.outputs[0][...] = scale_up(values, expanded(shift, 1))


def _unpack_conjugate_pairs(values: Array, packed: Array) -> Array:
    """The first of a pair holds the real part of both vectors, and the second the imaginary."""
    xp, rows = array_module(packed), transpose(packed).reshape(-1, packed.shape[1])
    imag = values.imag.reshape(-1)
    first, second, place = imag > 0, imag < 0, xp.arange(len(rows))
    signs = first.astype(rows.dtype) - second.astype(rows.dtype)
    # A matrix that failed has arbitrary values, so even the last row may claim a partner.
    partner = (place + first) % len(rows)
    vectors = from_parts(rows[place - second], rows[partner] * signs[:, None] + 0.0)
    return transpose(vectors.reshape(packed.shape))
