"""Of `scipy.linalg`: our namesakes, with SciPy's arguments and defaults."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as theirs

import dasklinalg as dl
from dasklinalg._language.arranging import adjoint, hermitian_from_lower
from dasklinalg._language.constants import any_length, holds_stand_in, known_array, lifted
from dasklinalg._language.dispatch import apply
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements
from dasklinalg._library.common import for_any_length, in_double_precision, with_ndim

#: The keywords that begin so only save SciPy time.
_IDLE = ("overwrite", "check_finite", "lapack_driver", "driver")


def _means(*functions: Any, takes_sequences: bool = False) -> Callable[[Callable[..., Any]], Any]:
    def register(implementation: Callable[..., Any]) -> Any:
        @for_any_length(*functions, takes_sequences=takes_sequences)
        def without_idle_keywords(*arguments: Any, **keywords: Any) -> Any:
            kept = {name: x for name, x in keywords.items() if not name.startswith(_IDLE)}
            return implementation(*arguments, **kept)

        return implementation

    return register


def _ours(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """By way of the vocabulary, which knows what to do with rows that the data select."""
    return apply(function, arguments, keywords)


def _of_matrix(function: Any, a: Any) -> Any:
    return _ours(function, a)


for _name in "inv", "expm", "svdvals", "lu_factor", "eigvals":
    _means(getattr(theirs, _name))(functools.partial(_of_matrix, getattr(dl, _name)))


@_means(theirs.det)
def _det(a: Any) -> Any:
    return _ours(dl.det, in_double_precision(a))


@_means(theirs.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return _ours(dl.svd, a, full_matrices, compute_uv)


@_means(theirs.cholesky)
def _cholesky(a: Any, lower: bool = False) -> Any:
    return _ours(dl.cholesky, a, upper=not lower)


@_means(theirs.cho_factor)
def _cho_factor(a: Any, lower: bool = False) -> Any:
    return _ours(dl.cho_factor, a, lower)


@_means(theirs.cho_solve, takes_sequences=True)
def _cho_solve(c_and_lower: Any, b: Any) -> Any:
    return _ours(dl.cho_solve, c_and_lower, known_array(b))


@_means(theirs.lu_solve, takes_sequences=True)
def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0) -> Any:
    return _ours(dl.lu_solve, lu_and_piv, known_array(b), trans)


@_means(theirs.lu)
def _lu(a: Any, permute_l: bool = False, *, p_indices: bool = False) -> Any:
    return _ours(dl.lu, a, permute_l, p_indices)


@_means(theirs.polar)
def _polar(a: Any, side: str = "right") -> Any:
    return _ours(dl.polar, a, side)


@_means(theirs.norm)
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return np.linalg.norm(a, ord, axis, keepdims)


@_means(theirs.solve_triangular)
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    return _ours(dl.solve_triangular, a, b, trans, lower, unit_diagonal)


@_means(theirs.solve)
def _solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: Any = None, transposed: bool = False
) -> Any:
    a = any_length(a)
    if transposed:
        a, lower = a.mT, not lower
    if assume_a in ("pos", "positive definite"):
        return _cho_solve(_cho_factor(a, lower), b)
    if assume_a in ("sym", "symmetric"):
        a = lifted(a if lower else a.mT)
        a = np.tril(a) + np.tril(a, -1).mT
    elif assume_a in ("her", "hermitian"):
        a = hermitian_from_lower(lifted(a if lower else adjoint(a)))
    elif assume_a not in (None, "gen", "general"):
        refuse(f"assume_a={assume_a!r}")
    return _ours(dl.solve, a, b)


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
    return _ours(function, a, "L" if lower else "U", b=b, subset_by_index=subset_by_index)


@_means(theirs.eigvalsh)
def _eigvalsh(a: Any, b: Any = None, *, lower: bool = True, subset_by_index: Any = None) -> Any:
    return _ours(dl.eigvalsh, a, "L" if lower else "U", b=b, subset_by_index=subset_by_index)


@_means(theirs.eig)
def _eig(a: Any, *, right: bool = True) -> Any:
    return _ours(dl.eig if right else dl.eigvals, a)


@_means(theirs.qr)
def _qr(a: Any, *, mode: str = "full") -> Any:
    if mode not in ("full", "economic", "r"):
        refuse(f"The mode {mode!r}")
    factors = _ours(dl.qr, a, "reduced" if mode == "economic" else "complete")
    return (factors.R,) if mode == "r" else factors


def _eps(a: Any) -> float:
    return float(np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@_means(theirs.lstsq)
def _lstsq(a: Any, b: Any, cond: Any = None) -> Any:
    fit = _ours(dl.lstsq, a, b, _eps(any_length(a)) if cond is None else cond)
    rows, columns = np.shape(a)
    if not holds_stand_in([rows, columns]) and rows <= columns:
        return fit._replace(residuals=np.empty(0, fit.x.real.dtype))
    return fit._replace(residuals=fit.residuals[0]) if np.ndim(b) == 1 else fit


@_means(theirs.pinv)
def _pinv(a: Any, *, rtol: Any = None) -> Any:
    a = any_length(a)
    return _ours(dl.pinv, a, rtol=np.maximum(*a.shape) * _eps(a) if rtol is None else rtol)


@implements(theirs.block_diag)
def _block_diag(*arrs: Any) -> Any:
    blocks = [with_ndim(x, 2) for x in arrs]
    widths = [x.shape[1] for x in blocks]
    rows = [
        np.pad(x, [(0, 0), (sum(widths[:i]), sum(widths[i + 1 :]))]) for i, x in enumerate(blocks)
    ]
    return np.concatenate(rows)


@implements(theirs.toeplitz)
def _toeplitz(c: Any, r: Any = None) -> Any:
    c = lifted(c)
    r = c.conj() if r is None else lifted(r)
    if c.ndim != 1 or r.ndim != 1:
        refuse("Anything but vectors")
    diagonals = np.concatenate([r[:0:-1], c])
    return diagonals[np.arange(len(c))[:, None] + np.arange(len(r))[::-1]]
