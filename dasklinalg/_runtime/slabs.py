"""Driving a back end through a block, without temporaries of the block's size."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays import pace
from dasklinalg._common.devices import Array, array_module
from dasklinalg._ir import costs
from dasklinalg._ir.graph import bytes_of
from dasklinalg._runtime.backends import Codes, shared_among
from dasklinalg._runtime.executable import Executable
from dasklinalg._runtime.feeds import LEAST_SOA_LENGTH, Box, Feed

#: Copies of this size are still in the cache when the back end reads them.
_COPY_BYTES = 2**19
#: A slab may grow to `_MOST_COPY_BYTES` for the sake of filling this many vector lanes.
_LANES = 32
_MOST_COPY_BYTES = 2**23
#: Each iteration costs array code a fixed time per slab. If slabs got shorter as series get
#: longer, the time would grow as the square.
_LOOP_ITEMS, _MOST_LOOP_BYTES = 512, 1 << 26
#: With few passes over its data a slab is longer, since starting it would take a large share of its
#: time, and the cache could save little.
_GROWTH_BY_PASSES = {0: 16, 1: 16, 2: 4, 3: 2}
#: Factorizations take hundreds of small steps for each slab, which a few large items should share.
_LEAST_ITEMS, _MOST_BYTES_OF_FEW = 16, 1 << 24
#: Repeats of one item that take this many bytes pay for a solver of their own.
_RUN_BYTES = 2**17


def solve_block(executable: Executable, blocks: Sequence[Array], results: Sequence[Array]) -> Codes:
    """Fill the outputs and then the info codes, from blocks that broadcast to their batch."""
    codes = Codes(0)
    for feeds, targets in runs(executable, blocks, results, executable.backend.TAKES_SOA):
        codes |= _solve_slabs(executable, feeds, targets)
    return codes


def is_ready(x: Array, dtype: np.dtype[Any]) -> bool:
    """Whether a solver takes it without a copy. CuPy's arrays are always aligned."""
    flags = x.flags
    return x.dtype == dtype and (flags.carray if type(x) is np.ndarray else flags.c_contiguous)


def solve_whole(executable: Executable, blocks: Sequence[Array], results: Sequence[Array]) -> Codes:
    """Likewise in one slab, with an executable that is kept."""
    operands, count = [], executable.count
    for x, step in zip(blocks, executable.program.operands, strict=True):
        if not is_ready(x, step.dtype):
            with np.errstate(over="ignore"):
                x = np.array(x, step.dtype, order="C")
        operands.append(x.reshape(1 if step.detail in executable.shared else count, *step.shape))
    if (axes := len(executable.batch)) != 1:
        results = [x.reshape(count, *x.shape[axes:]) for x in results]
    return executable.solve_kept(operands, results[:-1], results[-1])


def runs(
    executable: Executable, blocks: Sequence[Array], results: Sequence[Array], takes_soa: bool
) -> Iterator[tuple[list[Feed], Sequence[Array]]]:
    """The parts of a block that share their first operand, where that pays, or else all of it.

    Each has its feeds, and its part of each of the ``results``.
    """
    batch, xp, steps = results[-1].shape, array_module(results[0]), executable.program.operands
    pairs = zip(blocks, steps, strict=True)
    feeds = [Feed(block, batch, step.dtype, xp, takes_soa) for block, step in pairs]
    axes = [axis for axis, length in enumerate(feeds[0].distinct) if length > 1]
    run = math.prod(batch) // math.prod(feeds[0].distinct)
    # A back end that asks for large slabs has a high cost per call, which sharing must outweigh.
    least = max(_RUN_BYTES, (executable.backend.SLAB_BYTES or 0) // 16)
    keeps_order = executable.program.graph.calls_python
    if keeps_order or not axes or run == 1 or run * steps[0].nbytes < least:
        yield feeds, results
        return
    for index in np.ndindex(*(batch[axis] for axis in axes)):
        place = dict(zip(axes, index, strict=True))
        parts, targets = ([_part_at(x, place) for x in arrays] for arrays in (blocks, results))
        yield from runs(executable, parts, targets, takes_soa)


def _part_at(array: Array, place: Mapping[int, int]) -> Array:
    key = (
        (place[axis] if length > 1 else 0) if axis in place else slice(None)
        for axis, length in enumerate(array.shape)
    )
    return array[(*key, ...)]


def _solve_slabs(executable: Executable, feeds: Sequence[Feed], results: Sequence[Array]) -> Codes:
    batch, count, xp = results[-1].shape, results[-1].size, array_module(results[-1])
    graph = executable.program.graph
    steps = [graph.steps[number] for number in graph.results]
    # A result that is float16, or that lies scattered, is written slab by slab from a buffer.
    indirect = {
        i: step
        for i, (step, result) in enumerate(zip(steps, results, strict=True))
        if result.dtype != step.dtype or not result.flags.c_contiguous
    }
    length = _slab_length(executable, feeds, bytes_of(indirect.values()))
    length = min([count, length, *(feed.plane_length for feed in feeds if feed.plane_length)])
    rooms = [
        xp.empty((length, *step.shape), step.dtype)
        if i in indirect
        else x.reshape(count, *step.shape)
        for i, (step, x) in enumerate(zip(steps, results, strict=True))
    ]
    codes = Codes(0)
    with executable.solver(count) as solver:
        for slab in _slabs(batch, length, evenly=any(feed.serves_soa for feed in feeds)):
            targets = [
                room[: slab.stop - slab.start] if i in indirect else room[slab.start : slab.stop]
                for i, room in enumerate(rooms)
            ]
            codes |= solver([feed.take(slab) for feed in feeds], targets[:-1], targets[-1])
            for i in indirect:
                part = results[i][slab.box]
                with np.errstate(over="ignore", under="ignore"):
                    part[...] = targets[i].reshape(part.shape)
    return codes


def _slab_length(executable: Executable, feeds: Sequence[Feed], converted_bytes: int) -> int:
    """The most items that a slab should hold."""
    backend, program = executable.backend, executable.program
    copied = converted_bytes + sum(feed.copied_bytes for feed in feeds)
    if not copied and (backend.SLAB_BYTES is None or backend.SLICES_ITSELF):
        return sys.maxsize
    if backend.SLAB_BYTES is not None:
        shared = shared_among(feed.distinct for feed in feeds)
        # Each slab reads what is shared again, so the rest should outweigh that.
        budget = max(backend.SLAB_BYTES, 2 * bytes_of(program.operands[i] for i in shared))
        size = costs.slab_bytes(program.graph, shared)
        if not (copied or program.graph.problems or program.graph.has_loop):
            budget *= _GROWTH_BY_PASSES.get(len(costs.passes(program.graph)), 1)
        if not program.as_traced.sole_call and program.graph.problems:
            budget = max(budget, min(_LEAST_ITEMS * size, _MOST_BYTES_OF_FEW))
        if program.as_traced.has_loop:
            items = min(pace.items_for_loops(program.graph), _LOOP_ITEMS)
            budget = max(budget, min(items * size, _MOST_LOOP_BYTES))
        return max(1, budget // size)
    in_cache = _COPY_BYTES // copied // _LANES * _LANES
    if any(feed.serves_soa for feed in feeds):
        # Even slabs are over a quarter full, so that all of them run the same kernel.
        return max(in_cache, min(4 * LEAST_SOA_LENGTH, _MOST_COPY_BYTES // copied), 1)
    # A kernel factorizes a shared matrix once per slab, which the rest of the slab should outweigh.
    least = max(_LANES, costs.order(program.as_traced) ** 2 // 2 if feeds[0].shared else 0)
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
