"""Of `scipy.linalg`: the Lyapunov and Riccati equations, with SciPy's dtypes and errors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.linalg as theirs

from dasklinalg import _linalg as dl
from dasklinalg._api.common import as_matrices, given
from dasklinalg._common.dtypes import is_single
from dasklinalg._frontend.tracers.constants import known_array, lifted
from dasklinalg._frontend.tracers.registry import implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import active_trace, refuse
from dasklinalg._library.linear_algebra import check_finite, ours
from dasklinalg._linalg.operations.doubling import in_double
from dasklinalg._linalg.operations.riccati import is_not_hermitian, is_numerically_singular


def _finite(**operands: Any) -> dict[str, Any]:
    matrices = as_matrices(**{name: known_array(x) for name, x in given(**operands).items()})
    for matrix in matrices.values():
        check_finite(matrix)
    return matrices


def _promoted(x: Any) -> Any:
    """One such operand gives the result SciPy's dtype."""
    return x.astype(np.promote_types(x.dtype, np.float64))


@implements(theirs.solve_continuous_lyapunov)
def _continuous_lyapunov(a: Any, q: Any) -> Any:
    return ours(dl.solve_continuous_lyapunov, **_finite(a=a, q=q))


@implements(theirs.solve_discrete_lyapunov)
def _discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Any:
    a, q = _finite(a=a, q=q).values()
    return ours(dl.solve_discrete_lyapunov, a, _promoted(q), method)


def _riccati(
    function: Any,
    a: Any,
    b: Any,
    q: Any,
    r: Any,
    e: Any = None,
    s: Any = None,
    balanced: Any = True,
) -> Any:
    """The mistakes in the operands raise ValueError, which a handler of LinAlgError lets pass."""
    matrices = _finite(a=a, b=b, q=q, r=r, e=e, s=s)
    if any(x.ndim > 2 for x in matrices.values()):
        refuse("A stack of Riccati equations", "Write a loop over it, or call dasklinalg's own.")
    # In the plain loop, SciPy has made these checks.
    for name, x in matrices.items() if active_trace() else ():
        matrix, is_square = in_double(lifted(x)), x.shape[0] == x.shape[1]
        if is_square and name in "qr":
            is_wrong = is_not_hermitian(matrix, is_single(x))
            fail_where(is_wrong, ValueError, f"{name} is not Hermitian")
        if is_square and name in ("er" if function is dl.solve_continuous_are else "e"):
            fail_where(is_numerically_singular(matrix), ValueError, f"{name} is singular")
    return ours(function, **matrices | {"a": _promoted(matrices["a"])}, balanced=balanced)


for _function in dl.solve_continuous_are, dl.solve_discrete_are:
    implements(getattr(theirs, _function.__name__))(functools.partial(_riccati, _function))
