"""How a kernel and Python exchange the arrays of a callback.

They share one piece of memory. The kernel writes a request and a stack for each input there, and
pauses. Python answers with a stack for each output.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._codegen.callbacks import run_for_active
from dasklinalg._codegen.lanes.entries import Stored
from dasklinalg._codegen.lanes.numbers import lanes, using
from dasklinalg._codegen.llvm.builder import INT64, Integer, builder, when
from dasklinalg._codegen.llvm.pauses import pause
from dasklinalg._ir.callbacks import ArrayType, Callback, Function
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends.simd import packing

#: The request lies first: the callback's number from 1, and a bit for each input that is uniform.
_REQUEST_BYTES = packing.CACHE_LINE
_MOST_UNIFORM = 62


def _offsets(types: Iterable[ArrayType], lane_count: int) -> list[int]:
    """Where each stack starts, and then where the last ends."""
    offsets = [_REQUEST_BYTES]
    for shape, dtype in types:
        size = lane_count * math.prod(shape) * dtype.itemsize
        offsets.append(offsets[-1] + size + -size % packing.CACHE_LINE)
    return offsets


def write_call(
    memory: Integer,
    callback: Callback,
    inputs: Sequence[Stored],
    are_uniform: Sequence[bool],
    outputs: Sequence[Stored],
) -> None:
    """The kernel's side."""
    offsets = _offsets(((x.shape, x.dtype) for x in (*inputs, *outputs)), lanes().count)
    for _ in when(inputs[0].at(()).any()):
        for x, offset in zip(inputs, offsets, strict=False):
            with using(lanes().holding(x.dtype)):
                packing.deinterleave(x.array, memory + offset, x.dtype, x.finish)
        bits = sum(is_uniform << i for i, is_uniform in enumerate(are_uniform[:_MOST_UNIFORM]))
        for place, number in enumerate((callback.number + 1, bits)):
            builder().store(INT64(number), (memory + 8 * place).pointer())
        pause()
        for x, offset in zip(outputs, offsets[len(inputs) :], strict=False):
            with using(lanes().holding(x.dtype)):
                packing.interleave(memory + offset, x.dtype, x.array)


class _Stacks(NamedTuple):
    callback: Callback
    function: Function
    is_active: np.ndarray
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]


def _types_by_callback(graph: Graph) -> dict[int, tuple[Callback, list[ArrayType]]]:
    return {
        step.detail.number + 1: (
            step.detail,
            [*((x.shape, x.dtype) for x in own.inputs_of(step)), *step.detail.outputs],
        )
        for own in graph.every_graph()
        for step in own.steps
        if step.kind == "callback"
    }


class Exchange:
    """Python's side, for one call of a kernel at a time."""

    def __init__(self, program: Program, lane_count: int) -> None:
        self._functions, self._lane_count = program.callbacks, lane_count
        self._types = _types_by_callback(program.graph)
        size = max(_offsets(types, lane_count)[-1] for _, types in self._types.values())
        self._memory = np.zeros(size // 8, np.int64)
        self._request: Any = self._memory.data
        self._stacks: dict[tuple[int, int], _Stacks] = {}
        #: The lanes beyond so many repeat the last item, to fill a pack.
        self._item_count = lane_count

    def serve(self, code: Callable[..., int], arguments: Sequence[int], item_count: int) -> int:
        """Run the code, which takes the address of the memory last."""
        self._item_count = item_count
        with np.errstate(all="ignore"):
            return code(*arguments, self._memory.ctypes.data, in_pauses=self._answer)

    def _answer(self) -> None:
        """In each pause, which may have no request."""
        if not (request := (self._request[0], self._request[1]))[0]:
            return
        self._request[0] = 0
        stacks = self._stacks.get(request) or self._new_stacks(*request)
        if (count := self._item_count) >= self._lane_count:
            run_for_active(*stacks)
            return
        stacks.is_active[count:] = False
        run_for_active(*stacks)
        # With other results than that item's, the padding might never leave a loop.
        for output in stacks.outputs:
            output[count:] = output[count - 1]

    def _new_stacks(self, number: int, uniform_bits: int) -> _Stacks:
        callback, types = self._types[number]
        offsets = _offsets(types, self._lane_count)
        stacks = [
            np.ndarray((self._lane_count, *shape), dtype, self._memory, offset)
            for (shape, dtype), offset in zip(types, offsets, strict=False)
        ]
        first_output = len(stacks) - len(callback.outputs)
        is_active, *inputs = (
            x[:1] if uniform_bits >> i & 1 else x for i, x in enumerate(stacks[:first_output])
        )
        found = _Stacks(
            callback, self._functions[callback.number], is_active, inputs, stacks[first_output:]
        )
        return self._stacks.setdefault((number, uniform_bits), found)
