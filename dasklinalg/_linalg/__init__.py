"""The operations and the fits, and their derivatives. What is imported here is public."""

from typing import TYPE_CHECKING

from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._linalg import derivatives  # noqa: F401
from dasklinalg._linalg.fits.curve_fit import curve_fit as curve_fit
from dasklinalg._linalg.fits.nnls import nnls as nnls
from dasklinalg._linalg.fits.robust_regress import robust_regress as robust_regress
from dasklinalg._linalg.operations.banded import solve_banded as solve_banded
from dasklinalg._linalg.operations.banded import solveh_banded as solveh_banded
from dasklinalg._linalg.operations.decompositions import cho_factor as cho_factor
from dasklinalg._linalg.operations.decompositions import cholesky as cholesky
from dasklinalg._linalg.operations.decompositions import lu as lu
from dasklinalg._linalg.operations.decompositions import lu_factor as lu_factor
from dasklinalg._linalg.operations.decompositions import lu_unpack as lu_unpack
from dasklinalg._linalg.operations.decompositions import qr as qr
from dasklinalg._linalg.operations.eigenproblems import eig as eig
from dasklinalg._linalg.operations.eigenproblems import eigh as eigh
from dasklinalg._linalg.operations.eigenproblems import eigvals as eigvals
from dasklinalg._linalg.operations.eigenproblems import eigvalsh as eigvalsh
from dasklinalg._linalg.operations.exponential import expm as expm
from dasklinalg._linalg.operations.gradient import svd_vjp as svd_vjp
from dasklinalg._linalg.operations.invariants import cond as cond
from dasklinalg._linalg.operations.invariants import det as det
from dasklinalg._linalg.operations.invariants import matrix_norm as matrix_norm
from dasklinalg._linalg.operations.invariants import slogdet as slogdet
from dasklinalg._linalg.operations.least_squares import lstsq as lstsq
from dasklinalg._linalg.operations.lyapunov import (
    solve_continuous_lyapunov as solve_continuous_lyapunov,
)
from dasklinalg._linalg.operations.lyapunov import (
    solve_discrete_lyapunov as solve_discrete_lyapunov,
)
from dasklinalg._linalg.operations.matrix_functions import logmh as logmh
from dasklinalg._linalg.operations.matrix_functions import polar as polar
from dasklinalg._linalg.operations.matrix_functions import powmh as powmh
from dasklinalg._linalg.operations.matrix_functions import sqrtmh as sqrtmh
from dasklinalg._linalg.operations.products import matmul as matmul
from dasklinalg._linalg.operations.products import matrix_power as matrix_power
from dasklinalg._linalg.operations.regression import regress as regress
from dasklinalg._linalg.operations.riccati import solve_continuous_are as solve_continuous_are
from dasklinalg._linalg.operations.riccati import solve_discrete_are as solve_discrete_are
from dasklinalg._linalg.operations.roots import logm as logm
from dasklinalg._linalg.operations.roots import sqrtm as sqrtm
from dasklinalg._linalg.operations.schur import schur as schur
from dasklinalg._linalg.operations.singular_values import matrix_rank as matrix_rank
from dasklinalg._linalg.operations.singular_values import pinv as pinv
from dasklinalg._linalg.operations.singular_values import svd as svd
from dasklinalg._linalg.operations.singular_values import svdvals as svdvals
from dasklinalg._linalg.operations.solvers import cho_solve as cho_solve
from dasklinalg._linalg.operations.solvers import inv as inv
from dasklinalg._linalg.operations.solvers import lu_solve as lu_solve
from dasklinalg._linalg.operations.solvers import solve as solve
from dasklinalg._linalg.operations.solvers import solve_triangular as solve_triangular
from dasklinalg._linalg.operations.sylvester import solve_sylvester as solve_sylvester
from dasklinalg._linalg.operations.toeplitz import solve_toeplitz as solve_toeplitz

# A type checker goes by the imports, and would take a computed list for an empty one.
if not TYPE_CHECKING:
    __all__ = sorted(EAGER_FUNCTIONS)
