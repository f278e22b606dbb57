"""QR by Householder reflections, with LAPACK's signs.

Each routine overwrites matrices stored by columns, so that their upper triangles hold R, and
returns the first ``columns`` of Q, or None for none.
"""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import (
    adjoint,
    conjugate,
    larger_part,
    squared_magnitude,
    transpose,
)
from dasklinalg._codegen.arrays.scaling import frexp_exponent, scale_down, scale_up
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda.bindings import cusolver_for_each, workspace
from dasklinalg._runtime.backends.cuda.device import cupy
from dasklinalg._runtime.backends.cuda.elimination import new_status
from dasklinalg._runtime.backends.cuda.products import matmul


def geqrf_looped(a: Array, columns: int) -> Array | None:
    (count, m, n), xp = a.shape, cupy()
    k, status = min(m, n), new_status(1)
    tau, work = xp.empty((count, k), a.dtype), workspace("geqrf", a.dtype, m, n, a, m)
    cusolver_for_each("geqrf", a.dtype, count, m, n, a, m, tau, *work, status)
    if not columns:
        return None
    q = transpose(xp.zeros((count, columns, m), a.dtype))
    q[:, :, :k] = a[:, :, :k]
    problem = (m, columns, k, q, m, tau)
    work = workspace("orgqr", a.dtype, *problem)
    cusolver_for_each("orgqr", a.dtype, count, *problem, *work, status)
    return q


def _reflector(column: Array) -> tuple[Array, Array, Array]:
    """LAPACK's larfg: ``(I - tau v v^H)^H`` takes the column to ``beta`` times the first axis."""
    xp, shift = cupy(), frexp_exponent(larger_part(column).max(axis=1, keepdims=True))
    x = scale_down(column, shift)
    alpha = x[:, :1]
    needed = (x[:, 1:] != 0).any(axis=1, keepdims=True) | (alpha != alpha.real)
    length = xp.sqrt(squared_magnitude(x).sum(axis=1, keepdims=True))
    beta = xp.where(needed, -xp.copysign(length, alpha.real), alpha.real)
    v = xp.where(needed, x / (alpha - beta), 0)
    v[:, 0] = 1
    return v, xp.where(needed, (beta - alpha) / beta, 0), scale_up(beta, shift)


def _reflect(target: Array, v: Array, tau: Array) -> None:
    target -= tau * v * matmul(adjoint(v), target)


def _lead_with_longest(a: Array, order: Array, j: int) -> None:
    """Swap the column that is longest from row j down into column j."""
    rest, matrices = a[:, j:, j:], cupy().arange(len(a))
    shift = frexp_exponent(larger_part(rest).max(axis=(1, 2), keepdims=True))
    longest = j + squared_magnitude(scale_down(rest, shift)).sum(axis=1).argmax(axis=1)
    for lines in transpose(a), order:
        displaced = lines[:, j].copy()
        lines[:, j] = lines[matrices, longest]
        lines[matrices, longest] = displaced


def reflect_batched(a: Array, columns: int, order: Array | None = None) -> Array | None:
    """CuPy binds no batched geqrf, so this reflects one column of every matrix at a time.

    Given an ``order``, it pivots, and repeats its swaps on that.
    """
    (count, m, n), xp, reflectors = a.shape, cupy(), []
    for j in range(min(m, n)):
        if order is not None:
            _lead_with_longest(a, order, j)
        v, tau, beta = _reflector(a[:, j:, j : j + 1])
        a[:, j, j] = beta[:, 0, 0]
        if j + 1 < n:
            _reflect(a[:, j:, j + 1 :], v, conjugate(tau))
        reflectors.append((j, v, tau))
    if not columns:
        return None
    q = xp.empty((count, m, columns), a.dtype)
    q[...] = xp.eye(m, columns, dtype=a.dtype)
    for j, v, tau in reversed(reflectors):
        _reflect(q[:, j:, j:], v, tau)
    return q
