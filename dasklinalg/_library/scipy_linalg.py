"""Of `scipy.linalg`: our namesakes, with SciPy's arguments and defaults."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as theirs

from dasklinalg import _linalg as dl
from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import result_of_call
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, known_array
from dasklinalg._frontend.tracers.elementwise import ldexp, unit_exponent
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.ragged import counting, filled, packed, ragged
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import active_trace, refuse
from dasklinalg._library import matrix_padding as pad
from dasklinalg._library import scipy_control  # noqa: F401
from dasklinalg._library.common import with_ndim
from dasklinalg._library.linear_algebra import check_finite, ours
from dasklinalg._linalg.operations import bands
from dasklinalg._linalg.operations.banded import CHOLESKY_BANDED, half_of
from dasklinalg._linalg.operations.toeplitz import column_and_row

#: The arguments that begin so only save SciPy time.
_IDLE = ("overwrite", "lwork", "lapack_driver", "driver")


def _means(function: Any, takes_sequences: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """The implementation gets SciPy's arguments by name, and those that it lacks are refused."""
    signature = inspect.signature(function)

    def register(implementation: Callable[..., Any]) -> Any:
        known = inspect.signature(implementation).parameters

        @implements(function, padding=Padding.OWN, takes_sequences=takes_sequences)
        def as_in_scipy(*arguments: Any, **keywords: Any) -> Any:
            given = signature.bind(*arguments, **keywords).arguments
            is_checked = given.pop("check_finite", function is not theirs.expm)
            for name in [name for name in given if name not in known]:
                value, default = given.pop(name), signature.parameters[name].default
                is_default = type(value) is type(default) and value == default
                if not (is_default or name.startswith(_IDLE)):
                    refuse(f"The argument {name}")
            arrays = [given[name][0] for name in ("c_and_lower", "cb_and_lower") if name in given]
            arrays += [*map(given.get, ("a", "ab", "b")), *column_and_row(given.get("c_or_cr"))]
            for array in arrays if is_checked else ():
                if array is not None:
                    check_finite(array)
            return implementation(**given)

        return implementation

    return register


def _of_matrix(function: Any, a: Any) -> Any:
    return ours(function, a)


for _function in np.linalg.inv, np.linalg.svdvals, np.linalg.eigvals, dl.lu_factor:
    _means(getattr(theirs, _function.__name__))(functools.partial(_of_matrix, _function))


@_means(theirs.expm)
def _expm(A: Any) -> Any:
    return ours(dl.expm, A)


def _in_double(a: Any) -> Any:
    a = known_array(a)
    return a.astype(np.result_type(a.dtype, np.float64))


@_means(theirs.sqrtm)
def _sqrtm(A: Any) -> Any:
    return ours(dl.sqrtm, A)


@_means(theirs.logm)
def _logm(A: Any) -> Any:
    check_finite(A)
    return ours(dl.logm, A)


@_means(theirs.schur)
def _schur(a: Any, output: str = "real", *, sort: Any = None) -> Any:
    if callable(sort):
        refuse("A function as the argument sort", "Pass 'lhp', 'rhp', 'iuc' or 'ouc'.")
    return ours(dl.schur, a, output, sort=sort)


@_means(theirs.solve_sylvester)
def _solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    return ours(dl.solve_sylvester, *map(known_array, (a, b, q)))


@_means(theirs.det)
def _det(a: Any) -> Any:
    return ours(dl.det, _in_double(a))


@_means(theirs.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return ours(np.linalg.svd, a, full_matrices, compute_uv)


@_means(theirs.cholesky)
def _cholesky(a: Any, lower: bool = False) -> Any:
    return ours(dl.cholesky, a, upper=not lower)


@_means(theirs.cho_factor)
def _cho_factor(a: Any, lower: bool = False) -> Any:
    return ours(dl.cho_factor, a, lower)


@_means(theirs.cho_solve, takes_sequences=True)
def _cho_solve(c_and_lower: Any, b: Any) -> Any:
    return ours(dl.cho_solve, c_and_lower, known_array(b))


@_means(theirs.lu_solve, takes_sequences=True)
def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0) -> Any:
    return ours(dl.lu_solve, lu_and_piv, known_array(b), trans)


@_means(theirs.lu)
def _lu(a: Any, permute_l: bool = False, *, p_indices: bool = False) -> Any:
    return ours(dl.lu, a, permute_l, p_indices)


@_means(theirs.polar)
def _polar(a: Any, side: str = "right") -> Any:
    return ours(dl.polar, a, side)


@_means(theirs.norm)
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    a = known_array(a)
    if (
        a.ndim == 1
        and a.dtype.char in "fdFD"
        and ord in (None, 2)
        and axis is None
        and not keepdims
    ):
        return _length(filled(a, 0)).astype(np.float64).as_python()
    return np.linalg.norm(a, ord, axis, keepdims)


def _length(x: Any) -> Any:
    """As BLAS has it, whose squares neither overflow nor underflow."""

    def by_scaling() -> list[Any]:
        exponent = unit_exponent(largest_part(x))
        return [ldexp(np.linalg.norm(ldexp(x, -exponent)), exponent)]

    plain = np.linalg.norm(x)
    is_safe = (plain >= np.finfo(plain.dtype).tiny ** 0.25) & np.isfinite(plain)
    return branch(~is_safe, by_scaling, [plain])[0]


@_means(theirs.solve_triangular)
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    return ours(dl.solve_triangular, a, b, trans, lower, unit_diagonal)


