"""The GPU as a target: a graph for one item, in each thread of a grid."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes import SOURCES, sharing
from dasklinalg._codegen.lanes.arrays import (
    LaneArray,
    Workspace,
    dense_strides,
    every_index,
    offset_of,
)
from dasklinalg._codegen.lanes.entries import Stored, Unread, Watcher
from dasklinalg._codegen.lanes.evaluation import Evaluation
from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.integers import LaneInteger, resized
from dasklinalg._codegen.lanes.numbers import Format, Mask, Real, Target, bits_of, lanes, using
from dasklinalg._codegen.lanes.sizes import Sizes, outline
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm import ptx
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Integer,
    Size,
    as_ir,
    at_entry,
    builder,
    known,
    smaller,
    stack_slots,
    when,
)
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Problem
from dasklinalg._runtime.backends.cuda.device import KERNEL_CAPABILITY

_SOURCES = (Path(__file__), *SOURCES)

#: A thread has 255 registers of four bytes, and lanes of one number.
TARGET = Target(register_bytes=512, vector_bytes=8, has_fma=True)
#: A thread sets flag 0 for a positive code, and for a negative one the flag of its magnitude.
FLAGS = 4
#: The widest access. LLVM joins neighbouring loads and stores as far as their alignment allows.
_ACCESS_BYTES = 16


def alignment(item_bytes: int) -> int:
    """What a kernel takes for granted of a stack's address."""
    return math.gcd(item_bytes, _ACCESS_BYTES)


class _ThreadSizes(Sizes):
    """An array stays in registers only if all its loops are unrolled."""

    has_subroutines = False

    def unrolled_axes(self, problem: Problem) -> set[str]:
        # Beyond these, the registers overflow anyway, and compiling takes many seconds.
        is_general_eig = problem.name in ("eig", "eigvals", *costs.SCHUR)
        longest = 8
        if problem.dtype.kind == "c" or is_general_eig:
            longest = 4 if problem.name in costs.ITERATIVE else 6
        return costs.unrolled_axes(problem, longest)


class _ThreadWorkspace(Workspace):
    """Every array is the thread's own: in registers, or else in its local memory."""

    def __init__(self) -> None:
        pass

    def empty(self, shape: tuple[Size, ...], is_complex: bool) -> LaneArray:
        with at_entry():
            strides = dense_strides(shape, is_complex)
            length = known(shape[0] * strides[0] if shape else 1 + is_complex)
        assert length is not None
        return LaneArray(self, stack_slots(lanes().vector, length), shape, strides, is_complex)


def _scalars(
    address: Integer, dtype: np.dtype[Any], array: LaneArray
) -> Iterator[tuple[ir.Value, ir.Value, ir.Type, int]]:
    """For each scalar of a C-ordered item: its place in the array and at the address, its type,
    and the alignment there."""
    size = dtype.itemsize // (1 + array.is_complex)
    kind = ir.IntType(8 * size) if dtype.kind in "biu" else lanes().scalar
    whole = alignment(math.prod(known(n) or 0 for n in array.shape) * dtype.itemsize)
    start = address.pointer()
    for index in every_index(array.shape):
        first = offset_of(index, dense_strides(array.shape, array.is_complex))
        for part, own in enumerate(array.addresses(index)):
            offset = (first + part) * size
            aligned = math.gcd(whole, offset) if isinstance(offset, int) else size
            place = builder().gep(start, [as_ir(offset)], True, source_etype=ir.IntType(8))
            yield own, place, ir.VectorType(kind, 1), aligned


def _load(
    address: Integer, dtype: np.dtype[Any], rows: int | None, array: LaneArray, *watchers: Watcher
) -> None:
    for own, place, kind, aligned in _scalars(address, dtype, array):
        value = builder().load(place, typ=kind, align=aligned)
        if rows is not None:
            # The operand holds pivots. The slower route says what is wrong with them.
            is_wrong = LaneInteger(value).compared(">=", rows, is_signed=False)
            fall_back(is_wrong)
            value = LaneInteger(value).replaced(is_wrong, 0).ir
        if dtype.kind in "biu":
            value = builder().bitcast(resized(value, lanes().bits), lanes().vector)
        builder().store(value, own)
        for watch in watchers:
            watch(Real(value))


def _store(result: Stored, address: Integer) -> None:
    with using(lanes().holding(result.dtype)):
        for own, place, kind, aligned in _scalars(address, result.dtype, result.array):
            value = Real(builder().load(own, typ=lanes().vector))
            value = result.finish(value) if result.finish else value
            is_whole = result.dtype.kind in "biu"
            bits = resized(bits_of(value), kind.element.width) if is_whole else value.ir
            builder().store(bits, place, align=aligned)


def _body(graph: Graph, pivots: frozenset[int], arguments: Iterator[Integer]) -> None:
    count, flags, constants = next(arguments), next(arguments), next(arguments)
    item = ptx.thread_number()
    with using(Format(np.dtype(np.float64), 1, TARGET)):
        for _ in when(item < count):
            operands = {}
            for step in graph.operands:
                address = next(arguments) + item * next(arguments)
                rows = graph.operands[0].shape[0] if step.detail in pivots else None
                load = functools.partial(_load, address, step.dtype, rows)
                operands[step.detail] = Unread(step.shape, step.dtype, load)
            storage = Storage(_ThreadWorkspace(), _ThreadSizes({}))
            evaluate = Evaluation(graph, storage, sharing.constant_addresses(graph, constants))
            results = sharing.pack_results(storage, evaluate, operands, graph.results, Mask.none())
            for result in results:
                _store(
                    result,
                    next(arguments) + item * (math.prod(result.shape) * result.dtype.itemsize),
                )
            code = results[-1].at(())
            own = Integer(builder().sext(builder().extract_element(code.ir, as_ir(0)), INT64))
            for _ in when(own != 0):
                builder().store(ir.IntType(32)(1), (flags + (0 - smaller(own, 0)) * 4).pointer())


@functools.lru_cache(maxsize=256)
def kernel_name(title: str, graph: Graph) -> str:
    return f"{title} {hashlib.sha256(repr(outline(graph, [])).encode()).hexdigest()}"


def assembly(title: str, graph: Graph, pivots: frozenset[int] = frozenset()) -> bytes:
    """The kernel takes the count, the flags, the constants, each operand with the bytes between its
    items, and the results. Bytes of 0 make an operand shared."""
    arity = 3 + 2 * len(graph.operands) + len(graph.results)
    body = functools.partial(_body, graph, pivots)
    return ptx.assembly(kernel_name(title, graph), _SOURCES, body, arity, KERNEL_CAPABILITY)
