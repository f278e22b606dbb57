"""The ``simd`` back end: one item per vector lane, so scalar algorithms run on many at once."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence

import llvmlite
import numpy as np

from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._codegen.lanes.recipes import RECIPES
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT
from dasklinalg._common.forks import delaying_forks
from dasklinalg._common.metering import metered
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes, Solver
from dasklinalg._runtime.backends.redo import redo
from dasklinalg._runtime.backends.simd import tuning
from dasklinalg._runtime.backends.simd.kernel import Kernel

SLAB_BYTES: int | None = None
TAKES_SOA = True
SLICES_ITSELF = False

# These bound the workspace, and the sums of squares that must not overflow.
_MOST_PIVOTS = 128
_MOST_ENTRIES = 1 << 16


def refusal(program: Program) -> str | None:
    reason = None if tuning.has_row_kernel(program) else _obstacle(program.graph)
    return reason and f'{reason}; use backend="cpu" or "lapack"'


@functools.lru_cache(maxsize=256)
def _obstacle(graph: Graph) -> str | None:
    sizes = [step.size for step in graph.every_step()]
    if 0 in sizes:
        return "it does not take empty matrices"
    for problem in graph.problems:
        if problem.name not in RECIPES:
            return f"it has no kernel for {problem.name}"
    if graph.has_loop and graph.peak_bytes() <= tuning.MOST_PEAK_BYTES_OF_LOOPS:
        # Array code would iterate in Python, so a long series is no reason to leave.
        sizes = [
            math.prod(p.shape_of(x)) for p in graph.problems for x in (*p.operands, *p.outputs)
        ]
    if max(sizes, default=0) > _MOST_ENTRIES or any(p.order > _MOST_PIVOTS for p in graph.problems):
        return f"it takes min(m, n) up to {_MOST_PIVOTS} and up to {_MOST_ENTRIES} entries"
    return None


def preferred(program: Program, count: int, shared: frozenset[int]) -> bool:
    if tuning.has_row_kernel(program) and host().vector_bytes > 16:
        return not (0 in shared and tuning.loses_if_shared(program))
    return _obstacle(program.graph) is None and tuning.beats_lapack(program, count)


def is_affordable(program: Program) -> bool:
    return _obstacle(program.graph) is None and tuning.is_affordable(program)


def describe() -> str:
    return f"{8 * host().vector_bytes}-bit vectors on {host().cpu}, llvmlite {llvmlite.__version__}"


@contextlib.contextmanager
def solver(program: Program, count: int) -> Iterator[Solver]:
    kernel = Kernel(program)

    def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes:
        codes, any_unfinished = kernel.run(operands, outputs, info)
        if not any_unfinished:
            return codes
        _finish_with_lapack(program, operands, outputs, info)
        return Codes.ANY

    yield solve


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
