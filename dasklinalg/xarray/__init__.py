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

import dasklinalg as _dl
from dasklinalg import jacobian as jacobian
from dasklinalg.xarray._calls import on_data_arrays as _on_data_arrays
from dasklinalg.xarray._curve_fit import curve_fit as curve_fit
from dasklinalg.xarray._vectorize import vectorize as vectorize

cho_factor = _on_data_arrays(_dl.cho_factor)
cho_solve = _on_data_arrays(_dl.cho_solve)
cholesky = _on_data_arrays(_dl.cholesky)
cond = _on_data_arrays(_dl.cond)
det = _on_data_arrays(_dl.det)
eig = _on_data_arrays(_dl.eig)
eigh = _on_data_arrays(_dl.eigh)
eigvals = _on_data_arrays(_dl.eigvals)
eigvalsh = _on_data_arrays(_dl.eigvalsh)
expm = _on_data_arrays(_dl.expm)
inv = _on_data_arrays(_dl.inv)
logmh = _on_data_arrays(_dl.logmh)
lstsq = _on_data_arrays(_dl.lstsq)
lu = _on_data_arrays(_dl.lu)
lu_factor = _on_data_arrays(_dl.lu_factor)
lu_solve = _on_data_arrays(_dl.lu_solve)
lu_unpack = _on_data_arrays(_dl.lu_unpack)
matmul = _on_data_arrays(_dl.matmul)
matrix_norm = _on_data_arrays(_dl.matrix_norm)
matrix_power = _on_data_arrays(_dl.matrix_power)
matrix_rank = _on_data_arrays(_dl.matrix_rank)
nnls = _on_data_arrays(_dl.nnls)
pinv = _on_data_arrays(_dl.pinv)
polar = _on_data_arrays(_dl.polar)
powmh = _on_data_arrays(_dl.powmh)
qr = _on_data_arrays(_dl.qr)
regress = _on_data_arrays(_dl.regress)
robust_regress = _on_data_arrays(_dl.robust_regress)
slogdet = _on_data_arrays(_dl.slogdet)
solve = _on_data_arrays(_dl.solve)
solve_triangular = _on_data_arrays(_dl.solve_triangular)
sqrtmh = _on_data_arrays(_dl.sqrtmh)
svd = _on_data_arrays(_dl.svd)
svd_vjp = _on_data_arrays(_dl.svd_vjp)
svdvals = _on_data_arrays(_dl.svdvals)
