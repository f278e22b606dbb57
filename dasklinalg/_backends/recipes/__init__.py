"""Every operation, written once as array code over a `Library` of batched routines.

Screening, scaling, canonical signs and the blanking of failures happen here, so the ``lapack``
and ``cuda`` back ends differ only in their libraries.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from dasklinalg._backends import Array, Solver
from dasklinalg._backends.recipes import (
    cholesky,
    determinant,
    eigen,
    gradient,
    least_squares,
    lu,
    norms,
    products,
    qr,
    solvers,
    svd,
)
from dasklinalg._backends.recipes.empty import empty_matrices, is_empty
from dasklinalg._backends.recipes.library import Library
from dasklinalg._backends.recipes.slab import Remembered, Slab
from dasklinalg._problem import Problem

RECIPES: dict[str, Callable[[Slab], None]] = {
    "svd": svd.svd,
    "svdvals": svd.svdvals,
    "svd_vjp": gradient.svd_vjp,
    "lu_factor": lu.lu_factor,
    "lu": lu.lu,
    "lu_unpack": lu.lu_unpack,
    "cholesky": cholesky.cholesky,
    "det": determinant.det,
    "slogdet": determinant.slogdet,
    "matrix_rank": svd.matrix_rank,
    "solve": solvers.solve,
    "inv": solvers.inv,
    "lu_solve": solvers.lu_solve,
    "cho_solve": solvers.cho_solve,
    "solve_triangular": solvers.solve_triangular,
    "lstsq": least_squares.lstsq,
    "qr": qr.qr,
    "eigh": eigen.eigh,
    "eigvalsh": eigen.eigvalsh,
    "eig": eigen.eig,
    "eigvals": eigen.eigvals,
    "pinv": svd.pinv,
    "cond": norms.cond,
    "matrix_norm": norms.matrix_norm,
    "matrix_power": products.matrix_power,
    "matmul": products.matmul,
}


def recipe_solver(problem: Problem, library: Library) -> Solver:
    """A solver for one block, which remembers the factors of shared operands between slabs."""
    recipe = empty_matrices if is_empty(problem) else RECIPES[problem.name]
    memory: dict[Hashable, Remembered] = {}

    def solve(operands: Mapping[str, Array], outputs: Sequence[Array], info: Array) -> None:
        if len(info) > max(len(operand) for operand in operands.values()):
            solve(operands, [output[:1] for output in outputs], info[:1])
            for array in (*outputs, info):
                array[1:] = array[:1]
            return
        slab = Slab(problem, library, memory, operands, outputs)
        # Failures are reported by code; the arithmetic on what they leave behind means nothing.
        with np.errstate(all="ignore"):
            recipe(slab)
            slab.finish(info)

    return solve
