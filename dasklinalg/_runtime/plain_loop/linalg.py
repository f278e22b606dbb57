"""NumPy's and SciPy's linear algebra in the plain loop, with the signs and codes of a kernel.

Theirs is the faster for one matrix, so ours runs only where the two may differ.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.linalg import _umath_linalg as gufuncs
from numpy.linalg._linalg import EighResult

from dasklinalg._codegen.doubts import SMALL_VALUE
from dasklinalg._common.errors import BatchError
from dasklinalg._frontend.tracers.registry import implementation_of
from dasklinalg._frontend.tracers.status import is_about_missing_data
from dasklinalg._ir.operations import NEARLY_LARGEST

_WITH_SIGNS = ("eigh", "svd")
#: SciPy may return numbers for an equation that has no solution, and nothing cheap tells.
_EQUATIONS = (
    *("solve_continuous_are", "solve_continuous_lyapunov"),
    *("solve_discrete_are", "solve_discrete_lyapunov"),
)
_WITH_CODES = (
    *_EQUATIONS,
    *("cholesky", "cho_factor", "cho_solve", "cond", "det", "eig", "eigvals", "eigvalsh", "expm"),
    *("inv", "lstsq", "lu", "lu_factor", "lu_solve", "matrix_norm", "matrix_rank", "pinv", "polar"),
    *("qr", "schur", "slogdet", "solve", "solve_triangular", "svdvals", "cholesky_banded", "sqrtm"),
)
#: Nothing that these return would show a matrix that ours fails or treats with more care.
_ALWAYS_OURS = ("solve_banded", "solveh_banded", "solve_toeplitz", "solve_sylvester", "logm")
_DOUBLE = np.dtype(np.float64)
_MOST_SQUARED_CONDITION = 1 / float(np.finfo(_DOUBLE).eps)
#: Up to this length, Python's lists find the sign of a vector sooner than NumPy does.
_SHORT = 8


def with_our_rules(function: Any) -> Callable[..., Any] | None:
    """None for any other function."""
    is_theirs = function.__module__.startswith(("numpy.linalg", "scipy.linalg"))
    is_step = is_theirs and function.__name__ in (*_WITH_SIGNS, *_WITH_CODES, *_ALWAYS_OURS)
    if not (is_step and (ours := implementation_of(function))):
        return None
    step = functools.partial(_step, function, ours)
    return _bare_first(_BARE[function], step) if function in _BARE else step


def _step(theirs: Any, ours: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    name = theirs.__name__
    may_serve = _is_real_matrix(*arguments) if name in _WITH_SIGNS else name not in _ALWAYS_OURS
    if may_serve and _is_finite(arguments) and (name != "sqrtm" or _has_plain_root(*arguments)):
        # An operand that was overwritten would be of no use to ours.
        options = {key: x for key, x in keywords.items() if not key.startswith("overwrite")}
        try:
            result = theirs(*arguments, **options)
        except np.linalg.LinAlgError:
            pass
        else:
            if name not in _WITH_SIGNS:
                # The matrix as a whole tells nothing of a band or a triangle of it.
                is_part = str(keywords.get("assume_a")).endswith(("diagonal", "triangular"))
                if not (is_part or _may_be_singular(name, result, arguments)):
                    return result
            elif keywords.keys() <= {"full_matrices", "UPLO", "lower"} and _made_canonical(result):
                return result
    try:
        return ours(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        if isinstance(error, BatchError) or is_about_missing_data(error):
            raise
    # These are arguments that only theirs takes, or that it has its own words for.
    return theirs(*arguments, **keywords)


def _bare_first(bare: Callable[..., Any], step: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's wrapper takes longer than LAPACK does for a small matrix, and our check can have
    that time. ``bare`` gives None unless all is plainly well."""

    def either(*arguments: Any, **keywords: Any) -> Any:
        for x in arguments:
            if type(x) is not ndarray or x.dtype is not _DOUBLE:
                break
        else:
            try:
                if not keywords and arguments[0].ndim == 2:
                    found = bare(*arguments)
                    if found is not None:
                        return found
            except (ValueError, TypeError, IndexError, FloatingPointError):
                pass  # The step has words for what does not fit.
        return step(*arguments, **keywords)

    return either


