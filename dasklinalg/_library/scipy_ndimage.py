"""Of `scipy.ndimage`: filters, and the labels of a series. SciPy itself gives the weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage as theirs
from numpy.lib.stride_tricks import sliding_window_view

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, known_array, lifted
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import check_lengths, in_double_precision, private
from dasklinalg._library.convolution import sliding_sums
from dasklinalg._library.delegation import by_numpy, may_delegate
from dasklinalg._library.windows import (
    along_each,
    extended,
    extremes,
    long_ranks,
    margins,
    means,
    of_windows,
)

#: Of all windows together. SciPy updates a heap instead, which is faster on more.
_MOST_SORTED = 1 << 16
_NO_ORDER = "complex numbers have no order"


def _refuse_output(output: Any) -> None:
    if output is not None:
        refuse("The option output", "Convert the input with astype, or assign the result.")


def _dtype_of_sums(x: Any, weights: Any) -> Any:
    if x.dtype.kind not in "fc":
        # SciPy cuts each sum off, so its last bit would decide between two integers.
        refuse("An array of integers", "Convert it with astype(float).")
    return np.result_type(x.dtype, np.complex64) if weights.dtype.kind == "c" else x.dtype


def _weighted(
    is_reversed: bool,
    input: Any,
    weights: Any,
    *,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    """A term for each weight. SciPy leaves out those that are nearly zero, even against NaN."""
    x, weights = lifted(input), known_array(weights)
    fail_where(weights.ndim != x.ndim, RuntimeError, "the weights must have the axes of the input")
    widths = list(map(margins, weights.shape, np.broadcast_to(origin, x.ndim).tolist()))
    weights = np.flip(weights) if is_reversed else weights.conj()
    dtype, x = _dtype_of_sums(x, weights), in_double_precision(x)
    total = np.zeros_like(x)
    padded = extended(x, [own[:: -1 if is_reversed else 1] for own in widths], mode, cval)
    for place in np.ndindex(weights.shape):
        counts = abs(weights[place]) > np.finfo(float).eps
        if holds_tracer(counts) or counts:
            window = padded[tuple(slice(i, i + n) for i, n in zip(place, x.shape, strict=True))]
            term = window * weights[place]
            total = total + (np.where(counts, term, 0) if holds_tracer(counts) else term)
    return total.astype(dtype)


implements(theirs.correlate)(functools.partial(_weighted, False))
implements(theirs.convolve)(functools.partial(_weighted, True))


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
    dtype = _dtype_of_sums(x, weights)
    sums = functools.partial(sliding_sums, weights=weights)
    return of_windows(sums, x, len(weights), axis, mode, cval, origin).astype(dtype)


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
        return of_windows(own, in_double_precision(x), size, axis, mode, cval, origin).astype(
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
        return along_each(if_wide, input, axes, size=size, mode=mode, cval=cval, origin=origin)


_register_separable("uniform", means)
_register_separable("maximum", functools.partial(extremes, np.maximum))
_register_separable("minimum", functools.partial(extremes, np.minimum))


@implements(*private(theirs, "_filters._min_or_max_filter"), padding=Padding.OWN)
def _eroded_or_dilated(input: Any, size: Any, *others: Any, axes: Any = None) -> Any:
    """For `grey_opening` and its like, whose own Python is traced."""
    footprint, structure, output, mode, cval, origin, is_minimum = others
    if not (footprint is structure is output is None):
        refuse("A footprint, a structure or an output", "Give a size alone.")
    function = theirs.minimum_filter if is_minimum else theirs.maximum_filter
    return apply(
        function, [input, size], {"mode": mode, "cval": cval, "origin": origin, "axes": axes}
    )


@like_a_users
def _repeated(once: Callable[[Any], Any], x: Any, count: int) -> Any:
    """A count below 1 means until nothing changes."""
    for _ in range(max(count, 1)):
        before, x = x, once(x)
    while count < 1 and (x != before).any():
        before, x = x, once(x)
    return x


@implements(*private(theirs, "_morphology._binary_erosion"), padding=Padding.OWN)
def _binary_erosion(input: Any, structure: Any, iterations: int, mask: Any, *others: Any) -> Any:
    """For `binary_closing` and its like, whose own Python is traced."""
    (output, border, origin, is_dilation, _, axes), x = others, any_length(input)
    _refuse_output(output)
    if holds_tracer(structure) or axes not in (None, tuple(range(x.ndim))):
        refuse("A structure that depends on the data, or a choice of axes,", "Loop over slices.")
    if structure is None:
        structure = theirs.generate_binary_structure(x.ndim, 1)
    structure = np.asarray(structure, bool)
    fail_where(x.dtype.kind == "c", TypeError, "complex numbers have no morphology")
    fail_where(structure.ndim != x.ndim, RuntimeError, "the structure must have the input's axes")
    if mask is not None:
        check_lengths(any_length(mask).shape, x.shape, "the mask has another shape", RuntimeError)
    widths = list(map(margins, structure.shape, np.broadcast_to(origin, x.ndim).tolist()))

    def once(x: Any) -> Any:
        for axis in range(x.ndim):
            x = packed(x, axis)
        padded = np.pad(filled(x, bool(border)), widths, constant_values=bool(border))
        data, extents = parts(x)
        found = np.full_like(data, not is_dilation)
        for place in np.argwhere(structure):
            window = padded[tuple(map(slice, place, place + data.shape))]
            found = found | window if is_dilation else found & window
        found = ragged(found, extents)
        return found if mask is None else np.where(mask, found, x)

    return _repeated(once, x != 0, iterations)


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
            function = functools.partial(long_ranks, rank=rank, size=size)
            return by_numpy("ndimage.rank_filter", function, [line], len(line) - size + 1, x.dtype)
        ordered = np.sort(sliding_window_view(line, size))
        return np.where(np.isnan(ordered[:, -1]), ordered[:, -1], ordered[:, rank])

    return of_windows(ranked, x, size, 0, mode, cval, origin)


@implements(theirs.median_filter, padding=Padding.OWN)
def _median_filter(
    input: Any, size: Any, *, mode: str = "reflect", cval: Any = 0.0, origin: int = 0
) -> Any:
    return _rank_filter(input, np.prod(size) // 2, size, mode=mode, cval=cval, origin=origin)


@implements(theirs.percentile_filter, padding=Padding.OWN)
def _percentile_filter(
    input: Any, percentile: Any, size: Any, *, mode: str = "reflect", cval: Any = 0, origin: int = 0
) -> Any:
    percentile, count = percentile + 100 * (percentile < 0), np.prod(size)
    fail_where((percentile < 0) | (percentile > 100), RuntimeError, "invalid percentile")
    rank = np.minimum(np.trunc(count * percentile / 100), count - 1).astype(int)
    return _rank_filter(input, rank, size, mode=mode, cval=cval, origin=origin)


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

    return along_each(if_wide, input, axes, sigma=sigma, order=order, mode=mode, radius=radius)
