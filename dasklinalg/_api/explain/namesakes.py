"""Each operation as a user of NumPy and SciPy would compute it for one item.

Signs, orders and pivots are free, so factors compare by their product and their structure.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.special

from dasklinalg._api.explain.reference import Outputs, Reference

_Options = Mapping[str, Any]


class Namesake(NamedTuple):
    name: str
    #: ``function(options, **operands)``
    function: Callable[..., Any]
    #: ``comparable(outputs, options, **operands)``
    comparable: Callable[..., Outputs] = lambda outputs, options, **operands: outputs


def operation_reference(name: str, operands: Collection[str], options: _Options) -> Reference:
    """For the operation of this name, with the operands of these names."""
    namesake = NAMESAKES[name.removeprefix("checked_")]
    return Reference(
        namesake.name,
        lambda given: namesake.function(options, **given),
        lambda outputs, given: namesake.comparable(outputs, options, **given),
        # No namesake takes a limit on the condition number, or holds given factors against one.
        fails_differently="rcond" in operands or name.endswith("_solve"),
    )


def _adjoint(a: Any) -> Any:
    return a.conj().T


def _hermitian(a: Any, lower: bool = True) -> Any:
    """The matrix that one triangle stands for."""
    below = np.tril(a if lower else _adjoint(a), -1)
    return below + _adjoint(below) + np.diag(a.diagonal().real)


def _read(options: _Options, a: Any) -> Any:
    """NumPy would take the other triangle for data, if only to look for NaN."""
    return _hermitian(a) if options["hermitian"] else a


def _svd_product(outputs: Outputs, options: _Options, a: Any) -> Outputs:
    u, s, vh = outputs
    return s, u[:, : len(s)] * s @ vh[: len(s)], _adjoint(u) @ u, vh @ _adjoint(vh)


def _svd_vjp(options: _Options, U: Any, S: Any, Vh: Any, **cotangents: Any) -> Any:
    k = len(S)
    u, v = U[:, :k], _adjoint(Vh[:k])
    gradient = u * cotangents.get("dS", 0) @ _adjoint(v)
    if not cotangents.keys() & {"dU", "dVh"}:
        return gradient
    du = np.array(cotangents.get("dU", 0 * u)[:, :k])
    dv = _adjoint(cotangents.get("dVh", 0 * Vh)[:k])
    if np.iscomplexobj(u):
        # The entry that makes a column canonical stays real.
        anchors = (abs(u) >= 0.99 * abs(u).max(axis=0)).argmax(axis=0), np.arange(k)
        phases = ((u.conj() * du).sum(axis=0) + (v.conj() * dv).sum(axis=0)).imag
        du[anchors] -= 1j * phases / u[anchors].conj()
    along_u, along_v = _adjoint(u) @ du, _adjoint(v) @ dv
    p, q = along_u - _adjoint(along_u), along_v - _adjoint(along_v)
    core = (_over(p + q, S - S[:, None]) + _over(p - q, S + S[:, None])) / 2
    gradient = gradient + u @ core @ _adjoint(v)
    if len(u) > k:
        return gradient + _over(du - u @ along_u, S) @ _adjoint(v)
    return gradient + u @ _adjoint(_over(dv - v @ along_v, S)) if len(v) > k else gradient


def _over(x: Any, y: Any) -> Any:
    return x / np.where(y == 0, np.inf, y)


def _rank(options: _Options, a: Any, tol: Any, rtol: Any) -> Any:
    a = _read(options, np.atleast_2d(a))
    limits = [{"tol": tol}] * bool(tol) + [{"rtol": rtol}] * bool(rtol or not tol)
    return min(np.linalg.matrix_rank(a, hermitian=options["hermitian"], **x) for x in limits)


def _lu_factor(options: _Options, a: Any) -> Any:
    if options["pivot"]:
        return scipy.linalg.lu_factor(a)
    for k in range(min(a.shape)):
        if not a[k, k]:
            raise ZeroDivisionError(f"pivot {k + 1} is zero")
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, np.arange(min(a.shape))


def _lu_unpack(options: _Options, lu: Any, piv: Any) -> Any:
    rows, k = np.arange(len(lu)), min(lu.shape)
    for row, other in enumerate(piv):
        rows[[row, other]] = rows[[other, row]]
    lower = np.tril(lu[:, :k], -1) + np.eye(len(lu), k)
    return np.eye(len(lu))[:, rows], lower, np.triu(lu[:k])


def _lu_product(outputs: Outputs, options: _Options, a: Any) -> Outputs:
    if options.get("permute_l"):
        return outputs[0] @ outputs[1], np.tril(outputs[1], -1)
    p, lower, upper = outputs
    product = lower[p] @ upper if options.get("p_indices") else p @ lower @ upper
    return product, np.triu(lower), np.tril(upper, -1)


def _cho_factor(options: _Options, a: Any) -> Any:
    return scipy.linalg.cho_factor(a, not options["upper"], check_finite=False)[0]


def _qr_product(outputs: Outputs, options: _Options, a: Any) -> Outputs:
    if options["mode"] == "r":
        r = outputs[0] / (abs(a).max(initial=0) or 1)
        return _adjoint(r) @ r, np.tril(r, -1)
    q, r = outputs
    return q @ r, _adjoint(q) @ q, np.tril(r, -1)


def _eigh(has_vectors: bool) -> Callable[..., Any]:
    def eigh(options: _Options, a: Any, b: Any = None) -> Any:
        lower, subset = options["lower"], options["subset"]
        if b is None and subset is None:
            return (np.linalg.eigh if has_vectors else np.linalg.eigvalsh)(a, "L" if lower else "U")
        return scipy.linalg.eigh(
            *(a, b),
            lower=lower,
            eigvals_only=not has_vectors,
            subset_by_index=subset,
            check_finite=False,
        )

    return eigh


def _eigh_product(outputs: Outputs, options: _Options, a: Any, b: Any = None) -> Outputs:
    w, v = outputs
    if options["subset"] is None:
        return w, v * w @ _adjoint(v), v @ _adjoint(v)
    # A subset may hold only some of the vectors of a repeated value.
    a, bv = _hermitian(a, options["lower"]), v if b is None else _hermitian(b, options["lower"]) @ v
    size = abs(a).max()
    return w, a @ v - bv * w + size, _adjoint(v) @ bv


def _spectrum(outputs: Outputs, options: _Options, a: Any) -> Outputs:
    """Sorted along three directions, since sorting complex numbers is not continuous."""
    w = outputs[0]
    shadows = np.sort([w.real, w.imag, w.real + 0.7 * w.imag])
    if len(outputs) == 1:
        return (shadows,)
    v = outputs[1]
    return shadows, a + (a @ v - v * w), np.linalg.norm(v, axis=0)


def _kept_rows(omits: bool, a: Any, b: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The rows that a fit uses, and the roots of their weights."""
    roots = np.ones(len(a), a.real.dtype) if weights is None else np.sqrt(weights)
    if weights is not None and (weights < 0).any():
        raise ValueError("a weight is negative")
    is_kept = roots != 0
    if omits:
        is_kept &= ~np.isnan(np.column_stack([a, b, roots])).any(axis=1)
    if not is_kept.any():
        raise ValueError("no row is left")
    return a[is_kept], b[is_kept], roots[is_kept]


