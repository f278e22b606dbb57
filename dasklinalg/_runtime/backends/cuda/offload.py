"""Whether a block in host memory is worth taking to the GPU. All of "auto" is decided here.

The CPU's times are fitted to one Zen 3 core. The GPU's are estimates, hence the wide margin.
"""

from __future__ import annotations

import functools

from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program, bytes_of
from dasklinalg._runtime.backends.cuda import thresholds

#: The CPU must be expected to take this many times as long as the way to the GPU and back.
MARGIN = 3
#: From pageable memory over PCIe, of which 17 to 19 have been published for its fourth generation.
BYTES_PER_NANOSECOND = 12
#: Python's part of a block: for our own kernel, and for each call and other step of array code.
KERNEL_NANOSECONDS = 100_000
_CALL_NANOSECONDS, _STEP_NANOSECONDS = 1_000_000, 20_000
#: A smaller matrix cannot occupy a GPU by itself.
_LEAST_LOOPED_SIZE = 256

#: Beside an SVD with vectors. An elimination is counted on its own.
_ITERATIONS = {
    "svd": 1.0,
    "scaled_svd": 1.0,
    "svdvals": 1.0,
    "eigh": 0.6,
    "eigvalsh": 0.6,
    "eig": 1.8,
    "eigvals": 1.8,
}
#: By the cost of an entry: the elementary functions.
_ELEMENTARY_COST = 60


def _call_nanoseconds(problem: Problem) -> float:
    shape = problem.shape_of(problem.operands[0])
    entries, order = shape[0] * shape[1], problem.order
    if problem.name in _ITERATIONS:
        has_vectors = any(len(field.axes) == 2 for field in problem.outputs)
        return (9 + order) * entries * _ITERATIONS[problem.name] * (1 if has_vectors else 0.5)
    solves_only = problem.name in ("substitute", "lu_solve", "lu_unpack", "project")
    return (1.2 + 0.05 * (problem.sizes.get("r", 1) if solves_only else order)) * entries


def _step_nanoseconds(graph: Graph, step: Step) -> float:
    """In float64."""
    if step.kind == "call":
        return _call_nanoseconds(step.detail)
    if step.body:
        return cpu_nanoseconds(step.body, frozenset()) / 2
    if step.kind == "matmul":
        return 0.06 * step.size * graph.steps[step.inputs[0]].shape[-1]
    return step.size * (2.5 if KINDS[step.kind].cost >= _ELEMENTARY_COST else 0.03)


@functools.lru_cache(maxsize=256)
def cpu_nanoseconds(graph: Graph, shared: frozenset[int]) -> float:
    """For one item, without the work that all share. A loop's iterations are not counted."""
    common, total = graph.steps_on(shared), 0.0
    for step in (step for number, step in enumerate(graph.steps) if number not in common):
        dtype = step.detail.dtype if step.kind == "call" else step.dtype
        total += _step_nanoseconds(graph, step) * {"f": 0.5, "F": 1.5, "D": 3}.get(dtype.char, 1)
    return total


def repays_transfer(
    program: Program, count: int, shared: frozenset[int], with_kernels: bool
) -> bool:
    graph = program.graph
    # The data decide how long a loop or a fit takes, and no GPU has been timed on one.
    if graph.has_loop:
        return False
    varying = (step for step in program.operands if step.detail not in shared)
    moved = count * (bytes_of((*varying, *program.outputs)) + 4)
    moved += bytes_of(program.operands[number] for number in shared)
    saved = count * cpu_nanoseconds(graph, shared if count > 1 else frozenset()) / MARGIN
    saved -= moved / BYTES_PER_NANOSECOND
    if saved < KERNEL_NANOSECONDS:
        return False
    if with_kernels and thresholds.has_kernel(graph):
        return True
    if any(
        p.order < _LEAST_LOOPED_SIZE and thresholds.would_loop(p, count) for p in graph.problems
    ):
        return False
    return saved > _CALL_NANOSECONDS * len(graph.problems) + _STEP_NANOSECONDS * len(graph.steps)
