"""The derivatives of the triangular factorizations, and of what is solved with them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import (
    CALL_RULES,
    entered,
    outputs_of,
)
from dasklinalg._frontend.tracers.arranging import adjoint, hermitian_from_lower, identity
from dasklinalg._frontend.tracers.constants import literal, positions
from dasklinalg._frontend.tracers.loops import repeat
from dasklinalg._ir.operations import Options
from dasklinalg._linalg.operations.conditioning import UNCHECKED


def substituted(a: Any, b: Any, lower: bool, *passes: int, unit_diagonal: bool = False) -> Any:
    options = {"lower": lower, "unit_diagonal": unit_diagonal, "passes": passes or (0,)}
    return outputs_of("substitute", options, a=a, b=b)[0]


def solved(a: Any, b: Any) -> Any:
    """It fails no item. One factorization serves all the directions of a derivative."""
    lu, piv = outputs_of("lu_factor", {"pivot": True}, a=a)
    return outputs_of("lu_solve", {**UNCHECKED, "trans": 0}, lu=lu, piv=piv, b=b)[0]


def _left_over(da: Any, x: Any, db: Any) -> Any:
    """What ``a @ dx`` must be, for ``a @ x = b`` to go on holding."""
    return db if da is None else -(da @ x) if db is None else db - da @ x


def _turned(a: Any, trans: int) -> Any:
    return a if not trans else a.T if trans == 1 else adjoint(a)


def _lower_with_half_diagonal(a: Any) -> Any:
    return np.where(identity(len(a), len(a), bool), a.real / 2, np.tril(a))


@entered(CALL_RULES, "solve")
def _solve(options: Options, outputs: Sequence[Any], a: Any, b: Any, da: Any, db: Any) -> list[Any]:
    return [solved(a, _left_over(da, outputs[0], db))]


@entered(CALL_RULES, "inv")
def _inv(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    return [-(outputs[0] @ da @ outputs[0])]


@entered(CALL_RULES, "substitute")
def _substitute(
    options: Options, outputs: Sequence[Any], a: Any, b: Any, da: Any, db: Any
) -> list[Any]:
    lower, is_unit = options["lower"], options["unit_diagonal"]
    if da is not None:
        da = np.tril(da, -is_unit) if lower else np.triu(da, int(is_unit))
    for trans in options["passes"]:
        b = substituted(a, b, lower, trans, unit_diagonal=is_unit)
        left = _left_over(None if da is None else _turned(da, trans), b, db)
        db = substituted(a, left, lower, trans, unit_diagonal=is_unit)
    return [db]


def _unpacked(lu: Any, piv: Any) -> list[Any]:
    return outputs_of("lu_unpack", {"permute_l": False, "p_indices": False}, lu=lu, piv=piv)


def _triangles(packed: Any) -> tuple[Any, Any]:
    k = min(packed.shape)
    return np.tril(packed[:, :k], -1), np.triu(packed[:k])


@entered(CALL_RULES, "lu_solve")
def _lu_solve(options: Options, outputs: Sequence[Any], lu: Any, piv: Any, *rest: Any) -> list[Any]:
    (_, dlu, _, db), da = rest, None
    if dlu is not None:
        (p, lower, upper), (dl, du) = _unpacked(lu, piv), _triangles(dlu)
        da = _turned(p @ (dl @ upper + lower @ du), options["trans"])
    return outputs_of("lu_solve", dict(options), lu=lu, piv=piv, b=_left_over(da, outputs[0], db))


@entered(CALL_RULES, "lu_factor")
def _lu_factor(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    """``inv(L) @ P.T @ dA @ inv(U)`` has ``inv(L) @ dL`` below its diagonal, and the rest is
    ``dU @ inv(U)``. Oblong factors are made square with the identity."""
    (m, n), (p, lower, upper) = a.shape, _unpacked(*outputs)
    lower = np.concatenate([lower, identity(m, m, a.dtype)[:, n:]], axis=1) if m > n else lower
    upper = np.concatenate([upper, identity(n, n, a.dtype)[m:]]) if m < n else upper
    mixed = substituted(upper, substituted(lower, p.T @ da, True).T, False, 1).T
    return [lower @ np.tril(mixed, -1) + np.triu(mixed) @ upper, None]


@entered(CALL_RULES, "lu_unpack")
def _lu_unpack(options: Options, outputs: Sequence[Any], lu: Any, piv: Any, *d: Any) -> list[Any]:
    dl, du = _triangles(d[0])
    return [_unpacked(lu, piv)[0] @ dl, du] if options["permute_l"] else [None, dl, du]


@entered(CALL_RULES, "cholesky")
def _cholesky(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    lower, da = (adjoint(outputs[0]), adjoint(da)) if options["upper"] else (outputs[0], da)
    d = lower @ _lower_with_half_diagonal(_whitened(lower, hermitian_from_lower(da)))
    return [adjoint(d) if options["upper"] else d]


def _whitened(lower: Any, hermitian: Any) -> Any:
    return substituted(lower, adjoint(substituted(lower, hermitian, True)), True)


@entered(CALL_RULES, "qr")
def _qr(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    if options.get("pivoting"):
        *factors, order = outputs
        return [*_qr({"mode": options["mode"]}, factors, a[:, order], da[:, order]), None]
    (m, n), k = a.shape, min(a.shape)
    q, r = outputs_of("qr", {"mode": "reduced"}, a=a)
    moved = substituted(r[:, :k], da[:, :k].T, False, 1).T
    inside = adjoint(q) @ moved
    # dR @ inv(R) is upper triangular with a real diagonal, and Q.H @ dQ is skew.
    growth = adjoint(_lower_with_half_diagonal(inside + adjoint(inside)))
    dq, dr = moved - q @ growth, growth @ r[:, :k]
    if n > k:
        dr = np.concatenate([dr, adjoint(q) @ (da[:, k:] - dq @ r[:, k:])], axis=1)
    if options["mode"] == "complete" and m > k:
        further = -(q @ (adjoint(moved) @ outputs[0][:, k:]))
        is_unique = m == k + 1 and a.dtype.kind == "f"
        dq = np.concatenate([dq, further if is_unique else further * math.nan], axis=1)
        dr = np.concatenate([dr, np.zeros_like(outputs[1][k:])])
    return [dr] if options["mode"] == "r" else [dq, dr]


@entered(CALL_RULES, "det")
def _det(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    """It is linear in each row. Unlike Jacobi's formula, this holds for a singular matrix too."""
    rows = positions(len(a), np.float64)[:, None]

    def add_next(row: Any, total: Any) -> list[Any]:
        return [row + 1, total + outputs_of("det", {}, a=np.where(rows == row, da, a))[0]]

    return repeat(len(a), add_next, [literal(0, np.float64), np.zeros_like(outputs[0])])[1:]


@entered(CALL_RULES, "slogdet")
def _slogdet(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    d = solved(a, da).trace()
    return [outputs[0] * (d - d.real) if a.dtype.kind == "c" else None, d.real]


@entered(CALL_RULES, "expm")
def exponential_tangent(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    """It is a corner of the exponential of ``[[a, da], [0, a]]``."""
    # So that the units of the direction do not decide how often that is squared.
    size = abs(da).max()
    unit = 2 ** np.floor(np.log2(np.where(size > 0, size, 1)))
    block = np.block([[a, da / unit], [np.zeros_like(a), a]])
    return [outputs_of("expm", {}, a=block)[0][: len(a), len(a) :] * unit]
