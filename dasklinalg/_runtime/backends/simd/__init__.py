"""The ``simd`` back end: one item per vector lane, so scalar algorithms run on many at once."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import llvmlite
import numpy as np

from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT
from dasklinalg._common.forks import delaying_forks
from dasklinalg._common.metering import metered
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes, Objection, Solver
from dasklinalg._runtime.backends.redo import redo
from dasklinalg._runtime.backends.simd import objections, tuning
from dasklinalg._runtime.backends.simd.kernel import Kernel
from dasklinalg._runtime.backends.simd.large_steps import (
    for_lanes,
    loss_by_sharing,
    loss_by_sorting,
)

SLAB_BYTES: int | None = None
TAKES_SOA = True
SLICES_ITSELF = False


def refusal(program: Program) -> str | None:
    obstacle = None if tuning.row_kernel(program) else objections.obstacle(for_lanes(program).graph)
    return f'{obstacle.text}; use backend="cpu" or "lapack"' if obstacle else None


def objection(program: Program, count: int, shared: frozenset[int]) -> Objection | None:
    """Why array code is the better choice for this block."""
    if tuning.row_kernel(program) and host().vector_bytes > 16:
        return objections.loss_if_shared(program) if 0 in shared else None
    own = for_lanes(program)
    if own is program or objections.obstacle(own.graph) or objections.loss(own, count):
        graph = program.graph
        return (
            objections.obstacle(graph) or objections.loss(program, count) or loss_by_sorting(graph)
        )
    return loss_by_sharing(program, shared)


def merit(program: Program) -> str:
    """What speaks for this back end where nothing speaks against it."""
    if tuning.row_kernel(program):
        return "it has a kernel for this size, with vectors along the rows of each matrix"
    if len(for_lanes(program).callbacks) > len(program.callbacks):
        return (
            "one compiled kernel runs all but large matrices and long sorts, and calls those back"
        )
    return "every step fits one compiled kernel, with an item in each vector lane"


def is_affordable(program: Program) -> bool:
    graph = for_lanes(program).graph
    return not (objections.obstacle(graph) or objections.expense(graph))


def describe() -> str:
    return f"{8 * host().vector_bytes}-bit vectors on {host().cpu}, llvmlite {llvmlite.__version__}"


def solver(program: Program, count: int) -> contextlib.nullcontext[Solver]:
    return contextlib.nullcontext(new_solver(program))


def new_solver(program: Program) -> Solver:
    """It holds nothing but memory, so an executable may keep it for further blocks."""
    kernel = Kernel(for_lanes(program))

    def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes:
        codes, any_unfinished = kernel.run(operands, outputs, info)
        if not any_unfinished:
            return codes
        _finish_with_lapack(program, operands, outputs, info)
        return Codes.ANY

    return solve


def _finish_with_lapack(
    program: Program, operands: Sequence[Array], outputs: Sequence[Array], info: Array
) -> None:
    # Imported here, as SciPy takes longer to load than most kernels take to run.
    with delaying_forks():
        from dasklinalg._runtime.backends import lapack

    unfinished = info == UNFINISHED
    with metered("lapack") as tally, lapack.solver(program, int(unfinished.sum())) as solve:
        redo(program, solve, unfinished, operands, outputs, info)
        # The others come back in the second pass, and are counted then.
        tally.matrices = int(np.count_nonzero(unfinished & (info != IN_DOUBT)))
