"""The CPU as a target: a graph in a loop over packs, and the calls of that code."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
import mmap
import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dasklinalg._codegen.lanes import SOURCES, refill
from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.callbacks import calling_back
from dasklinalg._codegen.lanes.entries import Entries, Unread
from dasklinalg._codegen.lanes.numbers import Format, Target, lanes, using
from dasklinalg._codegen.lanes.sharing import GraphCode, constant_addresses, constant_bytes
from dasklinalg._codegen.lanes.sizes import Sizes, outline, symbols_of
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm import MOST_LOADED, compiled
from dasklinalg._codegen.llvm.builder import Cell, Integer, Size, at_run_time, choose, smaller, span
from dasklinalg._codegen.llvm.pauses import pause_if_due, spend
from dasklinalg._common.devices import Array
from dasklinalg._common.interrupts import stop_if_abandoned
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step, bytes_of
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes
from dasklinalg._runtime.backends.simd import packing, soa, tuning
from dasklinalg._runtime.backends.simd.callbacks import Exchange, write_call
from dasklinalg._runtime.backends.simd.codes import note_kinds, noted_kinds
from dasklinalg._runtime.backends.simd.rows import RowCode
from dasklinalg._runtime.backends.tiles import Tile

_SOURCES = (Path(__file__).parent, *SOURCES)
#: A larger constant is a table, which is read where it lies and not copied for each block.
_MOST_COPIED_BYTES = 1 << 14

#: A C-ordered stack, one item that all share, or a structure of arrays.
Packing = Literal["stack", "shared", "soa"]
_FOR_ONE_ITEM: dict[Packing, Packing] = {"stack": "stack", "shared": "shared", "soa": "stack"}


class Kernel:
    """Takes the slabs of one block through compiled code, with a workspace of its own."""

    def __init__(self, program: Program, target: Target | None = None) -> None:
        self._program, self._target = program, target or tuning.target()
        self._code: _Code | RowCode | None = None
        self._exchange: Exchange | None = None
        #: The operands from which the shared work in the workspace was done.
        self._shared: list[Array] | None = None

    def run(
        self, operands: Sequence[Array], outputs: Sequence[Array], info: Array
    ) -> tuple[Codes, bool]:
        """Fill the outputs and codes. Returns their kinds, and whether any item is unfinished.

        The kernel of a vectorized function may be `TooSlow` to compile.
        """
        stop_if_abandoned()
        count = len(info)
        code = self._code_for(self._layouts(operands, count), count)
        results, cut = [*outputs, info], count - count % code.lane_count
        if not (self._exchange and 0 < cut < count):
            return noted_kinds(self._call(code, operands, results))
        # A last pack that moved back would show some items to the callbacks twice.
        bits = self._call(code, operands, [x[:cut] for x in results])
        rest = [x if len(x) == 1 else x[cut:] for x in operands]
        return noted_kinds(bits | self._call(code, rest, [x[cut:] for x in results]))

    def _call(
        self, code: _Code | RowCode, operands: Sequence[Array], results: Sequence[Array]
    ) -> int:
        count = len(results[-1])
        whole = max(count, code.lane_count)
        shared, copies = [], []
        arguments: list[int] = []
        for x, layout in zip(operands, code.layouts, strict=True):
            if layout == "shared":
                shared.append(x)
            elif count < whole:
                x = x[:].take(np.arange(whole), 0, None, "clip")
                copies.append(x := np.asfortranarray(x) if layout == "soa" else x)
            elif layout == "stack" and not _is_stack(x):
                copies.append(x := np.ascontiguousarray(x[:]))
            arguments += _soa_arguments(x) if layout == "soa" else [_address(x)]
        is_new = self._shared is None or not all(map(operator.is_, shared, self._shared))
        self._shared = shared

        roomy = results
        if count < whole:
            roomy = [np.empty((whole, *x.shape[1:]), x.dtype) for x in results]
        arguments = [whole, is_new, *self._addresses, *arguments, *map(_address, roomy)]
        bits = self._exchange.serve(code, arguments, count) if self._exchange else code(*arguments)
        if count < whole:
            for result, longer in zip(results, roomy, strict=True):
                result[...] = longer[:count]
        return bits

    def _layouts(self, operands: Sequence[Array], count: int) -> tuple[Packing, ...]:
        if count > 1:
            return tuple(map(self._layout, operands))
        # For one item any layout would do, so it is the one that likely has a kernel already.
        if self._code:
            return tuple(map(_FOR_ONE_ITEM.__getitem__, self._code.layouts))
        has_arrays = any(x.ndim > 1 for x in operands)
        return tuple("shared" if has_arrays and x.ndim == 1 else "stack" for x in operands)

    def _layout(self, x: Array) -> Packing:
        if len(x) == 1:
            return "shared"
        # Less than a pack is copied into a stack, so it needs no other kernel.
        return "stack" if len(x) < tuning.MOST_LANES or _is_stack(x) else "soa"

    def _code_for(self, layouts: tuple[Packing, ...], count: int) -> _Code | RowCode:
        if self._code is None or self._code.layouts != layouts:
            program, call = self._program, self._program.as_traced.sole_call
            shared = frozenset(i for i, layout in enumerate(layouts) if layout == "shared")
            is_alone = (
                (not call or call.name in costs.BANDED)
                and "soa" not in layouts
                and tuning.takes_one_lane(program.graph, shared, count)
            )
            code = _code(program.title, program.graph, call, layouts, self._target, is_alone)
            alignment = code.alignment
            constants = constant_bytes(program, code.tables)
            tables = (program.constants[program.graph.steps[i].detail] for i in code.tables)
            self._tables = [np.require(table, None, ["C", "A"]) for table in tables]
            self._memory = np.empty(alignment + code.workspace_bytes + len(constants), np.uint8)
            _map_pages(self._memory)
            start = _address(self._memory)
            end = len(self._memory) - len(constants)
            self._memory.data[end:] = constants
            self._addresses = start + -start % alignment, start + end, *map(_address, self._tables)
            self._exchange = Exchange(program, code.lane_count) if program.graph.callbacks else None
            self._code, self._shared = code, None
        return self._code


def _map_pages(memory: np.ndarray) -> None:
    """A masked load maps no page if its mask is empty, and takes hundreds of cycles on a page
    that is not mapped. That is how the results of a branch are read if no item has taken it."""
    memory[:: mmap.PAGESIZE].tobytes()


def _is_stack(x: Array) -> bool:
    return type(x) is not Tile and x.flags.c_contiguous


def _soa_arguments(x: Array) -> list[int]:
    """As `soa.Rows` takes them."""
    rows = x.rows if type(x) is Tile else x[np.newaxis]
    return [_address(rows), rows.shape[1], rows.strides[0], *rows.strides[2:]]


def _address(array: Array) -> int:
    try:
        # A small call spends much of its time here, and `array.ctypes` takes three times as long.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):  # It is read-only, scattered or empty.
        return int(array.ctypes.data)


class _Code:
    """The compiled function for a graph and the layouts of its operands.

    That for the definition of a ``call`` serves a class of sizes. Any other has its lengths
    compiled in, so it may be of any length itself, and the time to compile it is bounded.
    """

    def __init__(
        self,
        title: str,
        graph: Graph,
        call: Problem | None,
        layouts: tuple[Packing, ...],
        target: Target,
        is_alone: bool,
    ) -> None:
        self._graph, self.layouts = graph, layouts
        self._symbols = symbols_of(graph) if call else []
        self.tables = [
            i
            for i, step in enumerate(graph.steps)
            if step.kind == "constant" and step.nbytes > _MOST_COPIED_BYTES
        ]
        # What each pack takes besides the steps that count their own time.
        self._pack_time = bytes_of((*graph.operands, *graph.outputs)) // 2
        if self._symbols:
            self._pack_time += sum(
                costs.own_work(own, step) for own in graph.every_graph() for step in own.steps
            )
        shared = frozenset(i for i, layout in enumerate(layouts) if layout == "shared")
        self.lane_count = 1 if is_alone else tuning.lane_count(graph, shared)
        self.alignment = 8 * self.lane_count
        self._format = Format(np.dtype(np.float64), self.lane_count, target)
        self._most_unrolled = costs.MOST_UNROLLED_ENTRIES if call else tuning.most_unrolled(graph)
        variant = repr((outline(graph, self._symbols), layouts, self._format)).encode()
        self._function = compiled(
            f"{title} {hashlib.sha256(variant).hexdigest()}",
            _SOURCES,
            self._body,
            is_bounded=not call,
        )
        most_arguments = sum(3 + len(step.shape) for step in graph.operands) + len(graph.results)
        self.workspace_bytes = self(*[0] * (5 + len(self.tables) + most_arguments))

    def __call__(self, *arguments: int, in_pauses: Callable[[], None] | None = None) -> int:
        return self._function(*self._symbols, self._pack_time, *arguments, in_pauses=in_pauses)

    def _body(self, arguments: Iterator[Integer]) -> Size:
        """Without items, the compiled function returns the bytes of workspace that it needs."""
        graph, symbols = self._graph, {length: next(arguments) for length in self._symbols}
        sizes, pack_time = Sizes(symbols, self._most_unrolled), next(arguments)
        count, is_new, workspace = next(arguments), next(arguments), Workspace(next(arguments))
        shared = constant_addresses(graph, next(arguments), self.tables)
        shared.update({number: next(arguments) for number in self.tables})
        places: dict[int, Any] = {}
        for number, (step, layout) in enumerate(zip(graph.operands, self.layouts, strict=True)):
            if layout == "soa":
                shape = list(map(sizes.exact, step.shape))
                places[number] = soa.Rows(arguments, shape, step.dtype.itemsize)
            else:
                (shared if layout == "shared" else places)[number] = next(arguments)
        destinations = [next(arguments) for _ in graph.results]

        kinds = Cell(at_run_time(0))
        exchange = next(arguments) if graph.callbacks else at_run_time(0)
        with using(self._format), calling_back(functools.partial(write_call, exchange)):
            code = GraphCode(graph, workspace, sizes, shared, is_new != 0)
            for start in refill.packs(count) if code.refills else span(0, count, lanes().count):
                pause_if_due()
                spend(pack_time)
                # A partial pack at the end moves back over items that are already done.
                first = at_run_time(smaller(start, count - lanes().count))
                operands = {
                    i: _operand(graph.steps[i], place, first, Storage(workspace, sizes))
                    for i, place in places.items()
                }
                with refill.keeping_rows(first) as rows:
                    results = code.pack(operands, at_run_time(start) == 0)
                own = rows() if code.refills else None
                for result, address in zip(results, destinations, strict=True):
                    with using(lanes().holding(result.dtype)):
                        place = address + first * _item_bytes(result, sizes)
                        packing.deinterleave(result.array, place, result.dtype, result.finish, own)
                note_kinds(kinds, results[-1].at(()))
        return choose(count == 0, workspace.bytes_used, kinds.value)


def _item_bytes(x: Step | Entries, sizes: Sizes) -> Size:
    return math.prod(map(sizes.exact, x.shape), start=x.dtype.itemsize)


def _operand(step: Step, place: Any, first: Integer, storage: Storage) -> Entries:
    if isinstance(place, Integer):
        address = place + first * _item_bytes(step, storage.sizes)
        if lanes().count == 1:  # There is nothing to interleave, so it is read where it lies.
            return storage.shared(address, step.shape, step.dtype)
        load = functools.partial(packing.interleave, address, step.dtype)
    else:
        address, strides, ahead = place.place(first, storage.workspace)
        load = functools.partial(packing.gather_soa, address, strides, ahead, step.dtype)
    return Unread(step.shape, step.dtype, load)


@functools.lru_cache(maxsize=2 * MOST_LOADED)
def _code(
    title: str,
    graph: Graph,
    call: Problem | None,
    layouts: tuple[Packing, ...],
    target: Target,
    is_alone: bool,
) -> _Code | RowCode:
    by_rows = RowCode.of(title, graph, call, layouts, target, _SOURCES)
    return by_rows or _Code(title, graph, call, layouts, target, is_alone)