def _bare_inv(a: ndarray) -> Any:
    inverse = gufuncs.inv(a)
    return inverse if _square(a) * _square(inverse) < _MOST_SQUARED_CONDITION else None


def _bare_solve(a: ndarray, b: ndarray) -> Any:
    if _bare_inv(a) is None or not _square(b) < math.inf:
        return None
    return gufuncs.solve1(a, b) if b.ndim == 1 else gufuncs.solve(a, b)


def _bare_eigh(a: ndarray) -> Any:
    if not _square(a) < math.inf:
        return None
    values, vectors = gufuncs.eigh_lo(a)
    if _has_a_small_value(values):
        return None
    vectors *= _signs(vectors)
    return EighResult(values, vectors)


def _bare_eigvalsh(a: ndarray) -> Any:
    return gufuncs.eigvalsh_lo(a) if _square(a) < math.inf else None


def _bare_cholesky(a: ndarray) -> Any:
    return factor if _square(factor := gufuncs.cholesky_lo(a)) < math.inf else None


def _bare_det(a: ndarray) -> Any:
    return det if 0 < abs(det := gufuncs.det(a)) < math.inf else None


_BARE: dict[Any, Callable[..., Any]] = {
    np.linalg.inv: _bare_inv,
    np.linalg.solve: _bare_solve,
    np.linalg.eigh: _bare_eigh,
    np.linalg.eigvalsh: _bare_eigvalsh,
    np.linalg.cholesky: _bare_cholesky,
    np.linalg.det: _bare_det,
}


def _square(x: ndarray) -> Any:
    """Of the Frobenius norm of a real array."""
    flat = x.ravel()
    return flat.dot(flat)


def _is_finite(x: Any) -> bool:
    if isinstance(x, ndarray):
        return x.dtype.kind not in "fc" or np.count_nonzero(np.isfinite(x)) == x.size
    if type(x) in (list, tuple):
        return all(map(_is_finite, x))
    return not isinstance(x, float) or math.isfinite(x)


def _is_real_matrix(a: Any = None, *others: Any) -> bool:
    return not others and type(a) is ndarray and a.dtype is _DOUBLE and a.ndim == 2


def _has_plain_root(a: Any = None, *others: Any) -> bool:
    """A definite symmetric part keeps all eigenvalues clear of zero and of the negative axis."""
    is_square = _is_real_matrix(a, *others) and 0 < len(a) == len(a.T)
    return is_square and gufuncs.eigvalsh_lo(a + a.T)[0] > SMALL_VALUE * _square(a) ** 0.5 > 0


def _has_a_small_value(values: ndarray) -> bool:
    """Ours takes care to find those to more digits."""
    sizes = sorted(map(abs, values.tolist()))
    return not sizes or not sizes[0] > SMALL_VALUE * sizes[-1]


def _made_canonical(factors: Any) -> bool:
    """Give the result of `eigh` or `svd` our signs, if it is as good as ours."""
    values, vectors = factors if len(factors) == 2 else factors[1::-1]
    if _has_a_small_value(values):
        return False
    vectors *= (signs := _signs(vectors))
    if len(factors) == 3:
        rows, count = factors[2].T, len(values)
        rows[:, :count] *= signs[0, :count]
        if len(rows.T) > count:
            rows[:, count:] *= _signs(rows[:, count:])
    return True


def _signs(vectors: ndarray) -> ndarray:
    """Of each column's first entry that is nearly its largest, in one row or in each."""
    if len(vectors) <= _SHORT:
        signs = []
        for column in vectors.T.tolist():
            column.sort()
            high, low = column[-1], -column[0]
            if NEARLY_LARGEST * high <= low <= high / NEARLY_LARGEST:
                break
            signs.append(1.0 if high > low else -1.0)
        else:
            return _as_rows(tuple(signs), len(vectors))
    sizes = np.abs(vectors)
    rows = (sizes >= NEARLY_LARGEST * sizes.max(0)).argmax(0)
    return np.sign(vectors[rows, np.arange(len(rows))])[None]


@functools.lru_cache(maxsize=1024)
def _as_rows(signs: tuple[float, ...], count: int) -> ndarray:
    """To broadcast a row would take longer than to multiply by it."""
    return np.tile(signs, (count, 1))


def _may_be_singular(name: str, result: Any, arguments: tuple[Any, ...]) -> bool:
    if name in _EQUATIONS:
        return True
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
