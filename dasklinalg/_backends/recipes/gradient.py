"""The vector-Jacobian product of the SVD.

With ``P = U^H dU - dU^H U`` and ``Q`` likewise for V, the gradient is ``U @ core @ Vh``, where::

    core[i, j] = (P + Q)[i, j] / (2 (s[j] - s[i])) + (P - Q)[i, j] / (2 (s[j] + s[i]))
    core[j, j] = dS[j] + (P - Q)[j, j] / (4 s[j])

A tall matrix adds ``(I - U U^H) dU / s @ Vh``, and a wide one the mirror image of that. This is
the usual formula in partial fractions, so that no singular value is squared.
"""

from __future__ import annotations

import numpy as np

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import (
    adjoint,
    diagonal,
    divide,
    divide_where,
    first_place,
    from_parts,
    is_complex,
    larger_part,
    multiply,
    squared_magnitude,
    transpose,
)
from dasklinalg._backends.recipes.signs import anchor_rows, is_anchor
from dasklinalg._backends.recipes.slab import Slab


def _fix_phases(slab: Slab, u: Array, du: Array, v: Array, dv: Array) -> Array:
    """Add to dU what makes the loss indifferent to the common phase of each pair.

    A canonical anchor entry stays real, so an imaginary cotangent there changes no derivative.
    """
    xp, matmul, rows = slab.xp, slab.library.matmul, anchor_rows(slab.library, u)
    turn = diagonal(matmul(adjoint(u), du) + matmul(adjoint(v), dv)).imag[:, None, :]
    anchors = xp.take_along_axis(u, rows, axis=1)
    step = divide(multiply(anchors, turn), squared_magnitude(anchors))
    return du + xp.where(is_anchor(u, rows), from_parts(step.imag, -step.real), 0)


def _through_vectors(slab: Slab, u: Array, s: Array, v: Array, du: Array, dv: Array) -> Array:
    """The gradient through the thin factors. Reports the pairs for which it is undefined."""
    xp, matmul = slab.xp, slab.library.matmul
    (_, m, k), n = u.shape, v.shape[1]
    rounding = float(np.finfo(s.dtype).eps) * max(m, n)
    du_size, dv_size = larger_part(du).max(axis=1), larger_part(dv).max(axis=1)
    columns = s[:, None, :]
    gaps, means = columns - transpose(columns), columns / 2 + transpose(columns) / 2
    distinct, nonzero = abs(gaps) > rounding * columns[:, :, :1], s > rounding * s[:, :1]
    undefined = (distinct.sum(axis=1) < k - 1) & ((du_size > 0) | (dv_size > 0))

    if is_complex(u):
        du = _fix_phases(slab, u, du, v, dv)
    along_u, along_v = matmul(adjoint(u), du), matmul(adjoint(v), dv)
    p, q = along_u - adjoint(along_u), along_v - adjoint(along_v)
    core = divide_where(distinct, (p + q) / 2, gaps) + divide_where(distinct, (p - q) / 4, means)
    if is_complex(u):
        on_diagonal = xp.eye(k, dtype=bool) & nonzero[:, None, :]
        core = core + divide_where(on_diagonal, (p - q) / 4, columns)
        undefined = undefined | (~nonzero & (abs(diagonal(along_v).imag) > rounding * dv_size))
    gradient = matmul(matmul(u, core), adjoint(v))

    if m != n:
        long, short, cotangent, along, size = (
            (u, v, du, along_u, du_size) if m > n else (v, u, dv, along_v, dv_size)
        )
        outside = cotangent - matmul(long, along)
        undefined = undefined | (~nonzero & (larger_part(outside).max(axis=1) > rounding * size))
        term = matmul(divide_where(nonzero[:, None, :], outside, columns), adjoint(short))
        gradient = gradient + (term if m > n else adjoint(term))
    slab.report(first_place(undefined))
    return gradient


def svd_vjp(slab: Slab) -> None:
    given = {name: slab.read(name).values for name in slab.operands}
    xp, s = slab.xp, given["S"]
    k = s.shape[1]
    u, v = given["U"], adjoint(given["Vh"])
    gradient = xp.zeros((1, 1, 1), u.dtype)
    if "dU" in given or "dVh" in given:
        du = given["dU"] if "dU" in given else xp.zeros_like(u)
        dv = adjoint(given["dVh"]) if "dVh" in given else xp.zeros_like(v)
        thin_du, thin_dv = du[:, :, :k], dv[:, :, :k]
        gradient = _through_vectors(slab, u[:, :, :k], s, v[:, :, :k], thin_du, thin_dv)
        for cotangent in (du, dv):
            if cotangent.shape[2] > k:
                extra = xp.arange(cotangent.shape[2]) >= k
                slab.report(first_place((cotangent != 0).any(axis=1) & extra))
    if "dS" in given:
        weighted = multiply(u[:, :, :k], given["dS"][:, None, :])
        gradient = gradient + slab.library.matmul(weighted, given["Vh"][:, :k])
    slab.store(xp.broadcast_to(gradient, slab.outputs[0].shape))
