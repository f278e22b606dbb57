"""Driving a back end through a block, without temporaries of the block's size."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dasklinalg._common.devices import Array, array_module
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._ir.program import Program, bytes_of, slab_bytes
from dasklinalg._runtime import passes
from dasklinalg._runtime.backends import Backend, Codes
from dasklinalg._runtime.feeds import LEAST_SOA_LENGTH, Box, Feed

#: Copies of this size are still in the cache when the back end reads them.
_COPY_BYTES = 2**19
#: A slab may grow to `_MOST_COPY_BYTES` for the sake of filling this many vector lanes.
_LANES = 32
_MOST_COPY_BYTES = 2**23
#: Each iteration costs array code a fixed time per slab. If slabs got shorter as series get
#: longer, the time would grow as the square.
_LOOP_ITEMS, _MOST_LOOP_BYTES = 512, 1 << 26
#: Repeats of one item that take this many bytes pay for a solver of their own.
_RUN_BYTES = 2**17


def solve_block(
    backend: Backend, program: Program, blocks: Sequence[Array], results: Sequence[Array]
) -> Codes:
    """Fill the outputs and then the info codes, from blocks that broadcast to their batch."""
    batch, xp = results[-1].shape, array_module(results[-1])
    feeds = [
        Feed(block, batch, step.dtype, xp, backend.TAKES_SOA)
        for block, step in zip(blocks, program.operands, strict=True)
    ]
    axes = axes_between_runs(backend, program, feeds[0].distinct, batch)
    if not axes:
        return _solve_slabs(backend, program, feeds, results)
    codes = Codes(0)
    for index in np.ndindex(*(batch[axis] for axis in axes)):
        place = dict(zip(axes, index, strict=True))
        parts, targets = ([part_at(x, place) for x in arrays] for arrays in (blocks, results))
        codes |= solve_block(backend, program, parts, targets)
    return codes


def axes_between_runs(
    backend: Backend, program: Program, distinct: tuple[int, ...], batch: tuple[int, ...]
) -> list[int]:
    """The axes to loop over, so that the rest share one item; none if that would not pay."""
    axes = [axis for axis, length in enumerate(distinct) if length > 1]
    run = math.prod(batch) // math.prod(distinct)
    # A back end that asks for large slabs has a high cost per call, which sharing must outweigh.
    least = max(_RUN_BYTES, (backend.SLAB_BYTES or 0) // 16)
    return axes if run > 1 and run * program.operands[0].nbytes >= least else []


def part_at(array: Array, place: Mapping[int, int]) -> Array:
    key = (
        (place[axis] if length > 1 else 0) if axis in place else slice(None)
        for axis, length in enumerate(array.shape)
    )
    return array[(*key, ...)]


def _solve_slabs(
    backend: Backend, program: Program, feeds: Sequence[Feed], results: Sequence[Array]
) -> Codes:
    batch, count, xp = results[-1].shape, results[-1].size, array_module(results[-1])
    steps = [program.graph.steps[number] for number in program.graph.results]
    # A result that is float16, or that lies scattered, is written slab by slab from a buffer.
    indirect = {
        i: step
        for i, (step, result) in enumerate(zip(steps, results, strict=True))
        if result.dtype != step.dtype or not result.flags.c_contiguous
    }
    length = _slab_length(backend, program, feeds, bytes_of(indirect.values()))
    length = min([count, length, *(feed.row_length for feed in feeds if feed.row_length)])
    rooms = [
        xp.empty((length, *step.shape), step.dtype)
        if i in indirect
        else x.reshape(count, *step.shape)
        for i, (step, x) in enumerate(zip(steps, results, strict=True))
    ]
    codes = Codes(0)
    with passes.solver(backend, program, count) as solver:
        for slab in _slabs(batch, length, evenly=any(feed.serves_windows for feed in feeds)):
            targets = [
                room[: slab.stop - slab.start] if i in indirect else room[slab.start : slab.stop]
                for i, room in enumerate(rooms)
            ]
            found = solver([feed.take(slab) for feed in feeds], targets[:-1], targets[-1])
            codes |= Codes.ANY if found is None else found
            for i in indirect:
                part = results[i][slab.box]
                with np.errstate(over="ignore", under="ignore"):
                    part[...] = targets[i].reshape(part.shape)
    return codes


def _slab_length(
    backend: Backend, program: Program, feeds: Sequence[Feed], converted_bytes: int
) -> int:
    """The most items that a slab should hold."""
    copied = converted_bytes + sum(feed.copied_bytes for feed in feeds)
    if not copied and (backend.SLAB_BYTES is None or backend.SLICES_ITSELF):
        return sys.maxsize
    if backend.SLAB_BYTES is not None:
        shared = frozenset(i for i, feed in enumerate(feeds) if feed.shared)
        # Each slab reads what is shared again, so the rest should outweigh that.
        budget = max(backend.SLAB_BYTES, 2 * bytes_of(program.operands[i] for i in shared))
        size = max(1, slab_bytes(expanded(program).graph, shared))
        if program.graph.has_loop:
            budget = max(budget, min(_LOOP_ITEMS * size, _MOST_LOOP_BYTES))
        return max(1, budget // size)
    in_cache = _COPY_BYTES // copied // _LANES * _LANES
    if any(feed.serves_windows for feed in feeds):
        # Even slabs are over a quarter full, so that all of them run the same kernel.
        return max(in_cache, min(4 * LEAST_SOA_LENGTH, _MOST_COPY_BYTES // copied), 1)
    # A kernel factorizes a shared matrix once per slab, which the rest of the slab should outweigh.
    least = max(_LANES, program.order**2 // 2 if feeds[0].shared else 0)
    return max(in_cache, min(least, _MOST_COPY_BYTES // copied), 1)


def _slabs(batch: tuple[int, ...], length: int, evenly: bool) -> Iterator[Box]:
    """Cover the batch in C order with boxes of at most ``length`` items.

    They are as full as can be, or else ``evenly`` filled, which leaves no short one.
    """
    count = math.prod(batch)
    if count <= length:
        yield Box((...,), 0, count)
        return
    axis = next(axis for axis in range(len(batch)) if math.prod(batch[axis + 1 :]) <= length)
    inner = math.prod(batch[axis + 1 :])
    step = length // inner
    parts = -(-batch[axis] // step)
    firsts = [i * batch[axis] // parts if evenly else i * step for i in range(parts)]
    start = 0
    for index in np.ndindex(batch[:axis]):
        for first, end in itertools.pairwise([*firsts, batch[axis]]):
            stop = start + (end - first) * inner
            yield Box((*index, slice(first, end)), start, stop)
            start = stop
