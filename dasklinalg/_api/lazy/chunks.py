"""Chunk planning: one grid of blocks over the batch, with whole items in each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import dask
import dask.array as da
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from dasklinalg._api.lazy.windows import Windows
from dasklinalg._inputs.dask_arrays import Chunks
from dasklinalg._inputs.stored import storage_chunks
from dasklinalg._ir import costs
from dasklinalg._ir.graph import bytes_of
from dasklinalg._ir.program import Program
from dasklinalg._ir.shapes import Operand

#: The inputs plus outputs of a block whose size is ours to choose: large enough to hide the cost
#: of a task, and small enough to spread over a cluster.
_CHOSEN_BLOCK_BYTES = 2**25
#: Bytes times the order of the matrices: about the work that pays for one more task.
_LEAST_BLOCK_WORK = 2**20
#: Chunks may be this many times shorter than they need be, for the sake of the given borders.
_SHORTER_FOR_BORDERS = 4

#: Bytes per item, and the batch axes along which they repeat.
_Load = tuple[int, tuple[bool, ...]]
#: An operand's array, the number that a batch axis has there, and what it is the windows of.
_Holder = tuple[Any, int, Windows | None]


def plan_batch_chunks(
    function: str,
    program: Program,
    operands: Sequence[Operand],
    windows: Sequence[Windows | None],
    batch: tuple[Any, ...],
) -> Chunks:
    """``windows`` says for each operand what it is the windows of."""
    spans = [operand.spans(batch) for operand in operands]
    # A mask of the batch is no operand of the program, and takes a byte per item.
    sizes = [step.nbytes for step in program.operands] + [1] * (len(spans) - len(program.operands))
    outputs = bytes_of(program.outputs), (True,) * len(batch)
    work = [*zip(sizes, spans, strict=True), outputs]
    loads = [
        (math.ceil(size / view.layout.repeats) if view else size, own)
        for (size, own), view in zip(work, [*windows, None], strict=True)
    ]

    chunks, grains, overlaps = [], {}, []
    for axis, length in enumerate(batch):
        # Each array that has the axis, with the number that the axis has there.
        holders = [
            (operand.array, axis - len(batch) + operand.batch_ndim, view)
            for operand, own, view in zip(operands, spans, windows, strict=True)
            if own[axis]
        ]
        overlaps.append(max(view.layout.overlap(own) if view else 0 for _, own, view in holders))
        if math.isnan(length):
            chunks.append(_unknown_chunks(function, axis, holders))
        elif given := _given_chunks(holders):
            chunks.append(_common_chunks(given))
        else:
            chunks.append((length,))
            grains[axis] = max(storage_chunks(array)[own] for array, own, _ in holders)

    if 0 in batch:
        return tuple(chunks)
    if grains:
        limit = _chosen_block_bytes(program, loads, work, chunks, grains)
        _split(chunks, loads, limit, grains, overlaps)
    known = [axis for axis, length in enumerate(batch) if not math.isnan(length)]
    limit = 2 * parse_bytes(dask.config.get("array.chunk-size"))
    _split(chunks, loads, limit, dict.fromkeys(known, 1), overlaps)
    return tuple(chunks)


def operand_chunks(operand: Operand, batch: tuple[Any, ...], batch_chunks: Chunks) -> Chunks:
    """The chunks with which an operand lines up with the planned grid."""
    missing = len(batch) - operand.batch_ndim
    chunks = []
    for axis, spans in enumerate(operand.spans(batch)[missing:]):
        planned = batch_chunks[missing + axis]
        if spans and not math.isnan(planned[0]):
            chunks.append(planned)
        elif math.isnan(operand.batch[axis]) or (spans and len(planned) > 1):
            chunks.append(operand.array.chunks[axis])
        else:
            chunks.append((operand.batch[axis],))
    return (*chunks, *((length,) for length in operand.core))


def _given_chunks(holders: Sequence[_Holder]) -> list[tuple[int, ...]]:
    """The chunks to respect. Windows can be cut anywhere, so they follow others of like size."""
    given = [x.chunks[own] for x, own, view in holders if isinstance(x, da.Array) and not view]
    of_images = [view.image_chunks(own) for _, own, view in holders if view]
    finest = max(filter(None, of_images), key=len, default=())
    return [*given, finest] if len(finest) > 2 * max(map(len, given), default=0) else given


def _common_chunks(given: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """Even chunks if every operand has such, and else the coarsest that respect all borders."""
    if all(chunks == given[0] for chunks in given[1:]):
        return given[0]
    if all(map(_is_even, given)):
        return _even_within(given, min(chunks[0] for chunks in given))
    borders = sorted({0}.union(*map(itertools.accumulate, given)))
    return tuple(stop - start for start, stop in itertools.pairwise(borders)) or (0,)


def _unknown_chunks(function: str, axis: int, holders: Iterable[_Holder]) -> tuple[float, ...]:
    """Blocks of unknown length can only be paired as they are."""
    counts, unknown_counts = set(), set()
    for array, own, _ in holders:
        count = array.numblocks[own] if isinstance(array, da.Array) else 1
        counts.add(count)
        if math.isnan(array.shape[own]):
            unknown_counts.add(count)
    if unknown_counts != {1} and len(counts) > 1:
        raise ValueError(
            f"{function}: the length of batch axis {axis} is unknown, and the operands have "
            f"different numbers of blocks along it: {sorted(counts)}. "
            "Call compute_chunk_sizes() first."
        )
    return (math.nan,) * unknown_counts.pop()


def _longest(chunks: Iterable[tuple[Any, ...]]) -> list[int]:
    return [1 if math.isnan(lengths[0]) else max(lengths) for lengths in chunks]


def _block_bytes(loads: Iterable[_Load], lengths: Sequence[int]) -> int:
    return sum(size * math.prod(itertools.compress(lengths, spans)) for size, spans in loads)


def _shared_bytes(loads: Iterable[_Load], lengths: Sequence[int], axes: Collection[int]) -> int:
    """The bytes of a block that no split along these axes makes smaller."""
    return _block_bytes((load for load in loads if not any(load[1][a] for a in axes)), lengths)


def _chosen_block_bytes(
    program: Program,
    loads: Sequence[_Load],
    work: Sequence[_Load],
    chunks: Sequence[tuple[Any, ...]],
    axes: Collection[int],
) -> int:
    """The block size that gives every core as many blocks, by splitting these axes.

    ``work`` counts every window in full, where ``loads`` count their image.
    """
    lengths = _longest(chunks)
    shared = _shared_bytes(loads, lengths, axes)
    total = _block_bytes(loads, lengths) - shared
    cores = dask.config.get("num_workers", None) or CPU_COUNT
    idle_cores = math.ceil(cores / math.prod(map(len, chunks)))
    wanted = idle_cores * math.ceil(total / (idle_cores * _CHOSEN_BLOCK_BYTES))
    read = _block_bytes(work, lengths) - _shared_bytes(work, lengths, axes)
    # What is shared is factorized again in each block, so the rest of a block must outweigh it.
    worthwhile = read * costs.order(program.graph) // _LEAST_BLOCK_WORK
    count = max(1, min(wanted, worthwhile, read // max(1, shared)))
    smallest = _block_bytes(loads, [1 if axis in axes else n for axis, n in enumerate(lengths)])
    # Rounding up by nearly one item keeps a remainder from making one block more.
    return smallest + max(0, total // count - 1)


def _split(
    chunks: list[tuple[Any, ...]],
    loads: Sequence[_Load],
    limit: int,
    grains: dict[int, int],
    overlaps: Sequence[int],
) -> None:
    """Shorten chunks to multiples of their axes' grains, until no block passes the limit.

    Leading axes go first, because that leaves the pieces of a contiguous block contiguous. A cut
    through windows repeats their overlap on both sides, so those axes go last, and are cut shorter
    than that overlap only if nothing else meets the limit.
    """
    lengths = _longest(chunks)
    shared = _shared_bytes(loads, lengths, grains)
    if shared >= limit:
        # No split can meet the limit, and each one repeats the work on the shared operands.
        limit += shared
    cuts = [(axis, 1) for axis in grains if not overlaps[axis]]
    cuts += [(axis, overlaps[axis]) for axis in grains if overlaps[axis]]
    cuts += [(axis, 1) for axis in grains if overlaps[axis]]
    for axis, least in cuts:
        total = _block_bytes(loads, lengths)
        if total <= limit:
            return
        fixed = _shared_bytes(loads, lengths, [axis])
        fitting = (limit - fixed) * lengths[axis] // max(1, total - fixed)
        most = max(1, max(least, fitting) // grains[axis])
        chunks[axis] = _shortened(chunks[axis], most, grains[axis])
        lengths[axis] = max(chunks[axis])


def _is_even(chunks: tuple[int, ...]) -> bool:
    """As zarr needs them: equal, but for a last one that may be shorter."""
    return 0 < chunks[-1] <= chunks[0] and len(set(chunks[:-1])) <= 1


def _even(length: int, size: int) -> tuple[int, ...]:
    whole, rest = divmod(length, size)
    return (size,) * whole + (rest,) * bool(rest)


def _even_within(given: Sequence[tuple[int, ...]], most: int) -> tuple[int, ...]:
    """Even chunks up to this long. They keep the given borders, unless that makes them tiny."""
    period = math.gcd(*(chunks[0] for chunks in given if len(chunks) > 1))
    counts = range(-(-period // most), _SHORTER_FOR_BORDERS * period // most + 1)
    return _even(sum(given[0]), next((period // n for n in counts if n and not period % n), most))


def _shortened(chunks: tuple[int, ...], most: int, grain: int) -> tuple[int, ...]:
    """Chunks of at most ``most`` grains. Even ones stay even, so that results can be saved."""
    if max(chunks) <= most * grain:
        return chunks
    if len(chunks) == 1:
        units = -(-chunks[0] // grain)
        count = -(-units // most)
        return _even(chunks[0], -(-units // count) * grain)
    if _is_even(chunks):
        return _even_within([chunks], most * grain)
    return tuple(part for length in chunks for part in _shortened((length,), most, grain))
