"""One program per operation: it reads a pack, composes algorithms, and writes the outputs."""

from __future__ import annotations

from collections.abc import Callable

from dasklinalg._backends.simd.pack import Pack
from dasklinalg._backends.simd.programs import (
    elimination,
    gradient,
    least_squares,
    measures,
    orthogonal,
    products,
)

PROGRAMS: dict[str, Callable[[Pack], None]] = {
    "cholesky": elimination.cholesky,
    "lu_factor": elimination.lu_factor,
    "lu": elimination.lu,
    "lu_unpack": elimination.lu_unpack,
    "solve": elimination.solve,
    "inv": elimination.inv,
    "lu_solve": elimination.lu_solve,
    "cho_solve": elimination.cho_solve,
    "solve_triangular": elimination.solve_triangular,
    "qr": orthogonal.qr,
    "svd": orthogonal.svd,
    "svdvals": orthogonal.svdvals,
    "eigh": orthogonal.eigh,
    "eigvalsh": orthogonal.eigvalsh,
    "svd_vjp": gradient.svd_vjp,
    "lstsq": least_squares.lstsq,
    "pinv": orthogonal.pinv,
    "det": measures.det,
    "slogdet": measures.slogdet,
    "matrix_rank": measures.matrix_rank,
    "matrix_norm": measures.matrix_norm,
    "cond": measures.cond,
    "matmul": products.matmul,
    "matrix_power": products.matrix_power,
}
