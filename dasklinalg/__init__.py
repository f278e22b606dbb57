"""Fast batched linear algebra on dask arrays, where one bad matrix costs only that matrix."""

from dasklinalg._api.decompositions import cholesky, lu, lu_factor, lu_unpack, qr
from dasklinalg._api.eigenproblems import eig, eigh, eigvals, eigvalsh
from dasklinalg._api.invariants import cond, det, matrix_norm, slogdet
from dasklinalg._api.products import matmul, matrix_power
from dasklinalg._api.report import backends
from dasklinalg._api.singular_values import matrix_rank, pinv, svd, svd_vjp, svdvals
from dasklinalg._api.solvers import cho_solve, inv, lstsq, lu_solve, solve, solve_triangular
from dasklinalg._errors import BackendError, BatchError

__all__ = [
    "BackendError",
    "BatchError",
    "backends",
    "cho_solve",
    "cholesky",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svd_vjp",
    "svdvals",
]
