"""Our own public functions, and their namesakes in `numpy.linalg`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg import _linalg as dl
from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._frontend.tracers.constants import known_array
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.registry import (
    Padding,
    PaddingRule,
    implementation_of,
    implements,
)
from dasklinalg._frontend.tracers.status import missing_where
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._library import matrix_padding as pad

#: The other functions take only windows.
_PADDING: dict[str, PaddingRule] = {
    **dict.fromkeys(("inv", "cholesky", "cho_factor", "det", "slogdet"), pad.identity),
    "solve": pad.identity_beside_band,
    "solve_triangular": pad.identity_and_zeros,
    "cho_solve": pad.identity_in_factor,
    "solve_banded": pad.identity_in_band,
    "solveh_banded": pad.identity_in_half_band,
    "solve_toeplitz": pad.leading_block,
    "svd": pad.zero_rows,
    "svdvals": pad.zeros_cut_off,
    "pinv": pad.zeros_transposed,
    "matrix_rank": pad.zeros_uncounted,
    "lstsq": pad.zero_weights,
    "regress": pad.zero_weights_of_rows,
    "nnls": pad.zero_equations,
    "robust_regress": pad.missing_rows,
    "curve_fit": pad.missing_points,
}
#: The orders of a matrix's norm that take its singular values.
_SPECTRAL = (2, -2, "nuc")


def ours(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """By way of the registry, which knows what to do with rows that the data select."""
    if active_trace() is None:
        return implementation_of(function)(*arguments, **keywords)
    return apply(function, arguments, keywords)


def is_not_finite(array: Any) -> Any:
    """Whether any entry is NaN or Inf."""
    if (array := known_array(array)).dtype.kind not in "fc":
        return False
    return ~(
        np.isfinite(largest_part(array)) if isinstance(array, Value) else np.isfinite(array).all()
    )


def check_finite(array: Any) -> None:
    missing_where(is_not_finite(array), ValueError, "array must not contain infs or NaNs")


def _has_nan(a: Any, **options: Any) -> Any:
    return np.isnan(a).any()


def _stops_eigh(a: Any, UPLO: str = "L", **options: Any) -> Any:
    """Up to 2 x 2, LAPACK has no iteration that could fail."""
    if a.ndim < 2:
        return False
    return (a.shape[-1] > 2) & is_not_finite(np.tril(a) if UPLO.upper() == "L" else np.triu(a))


def _stops_svd(a: Any, hermitian: bool = False, **options: Any) -> Any:
    return _stops_eigh(a) if hermitian else _has_nan(a)


#: For each function, whether NumPy raises for a matrix, given the other arguments by name.
_RAISES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("svd", "svdvals", "pinv"), _stops_svd),
    **dict.fromkeys(("eigh", "eigvalsh"), _stops_eigh),
    **dict.fromkeys(("eig", "eigvals", "lstsq"), lambda a, **options: is_not_finite(a)),
    "cond": lambda a, p=None: p in (None, *_SPECTRAL) and _has_nan(a),
    "matrix_norm": lambda a, ord=None, **options: ord in _SPECTRAL and _has_nan(a),
}


def _as_in_numpy(name: str, signature: inspect.Signature, /, *given: Any, **keywords: Any) -> Any:
    options = signature.bind(*given, **keywords).arguments
    matrix = options.pop(next(iter(signature.parameters)))
    # Our own definitions give their codes themselves.
    if (trace := active_trace()) is None or trace.is_users:
        missing_where(
            _RAISES[name](known_array(matrix), **options),
            np.linalg.LinAlgError,
            f"{name} did not converge, as its matrix holds NaN or Inf",
        )
    return ours(getattr(dl, name), matrix, **options)


def _register(name: str, eager: Any) -> None:
    lazy, theirs = getattr(dl, name), getattr(np.linalg, name, None)
    if name in _RAISES:
        checked = functools.partial(_as_in_numpy, name, inspect.signature(getattr(np.linalg, name)))
        implements(theirs, padding=Padding.OWN)(checked)
    implements(
        *(lazy, eager, theirs if theirs and name not in _RAISES else lazy),
        padding=_PADDING.get(name, Padding.ONLY_WINDOWS),
        takes_sequences=name in ("cho_solve", "lu_solve", "solve_toeplitz", "curve_fit"),
    )(lazy)


for _name, _eager in EAGER_FUNCTIONS.items():
    _register(_name, _eager)