def _lstsq(options: _Options, a: Any, b: Any, weights: Any = None) -> Any:
    count = min(a.shape)
    if options["omit"] or weights is not None:
        a, b, roots = _kept_rows(options["omit"], a, b, weights)
        a, b = a * roots[:, None], (b.T * roots).T
    x, residuals, rank, s = np.linalg.lstsq(a, b, options["rcond"])
    if not residuals.size:
        residuals = np.atleast_1d(np.square(abs(b - a @ x)).sum(axis=0))
    return x, residuals, rank, s if len(s) == count else np.pad(s, (0, count - len(s)))


def _lstsq_scaled(outputs: Outputs, options: _Options, a: Any, b: Any, **weights: Any) -> Outputs:
    """Residuals may be nothing but the rounding errors of the data."""
    x, residuals, rank, s = outputs
    return x, np.sqrt(residuals) + np.nanmax(abs(b), axis=0, initial=0), rank, s


def _regress(options: _Options, a: Any, b: Any, weights: Any = None) -> Any:
    a, b, roots = _kept_rows(options["omit"], a.astype(float), b.astype(float), weights)
    m, n = a.shape
    if m < max(n, options["min_count"]):
        raise ValueError("too few rows are left")
    q, r = np.linalg.qr(a * roots[:, None])
    inverse = np.linalg.inv(r)
    params = inverse @ (b * roots @ q)
    left = np.square(b * roots - q @ (b * roots @ q)).sum()
    bse = np.sqrt(np.square(inverse).sum(axis=1) * (left / (m - n) if m > n else np.nan))
    has_constant = np.allclose(q @ (roots @ q), roots, rtol=1e-6, atol=0)
    centre = np.average(b, weights=roots**2) if has_constant else 0
    total = np.square((b - centre) * roots).sum()
    t = params / bse
    return params, bse, t, 2 * scipy.special.stdtr(m - n, -abs(t)), 1 - left / total, m


def _of_eigenvalues(function: Callable[..., Any]) -> Callable[..., Any]:
    def of_matrix(options: _Options, a: Any, **exponent: Any) -> Any:
        w, v = np.linalg.eigh(a)
        rounding = (8 + 2 * len(w)) * np.finfo(w.dtype).eps * abs(w).max(initial=0)
        if (w < -rounding).any():
            raise ValueError("an eigenvalue is negative")
        return v * function(np.maximum(w, 0), *exponent.values()) @ _adjoint(v)

    return of_matrix


