"""Each function as a user of NumPy and SciPy would compute it for one item.

Signs, orders and pivots are free, so factors compare by their product and their structure.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

import dasklinalg._api.explain.fit_namesakes as fits

_Options = Mapping[str, Any]


class Namesake(NamedTuple):
    name: str
    #: ``function(options, **operands)``
    function: Callable[..., Any]
    #: ``comparable(outputs, options, **operands)`` is the same for all right outputs.
    comparable: Callable[..., Any] = lambda outputs, options, **operands: outputs
    #: The relative difference that a stopping rule leaves.
    tolerance: float = 0.0
    #: Whether the function also takes ``start``. A fit is right if it stays where it starts.
    restarts: bool = False


def _adjoint(a: Any) -> Any:
    return a.conj().T


def _hermitian(a: Any, lower: bool = True) -> Any:
    """The matrix that one triangle stands for."""
    below = np.tril(a if lower else _adjoint(a), -1)
    return below + _adjoint(below) + np.diag(a.diagonal().real)


def _read(options: _Options, a: Any) -> Any:
    """NumPy would take the other triangle for data, if only to look for NaN."""
    return _hermitian(a) if options["hermitian"] else a


def _svd_product(outputs: Any, options: _Options, a: Any) -> Any:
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
    # Whether such a pivot comes out as exactly zero depends on the order of the arithmetic.
    rounding = 2 * np.finfo(a.dtype).eps * abs(a.diagonal())
    for k in range(min(a.shape)):
        if abs(a[k, k]) <= rounding[k]:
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


def _lu_product(outputs: Any, options: _Options, a: Any) -> Any:
    if options.get("permute_l"):
        return outputs[0] @ outputs[1], np.tril(outputs[1], -1)
    p, lower, upper = outputs
    product = lower[p] @ upper if options.get("p_indices") else p @ lower @ upper
    return product, np.triu(lower), np.tril(upper, -1)


def _solve(options: _Options, a: Any, b: Any, rcond: Any = 0) -> Any:
    if "structure" not in options:
        return np.linalg.solve(a, b)
    structure, lower = options["structure"], options["lower"]
    # SciPy does not transpose a complex matrix.
    if options["trans"]:
        opposite = {"upper triangular": "lower triangular", "lower triangular": "upper triangular"}
        a, lower, structure = a.T, not lower, opposite.get(structure, structure)
    return scipy.linalg.solve(a, b, lower, check_finite=False, assume_a=structure)


def _qr(options: _Options, a: Any) -> Any:
    if not options.get("pivoting"):
        return np.linalg.qr(a, **options)
    mode = "full" if options["mode"] == "complete" else "economic"
    return scipy.linalg.qr(a, mode=mode, pivoting=True)[options["mode"] == "r" :]


def _qr_product(outputs: Any, options: _Options, a: Any) -> Any:
    restored: Any = slice(None)
    if options.get("pivoting"):
        *outputs, order = outputs
        restored = np.argsort(order)
    if options["mode"] == "r":
        r = outputs[0] / (abs(a).max(initial=0) or 1)
        return _adjoint(r[:, restored]) @ r[:, restored], np.tril(r, -1)
    q, r = outputs
    return q @ r[:, restored], _adjoint(q) @ q, np.tril(r, -1)


def _eigh(options: _Options, a: Any, b: Any = None, only_values: bool = False) -> Any:
    lower, subset = options["lower"], options["subset"]
    if b is None and subset is None:
        return (np.linalg.eigvalsh if only_values else np.linalg.eigh)(a, "L" if lower else "U")
    keywords = {"lower": lower, "eigvals_only": only_values, "subset_by_index": subset}
    return scipy.linalg.eigh(a, b, check_finite=False, **keywords)


def _eigh_product(outputs: Any, options: _Options, a: Any, b: Any = None) -> Any:
    w, v = outputs
    if options["subset"] is None:
        return w, v * w @ _adjoint(v), v @ _adjoint(v)
    # A subset may hold only some of the vectors of a repeated value.
    a, bv = _hermitian(a, options["lower"]), v if b is None else _hermitian(b, options["lower"]) @ v
    size = abs(a).max()
    return w, a @ v - bv * w + size, _adjoint(v) @ bv


def _spectrum(outputs: Any, options: _Options, a: Any) -> Any:
    """Sorted along three directions, since sorting complex numbers is not continuous."""
    w = outputs[0]
    shadows = np.sort([w.real, w.imag, w.real + 0.7 * w.imag])
    if len(outputs) == 1:
        return (shadows,)
    v = outputs[1]
    return shadows, a + (a @ v - v * w), np.linalg.norm(v, axis=0)


def _of_eigenvalues(function: Any, a: Any, *exponent: Any) -> Any:
    w, v = np.linalg.eigh(a)
    if (w < -(8 + 2 * len(w)) * np.finfo(w.dtype).eps * abs(w).max(initial=0)).any():
        raise ValueError("an eigenvalue is negative")
    return v * function(np.maximum(w, 0), *exponent) @ _adjoint(v)


def _polar(outputs: Any, options: _Options, a: Any) -> Any:
    u, p = outputs
    gram = _adjoint(u) @ u if len(u) >= len(u.T) else u @ _adjoint(u)
    return u @ p if options["side"] == "right" else p @ u, p, gram


def _equation(name: str, options: _Options, start: Any = None, **operands: Any) -> Any:
    """Given our solution, SciPy solves a Riccati equation in its units, and so loses less."""
    if "r" not in operands:
        return getattr(scipy.linalg, name)(**operands)
    size = np.float64(1 if start is None else abs(start).max(initial=0) or 1)
    # A closer look nudges each entry, after which SciPy would not take them for Hermitian.
    costs = {key: (operands[key] + _adjoint(operands[key])) / (2 * size) for key in "qr"}
    costs |= {"s": operands["s"] / size} if "s" in operands else {}
    is_balanced = options["balanced"] and start is None
    return getattr(scipy.linalg, name)(**operands | costs, balanced=is_balanced) * size


def _schur_product(outputs: Any, options: _Options, a: Any) -> Any:
    t, z, *count = outputs
    return z @ t @ _adjoint(z), _adjoint(z) @ z, np.tril(t, -2), *count


def _in_kind(function: Any, a: Any) -> Any:
    """SciPy's result is complex where ours fails, and beside a zero eigenvalue by rounding."""
    # Its logm never returns from some matrices with Inf.
    x = function(np.asarray_chkfinite(a))
    if np.iscomplexobj(a):
        return x
    if abs(x.imag).max(initial=0) > np.finfo(a.dtype).eps ** (1 / 3) * abs(x).max(initial=0):
        raise ValueError("the result is not real")
    return x.real


