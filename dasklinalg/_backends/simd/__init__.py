"""The ``simd`` back end: one matrix per vector lane, so scalar algorithms run on many at once."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import llvmlite
import numpy as np
from numpy.typing import NDArray

from dasklinalg._backends import Solver
from dasklinalg._backends.jit.llvm import host
from dasklinalg._backends.redo import Redo
from dasklinalg._backends.simd import tuning
from dasklinalg._backends.simd.kernel import Kernel
from dasklinalg._backends.simd.pack import UNFINISHED
from dasklinalg._backends.simd.programs import PROGRAMS
from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._forks import delaying_forks
from dasklinalg._metering import metered
from dasklinalg._problem import Problem

SLAB_BYTES: int | None = None

# These bound the workspace, and the sums of squares that must not overflow.
_MOST_PIVOTS = 128
_MOST_ENTRIES = 1 << 16


def refusal(problem: Problem) -> str | None:
    shapes = [problem.shape_of(field) for field in (*problem.operands, *problem.outputs)]
    if problem.name not in PROGRAMS:
        reason = f"it has no kernel for {problem.name}"
    elif 0 in problem.sizes.values():
        reason = "it does not take empty matrices"
    elif min(shapes[0]) > _MOST_PIVOTS or max(map(math.prod, shapes)) > _MOST_ENTRIES:
        reason = f"it takes min(m, n) up to {_MOST_PIVOTS} and up to {_MOST_ENTRIES} entries"
    elif abs(problem.options.get("exponent", 0)) > np.iinfo(np.int64).max:
        reason = "it takes exponents of up to 63 bits"
    else:
        return None
    return f'{reason}; use backend="cpu" or "lapack"'


def preferred(problem: Problem, count: int) -> bool:
    return refusal(problem) is None and tuning.beats_lapack(problem, count)


def describe() -> str:
    return f"{8 * host().vector_bytes}-bit vectors on {host().cpu}, llvmlite {llvmlite.__version__}"


@contextlib.contextmanager
def solver(problem: Problem, count: int) -> Iterator[Solver]:
    kernel = Kernel(problem)

    def solve(
        operands: Mapping[str, NDArray[Any]], outputs: Sequence[NDArray[Any]], info: NDArray[Any]
    ) -> None:
        if _run_in_whole_packs(kernel, operands, outputs, info):
            _finish_with_lapack(problem, operands, outputs, info)

    yield solve


def _run_in_whole_packs(
    kernel: Kernel,
    operands: Mapping[str, NDArray[Any]],
    outputs: Sequence[NDArray[Any]],
    info: NDArray[Any],
) -> bool:
    """Fill a pack with each shared operand, and with a batch that is shorter than one."""

    def filled(array: NDArray[Any]) -> NDArray[Any]:
        if len(array) >= kernel.lane_count:
            return array
        return array.take(range(kernel.lane_count), axis=0, mode="clip")

    results = [*outputs, info]
    *roomy_outputs, roomy_info = roomy_results = [filled(result) for result in results]
    whole_operands = {name: filled(array) for name, array in operands.items()}
    any_unfinished = kernel.run(whole_operands, roomy_outputs, roomy_info)
    if roomy_info is not info:
        for result, roomy in zip(results, roomy_results, strict=True):
            result[...] = roomy[: len(info)]
    return any_unfinished


def _finish_with_lapack(
    problem: Problem,
    operands: Mapping[str, NDArray[Any]],
    outputs: Sequence[NDArray[Any]],
    info: NDArray[Any],
) -> None:
    # Imported here, as SciPy takes longer to load than most kernels take to run.
    with delaying_forks():
        from dasklinalg._backends import lapack

    unfinished = info == UNFINISHED
    with metered("lapack") as tally, lapack.solver(problem, int(unfinished.sum())) as solve:
        Redo(problem, solve)(unfinished, operands, outputs, info)
        # The others come back in double precision, and are counted then.
        tally.matrices = int(np.count_nonzero(unfinished & (info != NEEDS_DOUBLE)))
