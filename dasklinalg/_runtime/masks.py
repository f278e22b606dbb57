"""Taking only the items that a mask chooses through a back end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, array_module, to_host
from dasklinalg._ir.costs import slab_bytes
from dasklinalg._runtime.backends import Codes, shared_among
from dasklinalg._runtime.executable import Executable
from dasklinalg._runtime.feeds import Feed, indexed
from dasklinalg._runtime.slabs import runs, solve_block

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
    executable: Executable,
    blocks: Sequence[Array],
    results: Sequence[Array],
    chosen: np.ndarray,
    fills: Sequence[Any],
) -> Codes:
    """As `solve_block`, but each result holds its fill where an item is not chosen."""
    count, codes = int(np.count_nonzero(chosen)), Codes(0)
    # An item that is not wanted may be the very one that takes all the iterations.
    graph = executable.program.as_traced
    if count >= _NEARLY_ALL * chosen.size and not (graph.has_loop or graph.callbacks):
        codes = solve_block(executable, blocks, results)
        for places in _pieces(~chosen, _STRETCH):
            for result, fill in zip(results, fills, strict=True):
                _scatter(result, chosen.shape, places, fill)
        return codes
    for result, fill in zip(results, fills, strict=True):
        result[...] = fill
    for feeds, (*targets, wanted) in runs(executable, blocks, [*results, chosen], takes_soa=False):
        if wanted.any():
            codes |= _solve_gathered(executable, feeds, targets, wanted)
    return codes


def _solve_gathered(
    executable: Executable, feeds: Sequence[Feed], results: Sequence[Array], chosen: np.ndarray
) -> Codes:
    graph, xp, codes = executable.program.graph, array_module(results[-1]), Codes(0)
    size = slab_bytes(graph, shared_among(feed.distinct for feed in feeds))
    fitting = (executable.backend.SLAB_BYTES or _PIECE_BYTES) // size // _LANES * _LANES
    count = int(np.count_nonzero(chosen))
    length = min(count, fitting or max(1, min(_LANES, _MOST_PIECE_BYTES // size)))
    steps = [graph.steps[number] for number in graph.results]
    rooms = [xp.empty((length, *step.shape), step.dtype) for step in steps]
    with executable.solver(count) as solver:
        for places in _pieces(chosen, length):
            targets = [room[: len(places)] for room in rooms]
            codes |= solver([feed.gather(places) for feed in feeds], targets[:-1], targets[-1])
            for result, target in zip(results, targets, strict=True):
                _scatter(result, chosen.shape, places, target)
    return codes


def _pieces(chosen: np.ndarray, length: int) -> Iterator[np.ndarray]:
    """The flat indices of the chosen items, at most ``length`` at a time."""
    flat, stretch = chosen.reshape(-1), max(_STRETCH, length)
    for start in range(0, flat.size, stretch):
        places = np.flatnonzero(flat[start : start + stretch]) + start
        for first in range(0, len(places), length):
            yield places[first : first + length]


def _scatter(result: Array, batch: tuple[int, ...], places: np.ndarray, values: Any) -> None:
    view, key = indexed(result, batch, places)
    is_alike = isinstance(values, np.ndarray) and values.dtype == view.dtype
    if is_alike and view.flags.c_contiguous and values.size > len(values):
        view, values = _as_elements(view), _as_elements(values)
    with np.errstate(over="ignore", under="ignore"):  # The result may be float16.
        view[key] = values


def _as_elements(items: np.ndarray) -> np.ndarray:
    """A view with one element for each item, which NumPy indexes much faster."""
    return items.reshape(len(items), -1).view(f"V{items[0].nbytes}")[:, 0]
