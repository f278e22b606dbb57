"""The vector-Jacobian product of the SVD.

With ``P = U^H dU - dU^H U`` and ``Q`` likewise for V, the gradient is ``U @ core @ Vh``, where::

    core[i, j] = (P + Q)[i, j] / (2 (s[j] - s[i])) + (P - Q)[i, j] / (2 (s[j] + s[i]))
    core[j, j] = dS[j] + (P - Q)[j, j] / (4 s[j])

A tall matrix adds ``(I - U U^H) dU / s @ Vh``, and a wide one the mirror image of that. This is
the usual formula in partial fractions, so that no singular value is squared.
"""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, public
from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.constants import constant, positions
from dasklinalg._frontend.tracers.elementwise import (
    from_parts,
    over_real,
    squared_magnitude,
    times_real,
)
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import first_place, largest_part
from dasklinalg._ir.operations import NEARLY_LARGEST, VALUE_ERRORS, Field, NoOptions, Operation
from dasklinalg._linalg.operations.fields import SINGULAR_VALUES


def _fix_phases(u: Any, du: Any, v: Any, dv: Any) -> Any:
    """Add to dU what makes the loss indifferent to the common phase of each pair.

    A canonical anchor entry stays real, so an imaginary cotangent there changes no derivative.
    """
    phase = ((u.conj() * du).sum(axis=0) + (v.conj() * dv).sum(axis=0)).imag
    squares = squared_magnitude(u)
    rows = (squares >= NEARLY_LARGEST**2 * squares.max(axis=0)).argmax(axis=0)
    step = times_real(u, phase / squares)
    return du + np.where(positions(len(u))[:, None] == rows, from_parts(step.imag, -step.real), 0)


def _through_vectors(verdict: Verdict, u: Any, s: Any, v: Any, du: Any, dv: Any) -> Any:
    """The gradient through the thin factors. Reports the pairs for which it is undefined."""
    m, n, on_diagonal = len(u), len(v), identity(len(s), len(s), bool)
    rounding = constant(np.finfo(s.dtype).eps * max(m, n), s.dtype)
    du_size, dv_size = largest_part(du, axis=0), largest_part(dv, axis=0)
    gaps, means = s - s[:, None], s / 2 + s[:, None] / 2
    distinct, nonzero = abs(gaps) > rounding * s[0], s > rounding * s[0]
    undefined = ~(distinct | on_diagonal).all(axis=0) & ((du_size > 0) | (dv_size > 0))

    if u.dtype.kind == "c":
        du = _fix_phases(u, du, v, dv)
    along_u, along_v = adjoint(u) @ du, adjoint(v) @ dv
    p, q = along_u - adjoint(along_u), along_v - adjoint(along_v)
    half_sum, quarter_difference = times_real(p + q, 0.5), times_real(p - q, 0.25)
    core = np.where(distinct, over_real(half_sum, gaps) + over_real(quarter_difference, means), 0)
    if u.dtype.kind == "c":
        core = np.where(on_diagonal & nonzero, over_real(quarter_difference, s), core)
        undefined = undefined | ~nonzero & (abs(along_v.diagonal().imag) > rounding * dv_size)
    gradient = u @ core @ adjoint(v)

    if m != n:
        long, short, cotangent, along, size = (
            (u, v, du, along_u, du_size) if m > n else (v, u, dv, along_v, dv_size)
        )
        outside = cotangent - long @ along
        undefined = undefined | ~nonzero & (largest_part(outside, axis=0) > rounding * size)
        term = np.where(nonzero, over_real(outside, s), 0) @ adjoint(short)
        gradient = gradient + (term if m > n else adjoint(term))
    verdict.report(first_place(undefined))
    return gradient


def _svd_vjp(verdict: Verdict, options: NoOptions, **given: Any) -> list[Any]:
    for operand in given.values():
        verdict.screen(operand)
    u, s, v = given["U"], given["S"], adjoint(given["Vh"])
    k, gradient = len(s), 0
    if "dU" in given or "dVh" in given:
        du = given["dU"] if "dU" in given else np.zeros_like(u)
        dv = adjoint(given["dVh"]) if "dVh" in given else np.zeros_like(v)
        gradient = _through_vectors(verdict, u[:, :k], s, v[:, :k], du[:, :k], dv[:, :k])
        for cotangent in du, dv:
            if cotangent.shape[1] > k:
                is_extra = positions(cotangent.shape[1]) >= constant(k, np.int32)
                verdict.report(first_place((cotangent != 0).any(axis=0) & is_extra))
    if "dS" in given:
        gradient = gradient + times_real(u[:, :k], given["dS"]) @ given["Vh"][:k]
    return [gradient]


# The full factors have p = m and q = n, and the thin ones p = q = k.
SVD_VJP = Operation[NoOptions](
    "svd_vjp",
    (
        Field("U", "mp"),
        SINGULAR_VALUES,
        Field("Vh", "qn"),
        Field("dU", "mp"),
        Field("dS", "k", "real"),
        Field("dVh", "qn"),
    ),
    (Field("gradient", "mn"),),
    "the gradient is undefined, because singular vector {info} has a cotangent but is not unique",
    _svd_vjp,
    places=lambda problem: max(problem.sizes["p"], problem.sizes["q"]),
    shape_errors=VALUE_ERRORS,
)


@public
def svd_vjp(
    U: ArrayLike,
    S: ArrayLike,
    Vh: ArrayLike,
    dU: ArrayLike = None,
    dS: ArrayLike = None,
    dVh: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Gradient of a real loss with respect to ``a``, from its gradients with respect to ``svd(a)``.

    Parameters
    ----------
    U : (..., m, k) or (..., m, m) array_like
    S : (..., k) array_like
    Vh : (..., k, n) or (..., n, n) array_like
        The thin or full factors that `svd` gave, with ``k = min(m, n)``.
    dU, dS, dVh : array_like, optional
        The cotangents: the gradients of the loss with respect to the factors, in the shapes of the
        factors. One that is left out is zero.

    Returns
    -------
    gradient : (..., m, n) dask array
        With ``dS`` alone, it is ``U @ diag(dS) @ Vh``.

    Notes
    -----
    Complex gradients follow PyTorch's convention: the derivative with respect to the real part,
    plus ``1j`` times the derivative with respect to the imaginary part. The sign rule of `svd`
    fixes the phase of complex singular vectors, so the loss may depend on that phase.

    A singular vector that is not unique has no derivative. A matrix therefore fails with the info
    code ``j`` if its ``j``-th pair of vectors (counted from 1) has a nonzero cotangent in ``dU`` or
    ``dVh``, and one of the following holds:

    - The pair shares its singular value with another pair. Values count as equal if they are within
      ``eps * max(m, n) * S[0]`` of each other.
    - Its singular value is zero, and the loss depends on its phase or on a direction outside the
      thin factors.
    - It is one of the extra vectors that only the full factors have.

    With ``dS`` alone, the gradient is finite even at repeated singular values.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> U, S, Vh = dl.svd([[3.0, 0.0], [4.0, 5.0]])
    >>> dl.svd_vjp(U, S, Vh, dS=[1.0, 1.0]).compute().round(3)  # of the nuclear norm
    array([[ 0.894, -0.447],
           [ 0.447,  0.894]])
    """
    operands = {"U": U, "S": S, "Vh": Vh, **given(dU=dU, dS=dS, dVh=dVh)}
    return Call(SVD_VJP, operands, NoOptions(), Policy(**keywords))
