"""Filters that reduce a moving window, with the margins of `scipy.ndimage`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage as theirs

from dasklinalg._frontend.tracers.arranging import axes_of
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.ragged import packed, parts, ragged, resized
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse

#: NumPy's names for the ways to go on beyond an edge.
_MODES: dict[str, Any] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
    "grid-mirror": "symmetric",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}


def margins(size: int, origin: int) -> tuple[int, int]:
    """How far a window reaches behind and ahead."""
    if holds_tracer([size, origin]):
        refuse("A size or an origin that depends on the data", "Loop over slices.")
    fail_where(size < 1, RuntimeError, "a window must have an entry")
    fail_where(not 0 <= (behind := size // 2 + origin) < size, ValueError, "invalid origin")
    return behind, size - 1 - behind


def extended(x: Any, widths: Any, mode: str, cval: Any) -> Any:
    if mode not in _MODES:
        refuse(f"The mode {mode!r}", f"Give one of {list(_MODES)}.")
    filling = cval if _MODES[mode] == "constant" else None
    return np.pad(x, widths, _MODES[mode], constant_values=filling)


def of_windows(
    reduce: Callable[[Any], Any], x: Any, size: int, axis: int, mode: str, cval: Any, origin: int
) -> Any:
    """``reduce`` takes lines with margins, and gives an entry for each window in them."""
    last, widths = x.ndim - 1, margins(size, origin)
    data, extents = parts(packed(x.swapaxes(axis, -1), last))
    if not data.size:
        return x.copy()
    # An empty selection has no entry to repeat, and no result to spoil.
    lines = data[..., : np.maximum(extents[-1].count, 1)] if extents[-1] else data
    padded = packed(extended(lines, [*[(0, 0)] * last, widths], mode, cval), last)
    found = reduce(resized(parts(padded)[0], last, data.shape[-1] + size - 1))
    return ragged(found, extents).swapaxes(axis, -1)


def along_each(function: Any, x: Any, axes: Any, **options: Any) -> Any:
    """A separable filter, whose options are for all axes or for each."""
    x = any_length(x).copy()
    axes = axes_of(x, axes)
    per_axis = (
        own if isinstance(own, list | tuple | np.ndarray) else [own] * len(axes)
        for own in options.values()
    )
    for axis, *values in zip(axes, *per_axis, strict=True):
        x = function(x, axis=axis, **dict(zip(options, values, strict=True)))
    return x


def means(lines: Any, size: int) -> Any:
    """From a running total, as in SciPy, where a NaN therefore spoils all that follows it."""
    first = lines[..., :size].sum(-1, keepdims=True)
    return np.concatenate([first, lines[..., size:] - lines[..., :-size]], -1).cumsum(-1) / size


def extremes(choose: np.ufunc, lines: Any, size: int) -> Any:
    """Each pass doubles the windows."""
    covered = 1
    while step := min(covered, size - covered):
        lines, covered = choose(lines[..., :-step], lines[..., step:]), covered + step
    return lines


def long_ranks(line: np.ndarray, rank: int, size: int) -> np.ndarray:
    """SciPy leaves open what NaN does, so it is not shown any."""
    if not (is_nan := np.isnan(line)).any():
        return theirs.rank_filter(line, rank, size)[size // 2 :][: len(line) - size + 1]
    found = long_ranks(np.where(is_nan, 0, line), rank, size)
    return np.where(extremes(np.maximum, is_nan, size), np.nan, found)
