"""One recipe per primitive: it reads a pack, composes algorithms, and writes the outputs."""

from __future__ import annotations

from collections.abc import Callable

from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes import (
    bands,
    closed_forms,
    eigen,
    elimination,
    least_squares,
    orthogonal,
    schur_forms,
    toeplitz,
)

RECIPES: dict[str, Callable[[Pack], None]] = {
    "cholesky": elimination.cholesky,
    "lu_factor": elimination.lu_factor,
    "lu": elimination.lu,
    "lu_unpack": elimination.lu_unpack,
    "solve": closed_forms.solve,
    "inv": closed_forms.inv,
    "lu_solve": elimination.lu_solve,
    "substitute": elimination.substitute,
    "solve_banded": bands.solve,
    "solveh_banded": bands.solve,
    "cholesky_banded": bands.cholesky,
    "levinson": toeplitz.levinson,
    "qr": orthogonal.qr,
    "svd": orthogonal.svd,
    "svdvals": orthogonal.svdvals,
    "eigh": orthogonal.eigh,
    "eigvalsh": orthogonal.eigh,
    "eig": eigen.eig,
    "eigvals": eigen.eig,
    "schur_form": schur_forms.schur_form,
    "reorder_schur": schur_forms.reorder_schur,
    "triangular_sylvester": schur_forms.triangular_sylvester,
    "triangular_root": schur_forms.triangular_root,
    "scaled_svd": orthogonal.scaled_svd,
    "scaled_qr": least_squares.scaled_qr,
    "project": least_squares.project,
    "det": closed_forms.det,
    "slogdet": closed_forms.slogdet,
}
