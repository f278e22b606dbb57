"""Fast batched linear algebra on dask arrays, where one bad matrix costs only that matrix."""

from numpy.linalg import LinAlgError

# First, since it notes which files the rest is imported from.
from dasklinalg import _installation as _installation
from dasklinalg._api.jacobian import jacobian
from dasklinalg._api.report import backends
from dasklinalg._api.vectorize import vectorize
from dasklinalg._errors import BackendError, BatchError
from dasklinalg._fits.curve_fit import curve_fit
from dasklinalg._fits.nnls import nnls
from dasklinalg._fits.robust_regress import robust_regress
from dasklinalg._ops.decompositions import cho_factor, cholesky, lu, lu_factor, lu_unpack, qr
from dasklinalg._ops.eigenproblems import eig, eigh, eigvals, eigvalsh
from dasklinalg._ops.exponential import expm
from dasklinalg._ops.gradient import svd_vjp
from dasklinalg._ops.invariants import cond, det, matrix_norm, slogdet
from dasklinalg._ops.least_squares import lstsq
from dasklinalg._ops.matrix_functions import logmh, polar, powmh, sqrtmh
from dasklinalg._ops.products import matmul, matrix_power
from dasklinalg._ops.regression import regress
from dasklinalg._ops.singular_values import matrix_rank, pinv, svd, svdvals
from dasklinalg._ops.solvers import cho_solve, inv, lu_solve, solve, solve_triangular

__version__ = "0.3.0"

__all__ = [
    "BackendError",
    "BatchError",
    "LinAlgError",
    "backends",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cond",
    "curve_fit",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "inv",
    "jacobian",
    "logmh",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "nnls",
    "pinv",
    "polar",
    "powmh",
    "qr",
    "regress",
    "robust_regress",
    "slogdet",
    "solve",
    "solve_triangular",
    "sqrtmh",
    "svd",
    "svd_vjp",
    "svdvals",
    "vectorize",
]

# Last, since these take the functions that are defined by now.
from dasklinalg import _library as _library
from dasklinalg import eager as eager
