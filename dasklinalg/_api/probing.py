"""Learning a function's outputs by trying it, where it cannot be traced."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import dask
import numpy as np

from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.wrappers import plain_block
from dasklinalg._language.shapes import Operand
from dasklinalg._run import OutputLayout
from dasklinalg._run.loop import PlainLoop
from dasklinalg._run.masks import chosen_by
from dasklinalg._run.turns import Turn, is_users_file

_REAL_SAMPLES = 5
#: Of the user's code, for all samples together. A loop need not end on data that is made up.
_MOST_LINES = 500_000


class _OutOfLines(BaseException):
    """It passes through the function's own ``except Exception``."""


def probed(
    loop: PlainLoop,
    function: Callable[..., Any],
    operands: Sequence[Operand],
    mask: Operand | None,
    batch: tuple[Any, ...],
) -> tuple[OutputLayout, ...]:
    """Layouts that hold all that the function returned, or none if it only raised."""
    every = [*operands, mask] if mask else operands
    is_at_hand = all(is_in_memory(x.array) for x in every)
    real = _real_samples(loop, [x.array for x in every], batch) if is_at_hand else []
    samples = [*real, *_made_up_samples(loop)]
    returns = loop.returns((len(samples),))
    with _bounded():
        for number, sample in enumerate(samples):
            turn = Turn()
            turn.run(function, sample)
            # What does not fit is raised when a real matrix gives it.
            with contextlib.suppress(TypeError, ValueError):
                if turn.has_returned:
                    returns.add((number,), turn.returned)
    if returns.layouts() or 0 in batch or any(map(math.isnan, batch)):
        return returns.layouts()

    if is_at_hand:
        real = _real_samples(loop, [x.array for x in every], batch)
    else:
        real = _real_samples(loop, _first_matrix(every), (1,) * len(batch))
    for sample in real:
        turn = Turn()
        turn.run(function, sample)
        if turn.has_returned:
            returns.add((0,), turn.returned)
            break
    return returns.layouts()


def _real_samples(
    loop: PlainLoop, arrays: Sequence[Any], batch: tuple[int, ...]
) -> list[list[Any]]:
    """Matrices from all over the batch. An array beyond the loop's operands is the mask."""
    count = len(loop.operands)
    chosen = chosen_by(arrays[count], batch) if len(arrays) > count else None
    places: Any = range(math.prod(batch)) if chosen is None else np.flatnonzero(chosen)
    picks = np.linspace(0, len(places) - 1, min(len(places), _REAL_SAMPLES)).astype(int)
    matrices = loop.matrices(arrays[:count], batch)
    return [matrices(np.unravel_index(places[pick], batch)) for pick in picks]


def _first_matrix(operands: Sequence[Operand]) -> list[Any]:
    parts = [
        x.array[(slice(0, 1),) * x.batch_ndim + (slice(None),) * len(x.axes)] for x in operands
    ]
    # Dask would take the mask off a masked array if it were asked for a NumPy array.
    return list(map(plain_block, dask.compute(*parts, traverse=False)))


def _made_up_samples(loop: PlainLoop) -> Iterator[list[Any]]:
    """The likeliest to be taken come first. The others reach branches that return other dtypes."""
    rng = np.random.default_rng(0)
    makers: list[Callable[[tuple[int, ...]], Any]] = [
        lambda core: _definite(1 + rng.random(core)),
        lambda core: np.arange(1, math.prod(core) + 1).reshape(core) / (math.prod(core) + 1),
        lambda core: 100 * rng.normal(size=core),
        lambda core: -1 - rng.random(core),
        np.zeros,
        lambda core: np.full(core, np.nan),
    ]
    for make in makers:
        arrays = [_in_dtype(np.asarray(make(core)), dtype) for core, dtype in loop.operands]
        yield loop.matrices(arrays, ())(())


def _definite(values: Any) -> Any:
    if np.ndim(values) < 2 or values.shape[-1] != values.shape[-2]:
        return values
    return (values + values.mT) / 2 + 2 * values.shape[-1] * np.eye(values.shape[-1])


def _in_dtype(values: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    if dtype.kind in "fc":
        return values.astype(dtype)
    if dtype.kind == "b":
        return np.asarray(values > 0.5)
    low = 0 if dtype.kind == "u" else -100
    return np.asarray(np.clip(np.nan_to_num(values), low, 100)).astype(dtype)


@contextlib.contextmanager
def _bounded() -> Iterator[None]:
    """Leave the body when it has run too long. Meanwhile a debugger does not stop in it."""
    lines_left = _MOST_LINES

    def count(*event: Any) -> Any:
        nonlocal lines_left
        lines_left -= 1
        if lines_left < 0:
            raise _OutOfLines
        return count

    def enter(frame: FrameType, *event: Any) -> Any:
        # An import or a compilation must not be broken off.
        is_the_function = frame.f_back is not None and frame.f_back.f_code is Turn.run.__code__
        return count if is_the_function or is_users_file(frame.f_code.co_filename) else None

    previous = sys.gettrace()
    sys.settrace(enter)
    try:
        yield
    except _OutOfLines:
        pass
    finally:
        sys.settrace(previous)