@_means(theirs.solve_banded)
def _solve_banded(l_and_u: Any, ab: Any, b: Any) -> Any:
    return ours(dl.solve_banded, tuple(l_and_u), known_array(ab), known_array(b))


@_means(theirs.solveh_banded)
def _solveh_banded(ab: Any, b: Any, lower: bool = False) -> Any:
    return ours(dl.solveh_banded, known_array(ab), known_array(b), lower=lower)


@_means(theirs.cholesky_banded)
def _cholesky_banded(ab: Any, lower: bool = False) -> Any:
    ab = known_array(ab)
    data, extent = pad.padded_band(ab, 0 if lower else None) if active_trace() else (ab, None)
    diagonals = half_of("cholesky_banded", data, lower)
    call = Call(CHOLESKY_BANDED, {"ab": data}, diagonals, Policy())
    factor = result_of_call("cholesky_banded", call)
    if extent and lower:  # SciPy leaves the corner as it is.
        factor = np.where(bands.rows_of(data, 0) < extent.count, factor, packed(ab, 1).data)
    return ragged(factor, [None, extent])


@_means(theirs.cho_solve_banded, takes_sequences=True)
def _cho_solve_banded(cb_and_lower: Any, b: Any) -> Any:
    cb, lower = cb_and_lower
    cb, extent = pad.padded_band(known_array(cb), 0 if lower else None)
    above = len(cb) - 1
    adjoint = bands.transposed(cb, 0 if lower else above).conj()
    first, second = (cb, adjoint) if lower else (adjoint, cb)

    def solve(b: Any) -> Any:
        # Backwards, a lower triangle is an upper one, in which no rows are swapped.
        halfway = dl.solve_banded((0, above), first[::-1, ::-1], b[::-1], rcond=0)[::-1]
        return dl.solve_banded((0, above), second, halfway, rcond=0)

    return pad.on_sides(solve, known_array(b), extent or cb.shape[1], vector=False)


@_means(theirs.solve_toeplitz, takes_sequences=True)
def _solve_toeplitz(c_or_cr: Any, b: Any) -> Any:
    c, r = (x if x is None else _in_double(x) for x in column_and_row(c_or_cr))
    return ours(dl.solve_toeplitz, (c, r), known_array(b))


@_means(theirs.solve)
def _solve(
    a: Any, b: Any, lower: bool = False, assume_a: Any = None, transposed: bool = False
) -> Any:
    a, b = known_array(a), known_array(b)
    if transposed and "c" in (a.dtype.kind, b.dtype.kind):
        # The releases of SciPy that lack this case say so.
        theirs.solve(np.eye(2, dtype=complex), np.ones(2), transposed=True)
    return ours(dl.solve, a, b, lower, assume_a=assume_a, transposed=transposed)


@_means(theirs.eigh)
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
) -> Any:
    function = dl.eigvalsh if eigvals_only else dl.eigh
    return ours(function, a, "L" if lower else "U", b=b, subset_by_index=subset_by_index)


@_means(theirs.eigvalsh)
def _eigvalsh(a: Any, b: Any = None, *, lower: bool = True, subset_by_index: Any = None) -> Any:
    return ours(dl.eigvalsh, a, "L" if lower else "U", b=b, subset_by_index=subset_by_index)


@_means(theirs.eig)
def _eig(a: Any, *, right: bool = True) -> Any:
    return ours(np.linalg.eig if right else np.linalg.eigvals, a)


@_means(theirs.qr)
def _qr(a: Any, *, mode: str = "full", pivoting: bool = False) -> Any:
    if mode not in ("full", "qr", "economic", "r"):
        refuse(f"The mode {mode!r}")
    factors = ours(dl.qr, a, "reduced" if mode == "economic" else "complete", pivoting=pivoting)
    return factors[1:] if mode == "r" else factors


def _eps(a: Any) -> float:
    return float(np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@_means(theirs.lstsq)
def _lstsq(a: Any, b: Any, cond: Any = None) -> Any:
    fit = ours(np.linalg.lstsq, a, b, _eps(known_array(a)) if cond is None else cond)
    rows, columns = np.shape(a)
    if not holds_tracer([rows, columns]) and rows <= columns:
        return fit._replace(residuals=np.empty(0, fit.x.real.dtype))
    return fit._replace(residuals=fit.residuals[0]) if np.ndim(b) == 1 else fit


@_means(theirs.pinv)
def _pinv(a: Any, *, rtol: Any = None) -> Any:
    a = known_array(a)
    return ours(np.linalg.pinv, a, rtol=np.maximum(*a.shape) * _eps(a) if rtol is None else rtol)


@implements(theirs.block_diag)
def _block_diag(*arrs: Any) -> Any:
    blocks = [with_ndim(x, 2) for x in arrs]
    widths = [x.shape[1] for x in blocks]
    rows = [
        np.pad(x, [(0, 0), (sum(widths[:i]), sum(widths[i + 1 :]))]) for i, x in enumerate(blocks)
    ]
    return np.concatenate(rows)


def _vector(x: Any) -> Any:
    if (x := any_length(x)).ndim != 1:
        refuse("Anything but vectors")
    return x


@implements(theirs.toeplitz, padding=Padding.OWN)
def _toeplitz(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return np.concatenate([r[:0:-1], c])[counting(c.size)[:, None] + counting(r.size)[::-1]]


@implements(theirs.hankel, padding=Padding.OWN)
def _hankel(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return np.concatenate([c, r[1:]])[counting(c.size)[:, None] + counting(r.size)]


@implements(theirs.circulant, padding=Padding.OWN)
def _circulant(c: Any) -> Any:
    places = counting((c := _vector(c)).size)
    return c[places[:, None] - places]
