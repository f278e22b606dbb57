"""The functions of `dasklinalg` on DataArrays, with named matrix dimensions in any position.

`vectorize` finds its dimensions in its signature, and `curve_fit` takes ``dim``. Each other
function takes the arguments of its namesake, and these keywords:

dims : (str, str)
    The row and the column dimension of the matrices. All others are batch dimensions, and
    broadcast by name.
rhs_dim : str, optional
    The column dimension of ``b``, in solvers and `matmul`. Without it, ``b`` holds vectors.
new_dim : str, default "mode"
    The dimension that counts singular values, eigenvalues and pivots.

Examples
--------
>>> import numpy as np, xarray as xr, dasklinalg.xarray as dlx
>>> a = xr.DataArray(np.ones((3, 5, 2)), dims=("i", "time", "j"))
>>> U, S, Vh = dlx.svd(a, full_matrices=False, dims=("i", "j"))
>>> U.dims, S.dims, Vh.dims
(('time', 'i', 'mode'), ('time', 'mode'), ('time', 'mode', 'j'))
"""

from collections.abc import Callable as _Callable
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from dasklinalg import _linalg
from dasklinalg import jacobian as jacobian
from dasklinalg.xarray._calls import on_data_arrays as _on_data_arrays
from dasklinalg.xarray._curve_fit import curve_fit as curve_fit
from dasklinalg.xarray._vectorize import vectorize as vectorize

if _TYPE_CHECKING:

    def __getattr__(name: str) -> _Callable[..., _Any]:
        raise AttributeError(name)

else:
    globals().update(
        (name, _on_data_arrays(getattr(_linalg, name)))
        for name in _linalg.__all__  # type: ignore[attr-defined]
        if name != "curve_fit"
    )
