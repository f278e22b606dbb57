"""Every function of `dasklinalg`, and `vectorize`, for arrays in memory.

These functions have the same signatures as the lazy ones, and give identical results. They return
NumPy arrays for NumPy input, and CuPy arrays for CuPy input. They run in the calling thread and
build no graph, so use them inside ``map_blocks``, ``xarray.apply_ufunc`` or a loop. A lazy operand
raises `TypeError`.

Examples
--------
>>> from dasklinalg import eager
>>> eager.inv([[[2.0]], [[4.0]]]).ravel()
array([0.5 , 0.25])
"""

from collections.abc import Callable as _Callable
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from dasklinalg import _linalg as _linalg
from dasklinalg._api import vectorize as _vectorize
from dasklinalg._api.common import EAGER_FUNCTIONS as _FUNCTIONS
from dasklinalg._api.jacobian import jacobian as jacobian

if _TYPE_CHECKING:
    from dasklinalg._api.vectorize import vectorize as vectorize
    from dasklinalg._linalg import *  # noqa: F403
else:
    globals().update(_FUNCTIONS)

    def vectorize(
        pyfunc: _Callable[..., _Any] | None = None,
        *,
        signature: str,
        max_iterations: int = _vectorize.MAX_ITERATIONS,
    ) -> _Any:
        return _vectorize.EagerVectorized.decorating(pyfunc, signature, max_iterations)

    vectorize.__doc__ = "`dasklinalg.vectorize` for arrays in memory: results are computed at once."
    __all__ = sorted([*_FUNCTIONS, "jacobian", "vectorize"])
