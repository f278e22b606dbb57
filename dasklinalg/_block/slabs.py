"""Driving a back end through a block, without temporaries of the block's size."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dasklinalg._backends import Array, Backend
from dasklinalg._block import precision
from dasklinalg._block.feeds import Feed, Slab
from dasklinalg._devices import array_module
from dasklinalg._problem import Problem

#: Copies of this size are still in the cache when the back end reads them.
_COPY_BYTES = 2**19
#: A slab may grow to `_MOST_COPY_BYTES` for the sake of filling this many vector lanes.
_LANES = 32
_MOST_COPY_BYTES = 2**23
#: Repeats of one matrix that take this many bytes pay for a solver of their own.
_RUN_BYTES = 2**17


def solve_block(
    backend: Backend,
    problem: Problem,
    blocks: Mapping[str, Array],
    batch: tuple[int, ...],
    outputs: Sequence[Array],
    info: Array,
) -> None:
    """Fill ``outputs`` and ``info``, whose batch is flat, from blocks that broadcast to it."""
    xp = array_module(info)
    feeds = {}
    for field in problem.operands:
        block = blocks[field.name]
        feeds[field.name] = Feed(block, batch, precision.fed_dtype(problem, field, block.dtype), xp)

    outer = _axes_before_runs(backend, problem, feeds[problem.given[0]].distinct, batch)
    if not outer:
        _solve_slabs(backend, problem, feeds, batch, outputs, info)
        return
    run = math.prod(batch[outer:])
    for number, index in enumerate(np.ndindex(batch[:outer])):
        parts = {name: _part_at(block, index) for name, block in blocks.items()}
        rows = slice(number * run, (number + 1) * run)
        solve_block(backend, problem, parts, batch[outer:], [o[rows] for o in outputs], info[rows])


def _axes_before_runs(
    backend: Backend, problem: Problem, distinct: tuple[int, ...], batch: tuple[int, ...]
) -> int:
    """How many leading axes to loop over, so that the rest share one matrix; 0 for no loop."""
    outer = max((axis + 1 for axis, length in enumerate(distinct) if length > 1), default=0)
    run = math.prod(batch[outer:])
    # A back end that asks for large slabs has a high cost per call, which sharing must outweigh.
    least = max(_RUN_BYTES, (backend.SLAB_BYTES or 0) // 16)
    return outer if run > 1 and run * problem.bytes_of(problem.operands[0]) >= least else 0


def _part_at(block: Array, index: tuple[int, ...]) -> Array:
    return block[tuple(i if n > 1 else 0 for i, n in zip(index, block.shape, strict=False))]


def _solve_slabs(
    backend: Backend,
    problem: Problem,
    feeds: Mapping[str, Feed],
    batch: tuple[int, ...],
    outputs: Sequence[Array],
    info: Array,
) -> None:
    fields = problem.outputs
    # float16 outputs are computed in float32, and narrowed slab by slab.
    narrowed = {
        number: field
        for number, field in enumerate(fields)
        if outputs[number].dtype != problem.dtype_of(field)
    }
    count = len(info)
    # An operand that is fed in a wider dtype is narrowed slab by slab as well.
    varying = (f for f in problem.operands if not feeds[f.name].shared)
    fed_wide = (f for f in varying if feeds[f.name].dtype != problem.dtype_of(f))
    converted_bytes = problem.bytes_of(*narrowed.values(), *fed_wide)
    length = min(count, _slab_length(backend, problem, feeds, converted_bytes))
    wide = {
        number: array_module(info).empty((length, *problem.shape_of(f)), problem.dtype_of(f))
        for number, f in narrowed.items()
    }

    with precision.solver(backend, problem, count) as solver:
        for slab in _slabs(batch, length):
            rows = slice(slab.start, slab.stop)
            targets = [
                wide[number][: slab.stop - slab.start] if number in wide else output[rows]
                for number, output in enumerate(outputs)
            ]
            solver({name: feed.take(slab) for name, feed in feeds.items()}, targets, info[rows])
            for number in wide:
                with np.errstate(over="ignore", under="ignore"):
                    outputs[number][rows] = targets[number]


def _slab_length(
    backend: Backend, problem: Problem, feeds: Mapping[str, Feed], converted_bytes: int
) -> int:
    """The most matrices that a slab should hold."""
    if backend.SLAB_BYTES is not None:
        varying = (field for field in problem.operands if not feeds[field.name].shared)
        return max(1, backend.SLAB_BYTES // max(1, problem.bytes_of(*varying, *problem.outputs)))
    copied = converted_bytes + sum(feed.copied_bytes for feed in feeds.values())
    if not copied:
        return sys.maxsize
    in_cache = _COPY_BYTES // copied // _LANES * _LANES
    return in_cache or max(1, min(_LANES, _MOST_COPY_BYTES // copied))


def _slabs(batch: tuple[int, ...], length: int) -> Iterator[Slab]:
    """Cover the batch in C order with boxes of at most ``length`` matrices."""
    count = math.prod(batch)
    if count <= length:
        yield Slab((...,), 0, count)
        return
    axis = next(axis for axis in range(len(batch)) if math.prod(batch[axis + 1 :]) <= length)
    inner = math.prod(batch[axis + 1 :])
    step = length // inner
    start = 0
    for index in np.ndindex(batch[:axis]):
        for first in range(0, batch[axis], step):
            stop = start + min(step, batch[axis] - first) * inner
            yield Slab((*index, slice(first, first + step)), start, stop)
            start = stop
