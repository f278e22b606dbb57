"""Hermitian matrices whose variables differ widely in size, as when their units differ."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import adjoint, diagonal, larger_part
from dasklinalg._codegen.arrays.slab import Slab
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

    A reduction keeps the small eigenvalues only if it starts from the large end.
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
