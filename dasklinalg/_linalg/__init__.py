"""The operations and the fits, which are public functions, and their derivatives."""

from dasklinalg._linalg import derivatives as derivatives
from dasklinalg._linalg.fits.curve_fit import curve_fit
from dasklinalg._linalg.fits.nnls import nnls
from dasklinalg._linalg.fits.robust_regress import robust_regress
from dasklinalg._linalg.operations.decompositions import (
    cho_factor,
    cholesky,
    lu,
    lu_factor,
    lu_unpack,
    qr,
)
from dasklinalg._linalg.operations.eigenproblems import eig, eigh, eigvals, eigvalsh
from dasklinalg._linalg.operations.exponential import expm
from dasklinalg._linalg.operations.gradient import svd_vjp
from dasklinalg._linalg.operations.invariants import cond, det, matrix_norm, slogdet
from dasklinalg._linalg.operations.least_squares import lstsq
from dasklinalg._linalg.operations.matrix_functions import logmh, polar, powmh, sqrtmh
from dasklinalg._linalg.operations.products import matmul, matrix_power
from dasklinalg._linalg.operations.regression import regress
from dasklinalg._linalg.operations.singular_values import matrix_rank, pinv, svd, svdvals
from dasklinalg._linalg.operations.solvers import cho_solve, inv, lu_solve, solve, solve_triangular

__all__ = [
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
]
