"""Learning a function's outputs by trying it on some of its matrices, where it cannot be traced."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._api.parts import parts_of
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import OutputLayout
from dasklinalg._runtime.masks import chosen_by
from dasklinalg._runtime.plain_loop.loop import PlainLoop
from dasklinalg._runtime.plain_loop.turns import Turn

#: How many matrices should return, how many of a block are tried, and how many searched for a gap.
_WANTED, _MOST_TRIED, _MOST_SEEN = 5, 50, 1000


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
    for arrays, shape, _ in parts_of(operands, batch, _MOST_SEEN):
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
