"""Of `scipy.linalg`: our namesakes, with SciPy's arguments and defaults."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as theirs

import dasklinalg as dl
from dasklinalg._language.arranging import adjoint, hermitian_from_lower
from dasklinalg._language.constants import any_length, lifted
from dasklinalg._language.dispatch import apply
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements
from dasklinalg._library.common import for_any_length


def _means(name: str) -> Callable[[Callable[..., Any]], None]:
    """The options that only save SciPy time are dropped."""

    def register(function: Callable[..., Any]) -> None:
        def apply(*arguments: Any, **keywords: Any) -> Any:
            idle = ("overwrite", "check_finite", "lapack_driver", "driver")
            return function(
                *arguments, **{k: x for k, x in keywords.items() if not k.startswith(idle)}
            )

        for_any_length(getattr(theirs, name), takes_sequences=name in ("cho_solve", "lu_solve"))(
            apply
        )

    return register


def _ours(name: str, *arguments: Any, **keywords: Any) -> Any:
    """By way of the vocabulary, which knows what to do with rows that the data select."""
    return apply(getattr(dl, name), arguments, keywords)


for _name in "inv", "det", "expm", "svdvals", "lu_factor", "eigvals":
    _means(_name)(lambda a, *, _name=_name: _ours(_name, a))
_means("svd")(
    lambda a, full_matrices=True, compute_uv=True: _ours("svd", a, full_matrices, compute_uv)
)
_means("cholesky")(lambda a, lower=False: _ours("cholesky", a, upper=not lower))
_means("cho_factor")(lambda a, lower=False: _ours("cho_factor", a, lower))
_means("cho_solve")(lambda c_and_lower, b: _ours("cho_solve", c_and_lower, b))
_means("lu_solve")(lambda lu_and_piv, b, trans=0: _ours("lu_solve", lu_and_piv, b, trans))
_means("lu")(lambda a, permute_l=False, *, p_indices=False: _ours("lu", a, permute_l, p_indices))
_means("polar")(lambda a, side="right": _ours("polar", a, side))
_means("norm")(
    lambda a, ord=None, axis=None, keepdims=False: np.linalg.norm(a, ord, axis, keepdims)
)
_means("solve_triangular")(
    lambda a, b, trans=0, lower=False, unit_diagonal=False: _ours(
        "solve_triangular", a, b, trans, lower, unit_diagonal
    )
)


@_means("solve")
def _solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: Any = None, transposed: bool = False
) -> Any:
    a = any_length(a).mT if transposed else any_length(a)
    lower = lower != transposed
    if assume_a in ("pos", "positive definite"):
        return dl.cho_solve(dl.cho_factor(lifted(a), lower), b)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        own = (
            lifted(a) if lower else lifted(a).mT if assume_a.startswith("s") else adjoint(lifted(a))
        )
        a = (
            np.tril(own) + np.tril(own, -1).mT
            if assume_a.startswith("s")
            else hermitian_from_lower(own)
        )
    elif assume_a not in (None, "gen", "general"):
        refuse(f"assume_a={assume_a!r}")
    return _ours("solve", a, b)


@_means("eigh")
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
) -> Any:
    return _ours(
        "eigvalsh" if eigvals_only else "eigh",
        a,
        "L" if lower else "U",
        b=b,
        subset_by_index=subset_by_index,
    )


@_means("eigvalsh")
def _eigvalsh(a: Any, b: Any = None, *, lower: bool = True, subset_by_index: Any = None) -> Any:
    return _ours("eigvalsh", a, "L" if lower else "U", b=b, subset_by_index=subset_by_index)


@_means("eig")
def _eig(a: Any, *, right: bool = True) -> Any:
    return _ours("eig" if right else "eigvals", a)


@_means("qr")
def _qr(a: Any, *, mode: str = "full") -> Any:
    if mode not in ("full", "economic", "r"):
        refuse(f"The mode {mode!r}")
    factors = _ours("qr", a, "reduced" if mode == "economic" else "complete")
    return (factors.R,) if mode == "r" else factors


def _eps(a: Any) -> float:
    return float(np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@_means("lstsq")
def _lstsq(a: Any, b: Any, cond: Any = None) -> Any:
    fit = _ours("lstsq", a, b, _eps(any_length(a)) if cond is None else cond)
    return fit._replace(residuals=fit.residuals[0]) if np.ndim(b) == 1 else fit


@_means("pinv")
def _pinv(a: Any, *, rtol: Any = None) -> Any:
    a = any_length(a)
    return _ours("pinv", a, rtol=np.maximum(*a.shape) * _eps(a) if rtol is None else rtol)


@implements(theirs.block_diag)
def _block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(lifted(x)).copy() for x in arrs]
    return np.block(
        [[x if x is y else np.zeros((len(x), y.shape[1]), x.dtype) for y in blocks] for x in blocks]
    )


@implements(theirs.toeplitz)
def _toeplitz(c: Any, r: Any = None) -> Any:
    c = lifted(c)
    r = c.conj() if r is None else lifted(r)
    return np.concatenate([r[:0:-1], c])[np.arange(len(c))[:, None] + np.arange(len(r))[::-1]]
