"""This back end's choices, measured on Zen 3, Zen 5 and Ice Lake."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from dasklinalg._codegen.lanes import large_products
from dasklinalg._codegen.lanes.numbers import Target
from dasklinalg._codegen.lanes.recipes import RECIPES
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._ir import costs
from dasklinalg._ir.costs import ITERATIVE
from dasklinalg._ir.graph import Graph, Step, bytes_of
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import REPRODUCIBLE_SIZE, Objection
from dasklinalg._runtime.backends.simd.light_work import is_read_in_place, single_pass
from dasklinalg._runtime.backends.simd.rows import RowKernel
from dasklinalg._runtime.backends.simd.workspace import lane_bytes

MOST_LANES = 64
#: Of one number in all lanes. They share the way into Python, which takes microseconds.
_BYTES_CALLED_BACK = 256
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

#: Tracing and compiling take 30 to 65 microseconds for each on Zen 3.
_MOST_INSTRUCTIONS = 130_000
#: LLVM's time grows as the square of their number, to about as much.
_MOST_LOOPS = 1000
_FEW_ENTRIES = 24
_FEW_NUMBERS, _MOST_CODE_OF_A_RECURRENCE = 4, 8000
#: How many times as long small steps take as array code.
_SLOWNESS_OF_ARRAY_CODE = 8
#: Of the workspace of a pack, unless it has one lane. Each thread has its own.
_MOST_PACK_BYTES = 1 << 24
#: Blocks of such items often have too few to fill a pack, so they are worth another kernel.
_BYTES_OF_A_LONG_ITEM = 1 << 15
#: In instructions, what array code takes to start a step, and to store an entry and load it again.
_WORK_OF_AN_ARRAY_STEP, _WORK_OF_A_STORED_ENTRY = 10_000, 3
#: Beside the lanes, on a matrix that is beyond the cache.
_SPEED_OF_BLAS = 2


def target(has_slow_divider: bool | None = None) -> Target:
    is_slow = host().is_recent_intel if has_slow_divider is None else has_slow_divider
    register_bytes = host().register_count * host().vector_bytes
    return Target(register_bytes, host().vector_bytes, is_slow, host().has_fma)


def _registers(problem: Problem) -> int:
    """Several registers per number hide the latency of roots and quotients, if the cache allows."""
    rows, columns = problem.shape_of(problem.operands[0])
    entries = rows * columns * (2 if problem.dtype.kind == "c" else 1)
    if problem.name in ITERATIVE and not problem.has_vectors:
        return 4 if entries <= (32 * 32 if host().register_count == 32 else 4 * 4) else 2
    if problem.name in ITERATIVE:
        return 2 if entries <= (20 * 20 if host().is_recent_intel else 32 * 32) else 1
    if problem.name in ("scaled_qr", "project"):
        return 2 if entries <= 32 * 32 else 1
    is_unrolled = costs.unrolled_axes(problem).issuperset(problem.operands[0].axes)
    is_mid_sized = entries <= 16 * 16 and not is_unrolled
    return 2 if is_mid_sized and problem.dtype.kind == "f" and not host().is_recent_intel else 1


@functools.lru_cache(maxsize=256)
def lane_count(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """``shared`` are the numbers of the operands that all items have in common."""
    if graph.has_loop and _is_mostly_large_products(graph, shared):
        return 1
    common = graph.steps_on(shared)
    calls = [step for i, step in enumerate(graph.steps) if step.kind == "call" and i not in common]
    problems = [step.detail for step in calls if common.isdisjoint(step.inputs[:2])]
    deciding = [p for p in problems if p.name in (*ITERATIVE, "scaled_qr")] or problems
    # With a shared factor, a lane holds only a right side, and each entry loaded serves them all.
    for_right_sides = 4 if any(step.detail.name == "project" for step in calls) else 2
    registers = min(map(_registers, deciding), default=for_right_sides if calls else 1)
    if graph.has_loop:
        registers = 2 if _loops_over_few_numbers(graph) else 1
    if any(callback.role != "library" for callback in graph.callbacks):
        registers = _BYTES_CALLED_BACK // host().vector_bytes
    itemsize = _usual_itemsize(graph)
    # What the other steps hold must stay in the cache too.
    while registers > 1 and costs.peak_bytes(graph, shared) // itemsize * registers > 16384:
        registers //= 2
    lanes = registers * host().vector_bytes // itemsize
    while lanes > 1 and not _has_room(graph, shared, lanes):
        lanes //= 2
    return lanes


def takes_one_lane(graph: Graph, shared: frozenset[int], count: int) -> bool:
    """For a block of so many items, each in one piece."""
    is_long = bytes_of(x for x in graph.operands if x.detail not in shared) >= _BYTES_OF_A_LONG_ITEM
    is_sparse = is_long and 2 * count <= lane_count(graph, shared)
    return is_sparse or is_read_in_place(graph, shared)


def _is_mostly_large_products(graph: Graph, shared: frozenset[int] = frozenset()) -> bool:
    """Of matrices that the items do not share, with vectors."""
    common, in_bodies, in_products = graph.steps_on(shared), 0, 0
    varying = (step.size for i, step in enumerate(graph.steps) if i not in common)
    largest = max(varying, default=0)
    for own in graph.every_graph():
        for step in own.steps if own is not graph else ():
            inputs = own.inputs_of(step)
            in_bodies += (work := costs.own_work(own, step))
            place = large_products.matrix_of(step, inputs)
            in_products += work if place is not None and inputs[place].size <= largest else 0
    return 4 * in_products > 3 * in_bodies


def _loops_over_few_numbers(graph: Graph) -> bool:
    """A recurrence waits for its own results. A loop over arrays has other entries to work on
    meanwhile, and loses more by lanes that idle and registers that spill."""
    bodies = (step.detail for step in graph.every_step() if step.kind == "loop")
    return costs.total_code(graph) <= _MOST_CODE_OF_A_RECURRENCE and all(
        step.kind != "call" and costs.traversed(step, own.inputs_of(step)).size <= _FEW_NUMBERS
        for body in bodies
        for own in body.every_graph()
        for step in own.steps
        if costs.own_work(own, step)
    )


def _usual_itemsize(graph: Graph) -> int:
    floats = [step for step in graph.steps if step.dtype.kind in "fc"]
    in_single = sum(step.size for step in floats if step.dtype.char in "fF")
    return 4 if 2 * in_single > sum(step.size for step in floats) else 8


def _has_room(graph: Graph, shared: frozenset[int], lanes: int) -> bool:
    room = _MOST_PACK_BYTES // lanes
    # Most graphs would fit if they stored every step, and so are spared the exact count.
    is_small = sum(step.size * max(step.dtype.itemsize, 4) for step in graph.every_step()) <= room
    return is_small or lane_bytes(graph, shared) <= room


@functools.lru_cache(maxsize=256)
def most_unrolled(graph: Graph) -> int:
    """Entries of one array. Larger arrays do not stay in registers anyway, so a long function saves
    its compile time there."""
    is_long = costs.total_code(graph) > _MOST_INSTRUCTIONS // 2
    return _FEW_ENTRIES if is_long else costs.MOST_UNROLLED_ENTRIES


def row_kernel(program: Program, is_shared: bool = False) -> RowKernel | None:
    return RowKernel.of(program.as_traced.sole_call, program.graph, target(), is_shared)


def loss_if_shared(program: Program) -> Objection | None:
    """Of a program with a row kernel: whether BLAS is faster if its first operand is shared."""
    is_small = program.operands[0].shape[0] <= _SHARED_TRIANGLE_CROSSOVER
    if is_small or host().vector_bytes >= 64 or row_kernel(program, is_shared=True):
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
    is_long = step.kind == "call" and _is_too_long(step.detail)
    return is_long or _order(step, inputs, in_loop=True) > largest_order()


def _order(step: Step, inputs: Sequence[Step], in_loop: bool) -> int:
    """Of the matrix of a factorization or a product.

    BLAS has no edge on a product with a vector, which only reads the matrix. Interleaving that
    takes longer still, but a loop does it once for all its iterations.
    """
    is_with_vector = step.kind == "matmul" and step.shape[-1] == 1
    return 1 if is_with_vector and in_loop else min(inputs[0].shape[-2:])


def _is_too_long(problem: Problem) -> bool:
    shapes = [problem.shape_of(x) for x in (*problem.operands, *problem.outputs)]
    most = _MOST_ENTRIES
    if problem.name in _LEAST_SQUARES:
        columns = max(_FEW_COLUMNS, *(math.prod(shape[1:]) for shape in shapes))
        most = max(most, _MOST_ENTRIES_OF_FEW_COLUMNS * _FEW_COLUMNS // columns)
    return max(map(math.prod, shapes)) > most


@functools.lru_cache(maxsize=256)
def obstacle(graph: Graph) -> Objection | None:
    """Why there can be no kernel with an item in each lane."""
    limits = f"it takes min(m, n) up to {_MOST_PIVOTS} and up to {_MOST_ENTRIES} entries"
    for place, step in enumerate(graph.every_step()):
        if not step.size:
            return Objection("it does not take empty matrices", place)
        if step.kind == "call":
            problem = step.detail
            if problem.name not in RECIPES:
                return Objection(f"it has no kernel for {problem.name}", place)
            if problem.order > _MOST_PIVOTS or _is_too_long(problem):
                shape = problem.shape_of(problem.operands[0])
                return Objection(f"{limits}, but a matrix has the shape {shape}", place)
    return None


def loss(program: Program, count: int) -> Objection | None:
    """Why a kernel that can be had does not pay."""
    graph, call = program.graph, program.as_traced.sole_call
    order, place, crossover = _largest_matrix(graph, call)
    if order > crossover:
        text = f"LAPACK is faster beyond min(m, n) = {crossover}, and a matrix has {order}"
        return Objection(text, place)
    # Idle lanes cost as much as busy ones.
    if order > REPRODUCIBLE_SIZE and count < (lanes := lane_count(graph)):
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
    if largest.size <= _MOST_ENTRIES or _is_mostly_large_products(graph):
        return None
    if not call or any(problem.name in _LEAST_SQUARES for problem in graph.problems):
        lanes, width = lane_count(graph), host().vector_bytes // _usual_itemsize(graph)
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
    entries = most_unrolled(graph)
    if (
        costs.total_code(graph, entries) > _MOST_INSTRUCTIONS
        or costs.loop_count(graph, entries) > _MOST_LOOPS
    ):
        longest = _largest_step(graph, lambda own, step: costs.code(own, step, entries))
        return Objection("the function is too long to compile in a few seconds", longest)
    return None


def _largest_step(graph: Graph, measure: Callable[[Graph, Step], int]) -> int:
    """Its place among all steps. Sources, loops and branches only stand for other steps."""
    sizes = [
        measure(own, step) if step.inputs and not step.body else 0
        for own in graph.every_graph()
        for step in own.steps
    ]
    return sizes.index(max(sizes))
