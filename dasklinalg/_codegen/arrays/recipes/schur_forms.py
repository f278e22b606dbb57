"""The Schur form, its reordering, and the equations that substitution solves on triangular ones."""

from __future__ import annotations

import math

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    diagonal,
    divide,
    identity_like,
    is_complex,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._codegen.arrays.layout import copy_by_rows
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._codegen.arrays.scaling import (
    expanded,
    frexp_exponent,
    is_tiny,
    norm_shift,
    scale_down,
    scale_up,
)
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._common.devices import Array

#: LAPACK's trsyl has no blocks, so it is slow on longer sides.
_LARGEST_LEAF = 80


def _with_unit_columns(slab: Slab, t: Array, z: Array) -> tuple[Array, Array]:
    """LAPACK turns the last vector of a complex block by the phase of the entry that deflates it.
    If that is subnormal, the phase is of another length than 1."""
    lengths = slab.xp.sqrt(row_sums(squared_magnitude(transpose(z))))[:, None]
    is_diagonal = identity_like(z).real == 1
    return divide(t, slab.xp.where(is_diagonal, 1, lengths * transpose(lengths))), divide(
        z, lengths
    )


def schur_form(slab: Slab) -> None:
    a, largest = slab.read("a")
    shift = expanded(norm_shift(slab.library, largest), 2)
    t, z, status = slab.library.schur(scale_down(a, shift))
    slab.report((status != 0).astype(np.int32))
    if is_complex(a):
        t, z = _with_unit_columns(slab, t, z)
    if shift is not None:
        # Scaling may have flushed small entries, and a triangular matrix is its own Schur form.
        is_upper = (slab.library.largest_part(slab.triangle(a, True, "none")) == 0)[:, None, None]
        t = slab.xp.where(is_upper, a, scale_up(t, shift))
        z = slab.xp.where(is_upper, identity_like(a), z)
    slab.store(t, z)


def _unshared(slab: Slab, *stacks: Array) -> list[Array]:
    count = max(map(len, stacks))
    return [slab.xp.broadcast_to(x, (count, *x.shape[1:])) for x in stacks]


def reorder_schur(slab: Slab) -> None:
    (t, largest), chosen = slab.read("t"), slab.operands["chosen"].astype(np.int32)
    # LAPACK takes tiny blocks for zero, but has no trouble with huge ones.
    shift = (frexp_exponent(largest) * is_tiny(largest))[:, None, None]
    given = _unshared(slab, scale_down(t, shift), slab.operands["z"], chosen)
    t, z, status = slab.library.reorder_schur(*given)
    slab.report(status)
    slab.store(scale_up(t, shift), z)


def _by_columns(library: Library, r: Array, s: Array, c: Array, for_zero: float) -> Array:
    """Bartels and Stewart's substitution, which takes the pivots as they are but for a zero."""
    xp, shifted, values = library.xp, copy_by_rows(library, r), diagonal(r)
    # Each row of these is a column of the solution, or of s.
    x, factors, places = copy_by_rows(library, transpose(c)), transpose(s), xp.arange(r.shape[1])
    for j in range(s.shape[1]):
        if j:
            x[:, j] -= library.matmul(factors[:, j : j + 1, :j], x[:, :j])[:, 0]
        pivots = values + s[:, j, j, None]
        shifted[:, places, places] = xp.where(pivots == 0, for_zero, pivots)
        x[:, j] = library.solve_triangular(shifted, x[:, j, :, None], False, 0)[:, :, 0]
    return transpose(x)


def _sylvester(library: Library, r: Array, s: Array, c: Array, for_zero: float) -> Array:
    """By halves, as Jonsson and Kågström do it, so that products are most of the work."""
    _, m, n = c.shape
    if max(m, n) <= _LARGEST_LEAF:
        x, status = library.sylvester(r, s, c)
        if (changed := status != 0).any():
            x[changed] = _by_columns(library, r[changed], s[changed], c[changed], for_zero)
        return x
    first, last = slice(max(m, n) // 2), slice(max(m, n) // 2, None)
    if m > n:
        lower = _sylvester(library, r[:, last, last], s, c[:, last], for_zero)
        rest = c[:, first] - library.matmul(r[:, first, last], lower)
        upper = _sylvester(library, r[:, first, first], s, rest, for_zero)
        return library.xp.concatenate([upper, lower], axis=1)
    left = _sylvester(library, r, s[:, first, first], c[:, :, first], for_zero)
    rest = c[:, :, last] - library.matmul(left, s[:, first, last])
    right = _sylvester(library, r, s[:, last, last], rest, for_zero)
    return library.xp.concatenate([left, right], axis=2)


def triangular_sylvester(slab: Slab) -> None:
    r, s, c = _unshared(slab, *(slab.operands[name] for name in "rsc"))
    slab.store(_sylvester(slab.library, r, s, c, for_zero=math.nan))


def _root(library: Library, t: Array) -> Array:
    """Deadman, Higham and Ralha's recursion. The halves of all matrices make one stack."""
    xp, (count, n, _) = library.xp, t.shape
    if n == 1:
        # The sum makes a negative zero positive, which settles the branch.
        return xp.sqrt(t + 0j)
    # They share their middle row if n is odd.
    k, u = (n + 1) // 2, xp.zeros(t.shape, t.dtype)
    roots = _root(library, xp.concatenate([t[:, :k, :k], t[:, -k:, -k:]]))
    u[:, -k:, -k:], u[:, :k, :k] = roots[count:], roots[:count]
    u[:, :k, k:] = _sylvester(library, u[:, :k, :k], u[:, k:, k:], t[:, :k, k:], for_zero=1)
    return u


def triangular_root(slab: Slab) -> None:
    slab.store(_root(slab.library, slab.operands["t"]))
