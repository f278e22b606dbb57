"""Of `scipy.ndimage`: filters, and the labels of a series. SciPy itself gives the weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage as theirs
from numpy.lib.stride_tricks import sliding_window_view

from dasklinalg._frontend.tracers.arranging import axes_of
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged, resized
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import in_double_precision
from dasklinalg._library.convolution import sliding_sums
from dasklinalg._library.delegation import by_numpy, may_delegate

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
#: Of all windows together. SciPy updates a heap instead, which is faster on more.
_MOST_SORTED = 1 << 16
_NO_ORDER = "complex numbers have no order"


def _of_windows(
    reduce: Callable[[Any], Any], x: Any, size: int, axis: int, mode: str, cval: Any, origin: int
) -> Any:
    """``reduce`` takes lines with margins, and gives an entry for each window in them."""
    if mode not in _MODES:
        refuse(f"The mode {mode!r}", f"Give one of {list(_MODES)}.")
    if holds_tracer([size, origin]):
        refuse("A size or an origin that depends on the data", "Loop over slices.")
    fail_where(size < 1, RuntimeError, "a window must have an entry")
    fail_where(not 0 <= (before := size // 2 + origin) < size, ValueError, "invalid origin")
    last = x.ndim - 1
    data, extents = parts(packed(x.swapaxes(axis, -1), last))
    if not data.size:
        return x.copy()
    # An empty selection has no entry to repeat, and no result to spoil.
    lines = data[..., : np.maximum(extents[-1].count, 1)] if extents[-1] else data
    filling = cval if _MODES[mode] == "constant" else None
    widths = [(0, 0)] * last + [(before, size - 1 - before)]
    padded = packed(np.pad(lines, widths, _MODES[mode], constant_values=filling), last)
    found = reduce(resized(parts(padded)[0], last, data.shape[-1] + size - 1))
    return ragged(found, extents).swapaxes(axis, -1)


def _along_each(function: Any, x: Any, axes: Any, **options: Any) -> Any:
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


def _refuse_output(output: Any) -> None:
    if output is not None:
        refuse("The option output", "Convert the input with astype, or assign the result.")


@implements(theirs.correlate1d, padding=Padding.OWN)
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    _refuse_output(output)
    x, weights = any_length(input), lifted(in_double_precision(weights)).conj()
    fail_where(weights.ndim != 1, RuntimeError, "the weights must be a vector")
    if x.dtype.kind not in "fc":
        # SciPy cuts each sum off, so its last bit would decide between two integers.
        refuse("An array of integers", "Convert it with astype(float).")
    dtype = np.result_type(x.dtype, np.complex64) if weights.dtype.kind == "c" else x.dtype
    sums = functools.partial(sliding_sums, weights=weights)
    return _of_windows(sums, x, len(weights), axis, mode, cval, origin).astype(dtype)


@implements(theirs.convolve1d, padding=Padding.OWN)
def _convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    weights = lifted(in_double_precision(weights))[::-1].conj()
    return correlate1d(input, weights, axis, output, mode, cval, len(weights) % 2 - 1 - origin)


def _means(lines: Any, size: int) -> Any:
    """From a running total, as in SciPy, where a NaN therefore spoils all that follows it."""
    first = lines[..., :size].sum(-1, keepdims=True)
    return np.concatenate([first, lines[..., size:] - lines[..., :-size]], -1).cumsum(-1) / size


def _extremes(choose: np.ufunc, lines: Any, size: int) -> Any:
    """Each pass doubles the windows."""
    covered = 1
    while step := min(covered, size - covered):
        lines, covered = choose(lines[..., :-step], lines[..., step:]), covered + step
    return lines


def _register_separable(name: str, reduce: Callable[..., Any]) -> None:
    @implements(getattr(theirs, f"{name}_filter1d"), padding=Padding.OWN)
    def along_one(
        input: Any,
        size: int,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: int = 0,
    ) -> Any:
        _refuse_output(output)
        x, own = any_length(input), functools.partial(reduce, size=size)
        fail_where(name != "uniform" and x.dtype.kind == "c", TypeError, _NO_ORDER)
        return _of_windows(own, in_double_precision(x), size, axis, mode, cval, origin).astype(
            x.dtype
        )

    def if_wide(x: Any, size: int, **options: Any) -> Any:
        return along_one(x, size, **options) if holds_tracer(size) or size > 1 else x

    @implements(getattr(theirs, f"{name}_filter"), padding=Padding.OWN)
    def along_several(
        input: Any,
        size: Any = 3 if name == "uniform" else None,
        *,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        axes: Any = None,
    ) -> Any:
        fail_where(size is None, RuntimeError, "no size is given")
        return _along_each(if_wide, input, axes, size=size, mode=mode, cval=cval, origin=origin)


_register_separable("uniform", _means)
_register_separable("maximum", functools.partial(_extremes, np.maximum))
_register_separable("minimum", functools.partial(_extremes, np.minimum))


def _long_ranks(line: np.ndarray, rank: int, size: int) -> np.ndarray:
    """SciPy leaves open what NaN does, so it is not shown any."""
    if not (is_nan := np.isnan(line)).any():
        return theirs.rank_filter(line, rank, size)[size // 2 :][: len(line) - size + 1]
    found = _long_ranks(np.where(is_nan, 0, line), rank, size)
    return np.where(_extremes(np.maximum, is_nan, size), np.nan, found)


@implements(theirs.rank_filter, padding=Padding.OWN)
def _rank_filter(
    input: Any, rank: int, size: Any, *, mode: str = "reflect", cval: Any = 0.0, origin: int = 0
) -> Any:
    if (x := any_length(input)).ndim != 1:
        refuse("An array that is no vector", "Take the ranks of a sliding_window_view.")
    (size,) = np.ravel(size).tolist()
    fail_where(x.dtype.kind == "c", TypeError, _NO_ORDER)
    fail_where(not -size <= rank < size, RuntimeError, "the rank is not within the window")

    def ranked(line: Any) -> Any:
        if len(line) * size > _MOST_SORTED and x.dtype.char in "fd" and may_delegate():
            function = functools.partial(_long_ranks, rank=rank, size=size)
            return by_numpy("ndimage.rank_filter", function, [line], len(line) - size + 1, x.dtype)
        ordered = np.sort(sliding_window_view(line, size))
        return np.where(np.isnan(ordered[:, -1]), ordered[:, -1], ordered[:, rank])

    return _of_windows(ranked, x, size, 0, mode, cval, origin)


@implements(theirs.median_filter, padding=Padding.OWN)
def _median_filter(
    input: Any, size: Any, *, mode: str = "reflect", cval: Any = 0.0, origin: int = 0
) -> Any:
    return _rank_filter(input, np.prod(size) // 2, size, mode=mode, cval=cval, origin=origin)


@implements(theirs.label, padding=Padding.OWN)
def _label(input: Any, structure: Any = None) -> tuple[Any, Any]:
    if (x := any_length(input)).ndim != 1 or holds_tracer(structure):
        refuse("Anything but a series, with a fixed structure,", "Call it with backend='python'.")
    fail_where(x.dtype.kind == "c", TypeError, "complex numbers cannot be labelled")
    are_joined = theirs.label([1, 1], structure)[1] == 1
    is_set, extents = filled(x := packed(x != 0, 0), False), parts(x)[1]
    starts = is_set & ~np.pad(is_set, (1, 0))[:-1] if are_joined else is_set
    labels = np.where(is_set, starts.cumsum(), 0).astype(np.int32)
    return ragged(labels, extents), starts.sum().as_python()


@implements(theirs.gaussian_filter1d, padding=Padding.OWN)
def _gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    *,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    radius: Any = None,
) -> Any:
    if holds_tracer(sigma):
        refuse("A sigma that depends on the data", "Compute the weights, and use np.convolve.")
    reach = int(truncate * sigma + 0.5) if radius is None else radius
    impulse = (np.arange(2 * reach + 1) == reach).astype(float)
    response = theirs.gaussian_filter1d(impulse, sigma, order=order, mode="constant", radius=reach)
    return correlate1d(input, response[::-1], axis, None, mode, cval)


@implements(theirs.gaussian_filter, padding=Padding.OWN)
def _gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    def if_wide(x: Any, sigma: Any, **options: Any) -> Any:
        is_wide = holds_tracer(sigma) or sigma > 1e-15
        return (
            _gaussian_filter1d(x, sigma, cval=cval, truncate=truncate, **options) if is_wide else x
        )

    return _along_each(if_wide, input, axes, sigma=sigma, order=order, mode=mode, radius=radius)
