"""Learning a function's outputs by trying it on some of its matrices, where it cannot be traced."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from dasklinalg._api.lazy.at_hand import blocks_at_hand
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.wrappers import plain_block
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import OutputLayout
from dasklinalg._runtime.masks import chosen_by
from dasklinalg._runtime.plain_loop.loop import PlainLoop
from dasklinalg._runtime.plain_loop.turns import Turn

#: How many matrices should return, how many of a block are tried, and how many searched for a gap.
_WANTED, _MOST_TRIED, _MOST_SEEN = 5, 50, 1000
#: Where in the batch blocks are computed, until a matrix of one returns.
_SHARES = (0, 0.5, 0.25, 0.75, 0.99)


def probed(
    loop: PlainLoop,
    function: Callable[..., Any],
    operands: Sequence[Operand],
    batch: tuple[Any, ...],
) -> tuple[OutputLayout, ...]:
    """Layouts that hold all that the function returned, or none if it only raised.

    An operand beyond those of the loop is the mask.
    """
    returns, count = loop.returns((_WANTED + 1,)), 0
    for arrays, shape in _parts(operands, batch):
        for sample in _samples(loop, arrays, shape):
            turn = Turn()
            turn.run(function, sample)
            # What does not fit is raised when its block is computed.
            with contextlib.suppress(TypeError, ValueError):
                if turn.has_returned:
                    returns.add((count,), turn.returned)
            count += turn.has_returned
            if count > _WANTED:
                break
        if count:
            break
    return returns.layouts()


def by_a_made_up_matrix(loop: PlainLoop, function: Callable[..., Any]) -> tuple[OutputLayout, ...]:
    """The last resort, for a call in which no real one has returned."""
    rng, returns, turn = np.random.default_rng(0), loop.returns(()), Turn()
    arrays = [
        np.asarray(_definite(1 + rng.random(core))).astype(own) for core, own in loop.operands
    ]
    turn.run(function, loop.matrices(arrays, ())(()))
    if turn.has_returned:
        returns.add((), turn.returned)
    return returns.layouts()


def _definite(values: Any) -> Any:
    if np.ndim(values) < 2 or values.shape[-1] != values.shape[-2]:
        return values
    return (values + values.mT) / 2 + 2 * values.shape[-1] * np.eye(values.shape[-1])


def _spread(length: int, count: int) -> Any:
    return np.linspace(0, length - 1, min(length, count)).astype(int)


def _samples(loop: PlainLoop, arrays: Sequence[Any], batch: tuple[int, ...]) -> Iterator[list[Any]]:
    """One with a gap, which often has a branch of its own, and then others from all over."""
    count = len(loop.operands)
    chosen = chosen_by(arrays[count], batch) if len(arrays) > count else None
    places: Any = range(math.prod(batch)) if chosen is None else np.flatnonzero(chosen)
    matrices = loop.matrices(arrays[:count], batch)

    def at(pick: int) -> list[Any]:
        return matrices(np.unravel_index(places[pick], batch))

    def has_gap(pick: int) -> bool:
        return not all(np.isfinite(x).all() for x in at(pick))

    with_gap = itertools.islice(filter(has_gap, _spread(len(places), _MOST_SEEN)), 1)
    picks = *with_gap, *_spread(len(places), _WANTED), *_spread(len(places), _MOST_TRIED)
    return map(at, dict.fromkeys(picks))


def _parts(
    operands: Sequence[Operand], batch: tuple[Any, ...]
) -> Iterator[tuple[list[Any], tuple[int, ...]]]:
    """Parts of the operands in memory, with their batch shape."""
    arrays = [x.array for x in operands]
    if all(map(is_in_memory, arrays)):
        yield arrays, batch
        return
    lazy = [x for x in arrays if not is_in_memory(x)]
    is_at_hand = all(isinstance(x, da.Array) for x in lazy) and blocks_at_hand(lazy) is not None
    shares = [None] if is_at_hand else _SHARES
    windows = [
        [_window(operands, axis, share) for axis in range(-len(batch), 0)] for share in shares
    ]
    for window in (x for number, x in enumerate(windows) if x not in windows[:number]):
        parts = dask.compute(
            *(_cut(x, window) for x in operands),
            traverse=False,
            scheduler="sync" if is_at_hand else None,
        )
        # Dask would take the mask off a masked array if it were asked for a NumPy array.
        blocks = list(map(plain_block, parts))
        shapes = (x.shape[: own.batch_ndim] for x, own in zip(blocks, operands, strict=True))
        yield blocks, np.broadcast_shapes(*shapes)


def _window(operands: Sequence[Operand], axis: int, share: float | None) -> slice | int:
    """Places of the block at that share of a batch axis, or of the whole axis for None.

    Where sizes are unknown, it is the number of the block.
    """
    having = [x for x in operands if x.batch_ndim >= -axis and x.batch[axis] != 1]
    if not having:
        return slice(None)
    most = math.ceil(_MOST_SEEN ** (1 / max(x.batch_ndim for x in operands)))
    chunks = [x.array.chunks[x.batch_ndim + axis] for x in having if isinstance(x.array, da.Array)]
    length = having[0].batch[axis]
    if unknown := [x for x in chunks if math.isnan(sum(x))]:
        return int((share or 0) * len(unknown[0]))
    if share is None:
        start, stop = 0, length
    elif chunks:
        number = int(share * len(chunks[0]))
        start, stop = sum(chunks[0][:number]), sum(chunks[0][: number + 1])
    else:
        start, stop = int(share * length), int(share * length) + most
    return slice(start, stop, max(1, (stop - start) // most))


def _cut(operand: Operand, window: Sequence[slice | int]) -> Any:
    own = zip(window[len(window) - operand.batch_ndim :], operand.batch, strict=True)
    keys = [slice(None) if length == 1 else key for key, length in own]
    array, whole = operand.array, slice(None)
    if any(isinstance(key, int) for key in keys):
        array = array.blocks[tuple(key if isinstance(key, int) else whole for key in keys)]
    keys = [whole if isinstance(key, int) else key for key in keys]
    return array[(*keys, *[whole] * len(operand.axes))]
