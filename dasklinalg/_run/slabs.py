"""Driving a back end through a block, without temporaries of the block's size."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from dasklinalg._backends import Backend
from dasklinalg._devices import Array, array_module
from dasklinalg._language.expansion import expanded
from dasklinalg._language.program import Program, bytes_of, slab_bytes
from dasklinalg._run import precision
from dasklinalg._run.feeds import Extent, Feed

#: Copies of this size are still in the cache when the back end reads them.
_COPY_BYTES = 2**19
#: A slab may grow to `_MOST_COPY_BYTES` for the sake of filling this many vector lanes.
_LANES = 32
_MOST_COPY_BYTES = 2**23
#: Repeats of one matrix that take this many bytes pay for a solver of their own.
_RUN_BYTES = 2**17


def solve_block(
    backend: Backend,
    program: Program,
    blocks: Sequence[Array],
    batch: tuple[int, ...],
    outputs: Sequence[Array],
    info: Array,
) -> None:
    """Fill ``outputs`` and ``info``, whose batch is flat, from blocks that broadcast to it."""
    xp = array_module(info)
    feeds = [
        Feed(block, batch, step.dtype, xp, backend.TAKES_PLANES)
        for block, step in zip(blocks, program.operands, strict=True)
    ]

    outer = _axes_before_runs(backend, program, feeds[0].distinct, batch)
    if not outer:
        _solve_slabs(backend, program, feeds, batch, outputs, info)
        return
    run = math.prod(batch[outer:])
    for number, index in enumerate(np.ndindex(batch[:outer])):
        parts = [_part_at(block, index) for block in blocks]
        rows = slice(number * run, (number + 1) * run)
        solve_block(backend, program, parts, batch[outer:], [o[rows] for o in outputs], info[rows])


def _axes_before_runs(
    backend: Backend, program: Program, distinct: tuple[int, ...], batch: tuple[int, ...]
) -> int:
    """How many leading axes to loop over, so that the rest share one matrix; 0 for no loop."""
    outer = max((axis + 1 for axis, length in enumerate(distinct) if length > 1), default=0)
    run = math.prod(batch[outer:])
    # A back end that asks for large slabs has a high cost per call, which sharing must outweigh.
    least = max(_RUN_BYTES, (backend.SLAB_BYTES or 0) // 16)
    return outer if run > 1 and run * program.operands[0].nbytes >= least else 0


def _part_at(block: Array, index: tuple[int, ...]) -> Array:
    return block[tuple(i if n > 1 else 0 for i, n in zip(index, block.shape, strict=False))]


def _solve_slabs(
    backend: Backend,
    program: Program,
    feeds: Sequence[Feed],
    batch: tuple[int, ...],
    outputs: Sequence[Array],
    info: Array,
) -> None:
    # float16 outputs are computed in float32, and narrowed slab by slab.
    narrowed = {i: step for i, step in enumerate(program.outputs) if outputs[i].dtype != step.dtype}
    count, xp = len(info), array_module(info)
    length = min(count, _slab_length(backend, program, feeds, bytes_of(narrowed.values())))
    wide = {i: xp.empty((length, *step.shape), step.dtype) for i, step in narrowed.items()}

    with precision.solver(backend, program, count) as solver:
        for slab in _slabs(batch, length):
            rows = slice(slab.start, slab.stop)
            targets = [
                wide[number][: slab.stop - slab.start] if number in wide else output[rows]
                for number, output in enumerate(outputs)
            ]
            solver([feed.take(slab) for feed in feeds], targets, info[rows])
            for number in wide:
                with np.errstate(over="ignore", under="ignore"):
                    outputs[number][rows] = targets[number]


def _slab_length(
    backend: Backend, program: Program, feeds: Sequence[Feed], converted_bytes: int
) -> int:
    """The most matrices that a slab should hold."""
    if backend.SLAB_BYTES is not None:
        shared = frozenset(i for i, feed in enumerate(feeds) if feed.shared)
        return max(1, backend.SLAB_BYTES // max(1, slab_bytes(expanded(program).graph, shared)))
    copied = converted_bytes + sum(feed.copied_bytes for feed in feeds)
    if not copied:
        return sys.maxsize
    in_cache = _COPY_BYTES // copied // _LANES * _LANES
    return in_cache or max(1, min(_LANES, _MOST_COPY_BYTES // copied))


def _slabs(batch: tuple[int, ...], length: int) -> Iterator[Extent]:
    """Cover the batch in C order with boxes of at most ``length`` matrices."""
    count = math.prod(batch)
    if count <= length:
        yield Extent((...,), 0, count)
        return
    axis = next(axis for axis in range(len(batch)) if math.prod(batch[axis + 1 :]) <= length)
    inner = math.prod(batch[axis + 1 :])
    step = length // inner
    start = 0
    for index in np.ndindex(batch[:axis]):
        for first in range(0, batch[axis], step):
            stop = start + min(step, batch[axis] - first) * inner
            yield Extent((*index, slice(first, first + step)), start, stop)
            start = stop