def _numpy(name: str, *comparable: Any) -> Namesake:
    """For a function of one matrix whose keywords are our options."""
    call = lambda o, a: getattr(np.linalg, name)(a, **o)  # noqa: E731
    return Namesake(f"numpy.linalg.{name}", call, *comparable)


_FORMULA = "its formula in NumPy"

#: By the name of the operation or the fit.
NAMESAKES = {
    **{name: _numpy(name) for name in ("cholesky", "det", "slogdet")},
    **{name: _numpy(name, _spectrum) for name in ("eig", "eigvals")},
    "qr": Namesake("numpy.linalg.qr", _qr, _qr_product),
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
        "scipy.linalg.lu_factor", _lu_factor, lambda x, o, a: _lu_product(_lu_unpack(o, *x), o, a)
    ),
    "lu": Namesake("scipy.linalg.lu", lambda o, a: scipy.linalg.lu(a, **o), _lu_product),
    "lu_unpack": Namesake(_FORMULA, _lu_unpack),
    "cho_factor": Namesake(
        "scipy.linalg.cholesky", lambda o, a: scipy.linalg.cholesky(a, not o["upper"], False, False)
    ),
    "cond": Namesake("numpy.linalg.cond", lambda o, a: np.linalg.cond(a, o["order"])),
    "matrix_norm": Namesake("numpy.linalg.norm", lambda o, a: np.linalg.norm(a, o["order"])),
    "solve": Namesake("numpy.linalg.solve", _solve),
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
    "solve_banded": Namesake(
        "scipy.linalg.solve_banded",
        lambda o, ab, b: scipy.linalg.solve_banded(
            (o["below"], o["above"]), ab, b, check_finite=False
        ),
    ),
    "solveh_banded": Namesake(
        "scipy.linalg.solveh_banded",
        lambda o, ab, b: scipy.linalg.solveh_banded(
            ab, b, lower=not o["above"], check_finite=False
        ),
    ),
    "solve_toeplitz": Namesake(
        "scipy.linalg.solve_toeplitz",
        lambda o, c, b, r=None: scipy.linalg.solve_toeplitz(c if r is None else (c, r), b, False),
    ),
    "eigh": Namesake("numpy.linalg.eigh", _eigh, _eigh_product),
    "eigvalsh": Namesake("numpy.linalg.eigvalsh", lambda o, a, b=None: _eigh(o, a, b, True)),
    "matmul": Namesake("numpy.matmul", lambda o, a, b: a @ b),
    "matrix_power": Namesake(
        "numpy.linalg.matrix_power", lambda o, a: np.linalg.matrix_power(a, o["exponent"])
    ),
    "expm": Namesake("scipy.linalg.expm", lambda o, a: scipy.linalg.expm(a)),
    "schur": Namesake(
        "scipy.linalg.schur", lambda o, a: scipy.linalg.schur(a, **o), _schur_product
    ),
    "sqrtm": Namesake("scipy.linalg.sqrtm", lambda o, a: _in_kind(scipy.linalg.sqrtm, a)),
    "logm": Namesake("scipy.linalg.logm", lambda o, a: _in_kind(scipy.linalg.logm, a)),
    "solve_sylvester": Namesake(
        "scipy.linalg.solve_sylvester", lambda o, a, b, q: scipy.linalg.solve_sylvester(a, b, q)
    ),
    "sqrtmh": Namesake(_FORMULA, lambda o, a: _of_eigenvalues(np.sqrt, a)),
    "logmh": Namesake(_FORMULA, lambda o, a: _of_eigenvalues(np.log, a)),
    "powmh": Namesake(_FORMULA, lambda o, a, t: _of_eigenvalues(np.power, a, t)),
    "polar": Namesake("scipy.linalg.polar", lambda o, a: scipy.linalg.polar(a, **o), _polar),
    **{
        name: Namesake(f"scipy.linalg.{name}", functools.partial(_equation, name), restarts=True)
        for time in ("continuous", "discrete")
        for name in (f"solve_{time}_lyapunov", f"solve_{time}_are")
    },
    "lstsq": Namesake("numpy.linalg.lstsq", fits.lstsq, fits.lstsq_beside_data),
    "regress": Namesake(_FORMULA, fits.regress),
    "robust_regress": Namesake(_FORMULA, fits.robust_regress, tolerance=1e-5, restarts=True),
    "nnls": Namesake(
        "scipy.optimize.nnls", lambda o, a, b: scipy.optimize.nnls(a, b), fits.nnls_fitted, 1e-9
    ),
    "curve_fit": Namesake("scipy.optimize.curve_fit", fits.curve_fit, fits.curve, 3e-3, True),
}
