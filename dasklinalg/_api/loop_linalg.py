"""NumPy's and SciPy's linear algebra in the plain loop, with the signs and codes of a kernel.

Theirs is the faster for one matrix, so ours runs only where the two may differ.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._common.errors import BatchError
from dasklinalg._frontend.tracers.registry import implementation_of
from dasklinalg._frontend.tracers.status import is_about_missing_data

_WITH_SIGNS = ("eigh", "svd")
_WITH_CODES = (
    *("cholesky", "cho_factor", "cho_solve", "cond", "det", "eig", "eigvals", "eigvalsh", "expm"),
    *("inv", "lstsq", "lu", "lu_factor", "lu_solve", "matrix_norm", "matrix_rank", "pinv", "polar"),
    *("qr", "slogdet", "solve", "solve_triangular", "svdvals"),
)


def with_our_rules(function: Any) -> Callable[..., Any] | None:
    """None for any other function."""
    is_theirs = function.__module__.startswith(("numpy.linalg", "scipy.linalg"))
    is_step = is_theirs and function.__name__ in (*_WITH_SIGNS, *_WITH_CODES)
    if is_step and (ours := implementation_of(function)):
        return functools.partial(_step, function, ours)
    return None


def _step(theirs: Any, ours: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    name = theirs.__name__
    if name not in _WITH_SIGNS and _is_finite(arguments):
        # An operand that was overwritten would be of no use to ours.
        options = {key: x for key, x in keywords.items() if not key.startswith("overwrite")}
        with contextlib.suppress(np.linalg.LinAlgError):
            result = theirs(*arguments, **options)
            if not _may_be_singular(name, result, arguments):
                return result
    try:
        return ours(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        if isinstance(error, BatchError) or is_about_missing_data(error):
            raise
    # These are arguments that only theirs takes, or that it has its own words for.
    return theirs(*arguments, **keywords)


def _is_finite(x: Any) -> bool:
    if type(x) in (list, tuple):
        return all(map(_is_finite, x))
    is_floating = isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype.kind in "fc")
    return not is_floating or bool(np.isfinite(x).all())


def _may_be_singular(name: str, result: Any, arguments: tuple[Any, ...]) -> bool:
    if name in ("det", "slogdet"):
        return not np.all(result if name == "det" else result[0])
    if name in ("lu", "lu_factor"):
        return not np.diagonal(result[-1 if name == "lu" else 0], 0, -2, -1).all()
    if name not in ("inv", "solve", "cho_solve", "lu_solve", "cond") or not np.size(result):
        return False
    if name == "cond" or not arguments:
        condition = np.abs(result).max()
    elif name.endswith("_solve"):
        pivots = np.abs(np.diagonal(arguments[0][0], 0, -2, -1))
        condition = (pivots.max() / pivots.min()) ** (1 + (name == "cho_solve"))
    else:
        inverse = result if name == "inv" else np.linalg.inv(arguments[0])
        condition = np.abs(inverse).max() * np.abs(arguments[0]).max()
    return not condition < np.finfo(result.dtype).eps ** -0.5
