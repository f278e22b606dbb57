"""Where there can be no kernel, and where array code is the better choice."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from dasklinalg._codegen.lanes.recipes import RECIPES
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import REPRODUCIBLE_SIZE, Objection
from dasklinalg._runtime.backends.simd import tuning
from dasklinalg._runtime.backends.simd.light_work import single_pass

# Of a primitive. These bound its workspace, and the sums of squares that must not overflow.
_MOST_PIVOTS = 128
_MOST_ENTRIES = 1 << 16
#: A least-squares problem of few columns may have more, and one of twice as many columns half that.
#: LAPACK gains nothing by its blocks there, and array code makes a dozen passes around it.
_FEW_COLUMNS, _MOST_ENTRIES_OF_FEW_COLUMNS = 8, 1 << 20
_LEAST_SQUARES = ("scaled_qr", "project")

#: The largest ``min(m, n)`` at which the kernels beat LAPACK, with 128-bit and with wider
#: vectors. Where that is the kernels' own limit, they are still well ahead there.
_CROSSOVER = (96, 128)
_PRODUCT_CROSSOVER = (16, 128)
_NORM_CROSSOVER = (4, 128)
#: With 256-bit vectors, BLAS beats lanes on a shared triangle beyond this order.
_SHARED_TRIANGLE_CROSSOVER = 200

#: LLVM's time grows as the square of their number, to about that of the most instructions.
_MOST_LOOPS = 1000
#: A longer sum is a loop in a loop, and LLVM's time grows as the cube of their number. So many take
#: it a few seconds.
_LONGEST_SINGLE_LOOP, _MOST_LONG_SUMS = 128, 150
#: How many times as long small steps take as array code.
_SLOWNESS_OF_ARRAY_CODE = 8
#: In instructions, what array code takes to start a step, and to store an entry and load it again.
_WORK_OF_AN_ARRAY_STEP, _WORK_OF_A_STORED_ENTRY = 10_000, 3
#: Beside the lanes, on a matrix that is beyond the cache.
_SPEED_OF_BLAS = 2


def loss_if_shared(program: Program) -> Objection | None:
    """Of a program with a row kernel: whether BLAS is faster if its first operand is shared."""
    is_small = program.operands[0].shape[0] <= _SHARED_TRIANGLE_CROSSOVER
    if is_small or host().vector_bytes >= 64 or tuning.row_kernel(program, is_shared=True):
        return None
    return Objection(
        f"BLAS is faster on a shared triangle beyond {_SHARED_TRIANGLE_CROSSOVER} rows"
    )


def largest_order() -> int:
    """Of the matrices on which a kernel beats LAPACK."""
    return _CROSSOVER[host().vector_bytes > 16]


def is_too_large(step: Step, inputs: Sequence[Step]) -> bool:
    """Whether it is a factorization or a product that LAPACK or BLAS should do."""
    if step.kind not in ("call", "matmul"):
        return False
    is_long = step.kind == "call" and _too_many_entries(step.detail) is not None
    return is_long or _order(step, inputs, in_loop=True) > largest_order()


def _order(step: Step, inputs: Sequence[Step], in_loop: bool) -> int:
    """Of the matrix of a factorization or a product.

    BLAS has no edge on a product with a vector, which only reads the matrix. Interleaving that
    takes longer still, but a loop does it once for all its iterations.
    """
    is_with_vector = step.kind == "matmul" and step.shape[-1] == 1
    return 1 if is_with_vector and in_loop else min(inputs[0].shape[-2:])


def _too_many_entries(problem: Problem) -> str | None:
    # A band takes no more room than its operands, and nothing in it is squared.
    if problem.name in costs.BANDED:
        return None
    shapes = [problem.shape_of(x) for x in (*problem.operands, *problem.outputs)]
    most = _MOST_ENTRIES
    if problem.name in _LEAST_SQUARES:
        columns = max(_FEW_COLUMNS, *(math.prod(shape[1:]) for shape in shapes))
        most = max(most, _MOST_ENTRIES_OF_FEW_COLUMNS * _FEW_COLUMNS // columns)
    if math.prod(largest := max(shapes, key=math.prod)) <= most:
        return None
    return f"it takes up to {most} entries here, but an operand or result has the shape {largest}"


@functools.lru_cache(maxsize=256)
def obstacle(graph: Graph) -> Objection | None:
    """Why there can be no kernel with an item in each lane."""
    for place, step in enumerate(graph.every_step()):
        if not step.size:
            return Objection("it does not take empty matrices", place)
        if step.kind == "call":
            problem = step.detail
            if problem.name not in RECIPES:
                return Objection(f"it has no kernel for {problem.name}", place)
            if problem.order > _MOST_PIVOTS:
                limit = f"it takes min(m, n) up to {_MOST_PIVOTS}"
                shape = problem.shape_of(problem.operands[0])
                return Objection(f"{limit}, but a matrix has the shape {shape}", place)
            if excess := _too_many_entries(problem):
                return Objection(excess, place)
    return None


def loss(program: Program, count: int) -> Objection | None:
    """Why a kernel that can be had does not pay."""
    graph, call = program.graph, program.as_traced.sole_call
    order, place, crossover = _largest_matrix(graph, call)
    if order > crossover:
        text = f"LAPACK is faster beyond min(m, n) = {crossover}, and a matrix has {order}"
        return Objection(text, place)
    # Idle lanes cost as much as busy ones.
    if order > REPRODUCIBLE_SIZE and count < (lanes := tuning.lane_count(graph)):
        text = f"a block of {count} with min(m, n) = {order} does not fill its {lanes} lanes"
        return Objection(text, place)
    if not call and (objection := single_pass(graph)):
        return objection
    return _mostly_callbacks(graph) or expense(graph) or _too_long_arrays(graph, call)


@functools.lru_cache(maxsize=256)
def _too_long_arrays(graph: Graph, call: Problem | None) -> Objection | None:
    """Array code has its vectors along the arrays of an item, so they are full however long those
    are. But it fuses no steps, and starts each from Python."""
    largest = max(graph.every_step(), key=lambda step: step.size)
    if largest.size <= _MOST_ENTRIES or tuning.is_mostly_large_products(graph):
        return None
    if any(problem.name in costs.BANDED for problem in graph.problems):
        return None  # LAPACK has no vectors along a narrow band, and calls BLAS for each row.
    if not call or any(problem.name in _LEAST_SQUARES for problem in graph.problems):
        lanes, width = tuning.lane_count(graph), host().vector_bytes // tuning.usual_itemsize(graph)
        # Only the run tells how long a loop is, so each is judged by itself.
        loops = (step.detail for step in graph.every_step() if step.kind == "loop")
        if any(_gain_of_kernel(own, lanes, width) >= 0 for own in (graph, *loops)):
            return None
    place = _largest_step(
        graph, lambda own, step: max(x.size for x in (step, *own.inputs_of(step)))
    )
    return Objection(f"array code is faster on an array of the shape {largest.shape}", place)


def _gain_of_kernel(graph: Graph, lanes: int, width: int) -> float:
    """In instructions for one item, over array code whose vectors have that width."""
    gain = 0.0
    for own in graph.every_graph():
        for step in own.steps:
            work, inputs = costs.own_work(own, step), own.inputs_of(step)
            if not work or step.kind == "callback":
                continue
            if step.kind == "matmul" and step.size > 1:
                as_arrays = work / width / _SPEED_OF_BLAS + step.size * _WORK_OF_A_STORED_ENTRY
            else:
                stored = costs.traversed(step, inputs).size
                as_arrays = work / width + stored * _WORK_OF_A_STORED_ENTRY
            gain += _WORK_OF_AN_ARRAY_STEP + as_arrays - work / lanes
    return gain


@functools.lru_cache(maxsize=256)
def _mostly_callbacks(graph: Graph) -> Objection | None:
    """Array code calls back once for a slab, and a kernel once for each pack."""
    if not graph.callbacks:
        return None
    # Only the run tells how long a loop is, so each is judged by itself.
    loops = (step.detail for step in graph.every_step() if step.kind == "loop")
    for own in graph, *loops:
        in_callbacks = _work_in_callbacks(own)
        if (costs.total_work(own) - in_callbacks) * _SLOWNESS_OF_ARRAY_CODE >= in_callbacks:
            return None
    place = _largest_step(graph, lambda own, x: costs.own_work(own, x) * (x.kind == "callback"))
    return Objection("nearly all of the work is in callbacks", place)


def _work_in_callbacks(graph: Graph) -> int:
    total = 0
    for step in graph.steps:
        if step.body:
            repeats = costs.USUAL_ITERATIONS if step.kind == "loop" else 1
            total += repeats * _work_in_callbacks(step.body)
        elif step.kind == "callback":
            total += costs.own_work(graph, step)
    return total


@functools.lru_cache(maxsize=256)
def _largest_matrix(graph: Graph, call: Problem | None) -> tuple[int, int | None, int]:
    """Of those that are factorized or multiplied: the order, the step, and the crossover."""
    steps = ((own, step) for own in graph.every_graph() for step in own.steps)
    orders = {
        place: _order(step, own.inputs_of(step), graph.has_loop)
        for place, (own, step) in enumerate(steps)
        if step.kind in ("call", "matmul")
    }
    place = max(orders, key=orders.__getitem__, default=None)
    order, crossovers = max(orders.values(), default=1), _CROSSOVER
    if call and not graph.problems:
        # A product with few columns is as cheap as one with few rows.
        order = min(min(operand.shape) for operand in graph.operands)
        crossovers = _PRODUCT_CROSSOVER if orders else _NORM_CROSSOVER
    return order, place, crossovers[host().vector_bytes > 16]


@functools.lru_cache(maxsize=256)
def expense(graph: Graph) -> Objection | None:
    """Why the kernel would take too long to compile."""
    entries = tuning.most_unrolled(graph)
    if (
        costs.total_code(graph, entries) > tuning.MOST_INSTRUCTIONS
        or costs.loop_count(graph, entries) > _MOST_LOOPS
        # Array code would take a loop's iterations in Python, which is worse than a long wait.
        or (not graph.has_loop and _long_sums(graph) > _MOST_LONG_SUMS)
    ):
        longest = _largest_step(graph, lambda own, step: costs.code(own, step, entries))
        return Objection("the function is too long to compile in a few seconds", longest)
    return None


def _long_sums(graph: Graph) -> int:
    return sum(
        own.steps[step.inputs[0]].shape[-1] > _LONGEST_SINGLE_LOOP
        for own in graph.every_graph()
        for step in own.steps
        if step.kind in ("sum", "matmul")
        and step.dtype.kind in "fc"
        and own.inputs_of(step)[0].shape
    )


def _largest_step(graph: Graph, measure: Callable[[Graph, Step], int]) -> int:
    """Its place among all steps. Sources, loops and branches only stand for other steps."""
    sizes = [
        measure(own, step) if step.inputs and not step.body else 0
        for own in graph.every_graph()
        for step in own.steps
    ]
    return sizes.index(max(sizes))
