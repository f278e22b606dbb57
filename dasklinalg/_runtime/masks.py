"""Taking only the items that a mask chooses through a back end."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, array_module, to_host
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._ir.program import Program, slab_bytes
from dasklinalg._runtime import passes
from dasklinalg._runtime.backends import Backend, Codes
from dasklinalg._runtime.feeds import Box, Feed
from dasklinalg._runtime.slabs import axes_between_runs, part_at, solve_block

#: Pieces of this size are still in the cache when the back end reads them.
_PIECE_BYTES = 2**20
#: A piece may grow to `_MOST_PIECE_BYTES` for the sake of filling this many vector lanes.
_LANES = 32
_MOST_PIECE_BYTES = 2**23
#: The entries of a mask that are turned into indices at a time.
_STRETCH = 2**18
#: From this share of the items, it costs less to compute the others too than to gather.
_NEARLY_ALL = 0.7


def chosen_by(mask: Array, batch: tuple[int, ...]) -> np.ndarray | None:
    """The mask on the host with the batch shape, or None if it chooses every item.

    A masked entry chooses nothing.
    """
    plain = np.ma.filled(to_host(mask), False)
    return None if plain.all() else np.broadcast_to(plain, batch)


def solve_chosen(
    backend: Backend,
    program: Program,
    blocks: Sequence[Array],
    results: Sequence[Array],
    chosen: np.ndarray,
    fills: Sequence[Any],
) -> Codes:
    """As `solve_block`, but each result holds its fill where an item is not chosen."""
    count = int(np.count_nonzero(chosen))
    # An item that is not wanted may be the very one that takes all the iterations.
    if count >= _NEARLY_ALL * chosen.size and not program.graph.has_loop:
        codes = solve_block(backend, program, blocks, results)
        for places in _pieces(~chosen, _STRETCH):
            for result, fill in zip(results, fills, strict=True):
                _scatter(result, chosen.shape, places, fill)
        return codes
    for result, fill in zip(results, fills, strict=True):
        result[...] = fill
    return _solve_gathered(backend, program, blocks, results, chosen)


def _solve_gathered(
    backend: Backend,
    program: Program,
    blocks: Sequence[Array],
    results: Sequence[Array],
    chosen: np.ndarray,
) -> Codes:
    batch, xp, codes = chosen.shape, array_module(results[-1]), Codes(0)
    if not (count := int(np.count_nonzero(chosen))):
        return codes
    feeds = [
        Feed(block, batch, step.dtype, xp, takes_soa=False)
        for block, step in zip(blocks, program.operands, strict=True)
    ]
    if axes := axes_between_runs(backend, program, feeds[0].distinct, batch):
        for index in np.ndindex(*(batch[axis] for axis in axes)):
            place = dict(zip(axes, index, strict=True))
            parts, targets = ([part_at(x, place) for x in arrays] for arrays in (blocks, results))
            codes |= _solve_gathered(backend, program, parts, targets, part_at(chosen, place))
        return codes

    steps = [program.graph.steps[number] for number in program.graph.results]
    length = min(count, _piece_length(backend, program, feeds))
    rooms = [xp.empty((length, *step.shape), step.dtype) for step in steps]
    with passes.solver(backend, program, count) as solver:
        for places in _pieces(chosen, length):
            operands = [
                _whole(feed, 1) if feed.shared else _piece(block, batch, places, feed.dtype, xp)
                for feed, block in zip(feeds, blocks, strict=True)
            ]
            targets = [room[: len(places)] for room in rooms]
            found = solver(operands, targets[:-1], targets[-1])
            codes |= Codes.ANY if found is None else found
            for result, target in zip(results, targets, strict=True):
                _scatter(result, batch, places, target)
    return codes


def _piece_length(backend: Backend, program: Program, feeds: Sequence[Feed]) -> int:
    shared = frozenset(i for i, feed in enumerate(feeds) if feed.shared)
    size = max(1, slab_bytes(expanded(program).graph, shared))
    fitting = (backend.SLAB_BYTES or _PIECE_BYTES) // size // _LANES * _LANES
    return fitting or max(1, min(_LANES, _MOST_PIECE_BYTES // size))


def _pieces(chosen: np.ndarray, length: int) -> Iterator[np.ndarray]:
    """The flat indices of the chosen items, at most ``length`` at a time."""
    flat, stretch = chosen.reshape(-1), max(_STRETCH, length)
    for start in range(0, flat.size, stretch):
        places = np.flatnonzero(flat[start : start + stretch]) + start
        for first in range(0, len(places), length):
            yield places[first : first + length]


def _whole(feed: Feed, count: int) -> Array:
    return feed.take(Box((...,), 0, count))


def _piece(
    block: Array, batch: tuple[int, ...], places: np.ndarray, dtype: np.dtype[Any], xp: Any
) -> Array:
    """Some items of an operand, in the form that back ends take."""
    gathered = _gather(block.data if np.ma.isMaskedArray(block) else block, batch, places)
    if (mask := np.ma.getmask(block)) is not np.ma.nomask:
        gathered = np.ma.array(gathered, mask=_gather(mask, batch, places))
    return _whole(Feed(gathered, (len(places),), dtype, xp, takes_soa=False), len(places))


def _gather(array: Array, batch: tuple[int, ...], places: np.ndarray) -> Array:
    whole = array_module(array).broadcast_to(array, batch + array.shape[len(batch) :])
    # NumPy's take is several times as fast as indexing, but would copy a scattered array whole.
    if isinstance(whole, np.ndarray) and whole.flags.aligned:
        count, core = math.prod(batch), whole.shape[len(batch) :]
        if whole.flags.c_contiguous:
            return whole.reshape(count, *core).take(places, axis=0)
        soa = np.moveaxis(whole, range(len(batch)), range(-len(batch), 0))
        if soa.flags.c_contiguous:
            return np.moveaxis(soa.reshape(*core, count).take(places, axis=-1), -1, 0)
    view, key = _indexed(whole, batch, places)
    return view[key]


def _scatter(result: Array, batch: tuple[int, ...], places: np.ndarray, values: Any) -> None:
    view, key = _indexed(result, batch, places)
    is_alike = isinstance(values, np.ndarray) and values.dtype == view.dtype
    if is_alike and view.flags.c_contiguous and values.size > len(values):
        view, values = _as_elements(view), _as_elements(values)
    with np.errstate(over="ignore", under="ignore"):  # The result may be float16.
        view[key] = values


def _as_elements(items: np.ndarray) -> np.ndarray:
    """A view with one element for each item, which NumPy indexes much faster."""
    return items.reshape(len(items), -1).view(f"V{items[0].nbytes}")[:, 0]


def _indexed(
    array: Array, batch: tuple[int, ...], places: np.ndarray
) -> tuple[Array, tuple[Array, ...]]:
    """A view of the array, and the key of these items in it."""
    xp = array_module(array)
    if array.flags.c_contiguous or not batch:
        flat = array.reshape(math.prod(batch), *array.shape[len(batch) :])
        return flat, (xp.asarray(places),)
    return array, tuple(map(xp.asarray, np.unravel_index(places, batch)))
