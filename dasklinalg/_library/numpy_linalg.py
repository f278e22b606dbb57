"""The functions of `numpy.linalg` that raise for NaN. The others are our namesakes as they are."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg import _linalg as dl
from dasklinalg._frontend.tracers.constants import known_array
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.status import missing_where
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._frontend.tracers.values import VOCABULARY, Value
from dasklinalg._library import ragged_algebra  # noqa: F401 (what follows replaces its entries)
from dasklinalg._library.common import for_any_length

#: The orders of a matrix's norm that take its singular values.
_SPECTRAL = (2, -2, "nuc")


def ours(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """By way of the vocabulary, which knows what to do with rows that the data select."""
    if active_trace() is None:
        return VOCABULARY[function](*arguments, **keywords)
    return apply(function, arguments, keywords)


def is_not_finite(array: Any) -> Any:
    """Whether any entry is NaN or Inf."""
    if (array := known_array(array)).dtype.kind not in "fc":
        return False
    return ~(
        np.isfinite(largest_part(array)) if isinstance(array, Value) else np.isfinite(array).all()
    )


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


for _name in _RAISES:
    _theirs = getattr(np.linalg, _name)
    for_any_length(_theirs)(functools.partial(_as_in_numpy, _name, inspect.signature(_theirs)))
