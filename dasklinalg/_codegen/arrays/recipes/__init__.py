"""Every primitive, as array code over a `Library` of batched routines.

Screening, scaling, canonical signs and the blanking of failures happen here, so the ``lapack``
and ``cuda`` back ends differ only in their libraries.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

from dasklinalg._codegen.arrays.arithmetic import identity_like
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._codegen.arrays.recipes import (
    bands,
    cholesky,
    eigen,
    lu,
    qr,
    schur_forms,
    solvers,
    svd,
    toeplitz,
)
from dasklinalg._codegen.arrays.slab import Remembered, Slab
from dasklinalg._common.devices import Array
from dasklinalg._ir.operations import Problem

RECIPES: dict[str, Callable[[Slab], None]] = {
    "svd": svd.svd,
    "svdvals": svd.svdvals,
    "lu_factor": lu.lu_factor,
    "lu": lu.lu,
    "lu_unpack": lu.lu_unpack,
    "cholesky": cholesky.cholesky,
    "det": lu.det,
    "slogdet": lu.slogdet,
    "solve": solvers.solve,
    "inv": solvers.inv,
    "lu_solve": solvers.lu_solve,
    "substitute": solvers.substitute,
    "solve_banded": bands.solve,
    "solveh_banded": bands.solve,
    "cholesky_banded": bands.cholesky,
    "scaled_svd": svd.scaled_svd,
    "scaled_qr": qr.scaled_qr,
    "project": qr.project,
    "levinson": toeplitz.levinson,
    "qr": qr.qr,
    "eigh": eigen.eigh,
    "eigvalsh": eigen.eigh,
    "eig": eigen.eig,
    "eigvals": eigen.eig,
    "schur_form": schur_forms.schur_form,
    "reorder_schur": schur_forms.reorder_schur,
    "triangular_sylvester": schur_forms.triangular_sylvester,
    "triangular_root": schur_forms.triangular_root,
}


def _empty_matrices(slab: Slab) -> None:
    """Without rows or without columns, they need no library routine."""
    for field in slab.problem.operands:
        if not field.axes:
            slab.report_non_finite(slab.xp.isnan(slab.operands[field.name]))
        elif field.kind != "index":
            slab.read(field.name)
    for field, output in zip(slab.problem.outputs, slab.outputs, strict=True):
        if field.kind == "index":
            output[...] = slab.xp.arange(output.shape[1])
        elif field.is_unit_if_empty:
            output[...] = identity_like(output) if field.axes else 1
        else:
            output[...] = 0


def recipe_solver(problem: Problem, library: Library) -> Callable[..., None]:
    """A solver for one block, which remembers the factors of shared operands between slabs."""
    recipe = _empty_matrices if problem.is_empty else RECIPES[problem.name]
    memory: dict[Hashable, Remembered] = {}

    def solve(operands: Mapping[str, Array], outputs: Sequence[Array], info: Array) -> None:
        slab = Slab(problem, library, memory, operands, outputs)
        recipe(slab)
        slab.finish(info)

    return solve