def _polar_product(outputs: Outputs, options: _Options, a: Any) -> Outputs:
    u, p = outputs
    gram = _adjoint(u) @ u if len(u) >= len(u.T) else u @ _adjoint(u)
    return u @ p if options["side"] == "right" else p @ u, p, gram


_FORMULA = "its formula in NumPy"

#: By the name of the operation.
NAMESAKES = {
    "svd": Namesake("numpy.linalg.svd", lambda o, a: np.linalg.svd(_read(o, a), **o), _svd_product),
    "svdvals": Namesake(
        "numpy.linalg.svd", lambda o, a: np.linalg.svd(_read(o, a), compute_uv=False, **o)
    ),
    "svd_vjp": Namesake(_FORMULA, _svd_vjp),
    "matrix_rank": Namesake("numpy.linalg.matrix_rank", _rank),
    "pinv": Namesake(
        "numpy.linalg.pinv",
        lambda o, a, rtol=None: np.linalg.pinv(_read(o, a), rtol, o["hermitian"]),
    ),
    "lu_factor": Namesake(
        "scipy.linalg.lu_factor",
        _lu_factor,
        lambda outputs, o, a: _lu_product(_lu_unpack(o, *outputs), o, a),
    ),
    "lu": Namesake("scipy.linalg.lu", lambda o, a: scipy.linalg.lu(a, **o), _lu_product),
    "lu_unpack": Namesake(_FORMULA, _lu_unpack),
    "cholesky": Namesake("numpy.linalg.cholesky", lambda o, a: np.linalg.cholesky(a, **o)),
    "cho_factor": Namesake(
        "scipy.linalg.cho_factor",
        _cho_factor,
        lambda outputs, o, a: [(np.triu if o["upper"] else np.tril)(outputs[0])],
    ),
    "qr": Namesake("numpy.linalg.qr", lambda o, a: np.linalg.qr(a, **o), _qr_product),
    "det": Namesake("numpy.linalg.det", lambda o, a: np.linalg.det(a)),
    "slogdet": Namesake("numpy.linalg.slogdet", lambda o, a: np.linalg.slogdet(a)),
    "cond": Namesake("numpy.linalg.cond", lambda o, a: np.linalg.cond(a, o["order"])),
    "matrix_norm": Namesake(
        "numpy.linalg.matrix_norm", lambda o, a: np.linalg.matrix_norm(a, ord=o["order"])
    ),
    "solve": Namesake("numpy.linalg.solve", lambda o, a, b, rcond=0: np.linalg.solve(a, b)),
    "inv": Namesake("numpy.linalg.inv", lambda o, a, rcond=0: np.linalg.inv(a)),
    "lu_solve": Namesake(
        "scipy.linalg.lu_solve",
        lambda o, lu, piv, b, rcond=0: scipy.linalg.lu_solve((lu, piv), b, o["trans"]),
    ),
    "cho_solve": Namesake(
        "scipy.linalg.cho_solve",
        lambda o, c, b, rcond=0: scipy.linalg.cho_solve((c, o["lower"]), b, check_finite=False),
    ),
    "solve_triangular": Namesake(
        "scipy.linalg.solve_triangular",
        lambda o, a, b: scipy.linalg.solve_triangular(a, b, check_finite=False, **o),
    ),
    "lstsq": Namesake("numpy.linalg.lstsq", _lstsq, _lstsq_scaled),
    "regress": Namesake(_FORMULA, _regress),
    "eigh": Namesake("numpy.linalg.eigh", _eigh(has_vectors=True), _eigh_product),
    "eigvalsh": Namesake("numpy.linalg.eigvalsh", _eigh(has_vectors=False)),
    "eig": Namesake("numpy.linalg.eig", lambda o, a: np.linalg.eig(a), _spectrum),
    "eigvals": Namesake("numpy.linalg.eigvals", lambda o, a: np.linalg.eigvals(a), _spectrum),
    "matmul": Namesake("numpy.matmul", lambda o, a, b: a @ b),
    "matrix_power": Namesake(
        "numpy.linalg.matrix_power", lambda o, a: np.linalg.matrix_power(a, o["exponent"])
    ),
    "expm": Namesake("scipy.linalg.expm", lambda o, a: scipy.linalg.expm(a)),
    "sqrtmh": Namesake(_FORMULA, _of_eigenvalues(np.sqrt)),
    "logmh": Namesake(_FORMULA, _of_eigenvalues(np.log)),
    "powmh": Namesake(_FORMULA, _of_eigenvalues(np.power)),
    "polar": Namesake(
        "scipy.linalg.polar", lambda o, a: scipy.linalg.polar(a, **o), _polar_product
    ),
}
