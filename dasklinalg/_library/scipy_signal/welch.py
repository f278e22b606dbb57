"""Cross spectra by Welch's method. SciPy's `welch`, `periodogram` and `coherence` are traced to it.

SciPy's own takes a transform for each segment, and cannot have a window whose length is data.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import scipy.signal as theirs

from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.elementwise import squared_magnitude
from dasklinalg._frontend.tracers.integers import assume, bounds_of
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    counting,
    extents_of,
    filled,
    packed,
    parts,
    ragged,
    resized,
    taken,
)
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import value_of
from dasklinalg._library.common import floating
from dasklinalg._library.fourier import frequencies, transformed

#: The windows that are sums of cosines, with the weights of those.
_COSINE_WINDOWS = {
    "boxcar": (1.0,),
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
}
_ON_LENGTHS = (
    *("add", "subtract", "multiply", "floor_divide", "minimum", "maximum"),
    *("where", "less", "less_equal"),
)


def _window(kind: Any, n: Any) -> Any:
    if not holds_tracer(n):
        return theirs.get_window(kind, n)
    weights = isinstance(kind, str) and _COSINE_WINDOWS.get(kind.removesuffix("_periodic"))
    if not weights:
        refuse(f"The window {kind!r} for a selection", f"Give one of {list(_COSINE_WINDOWS)}.")
    angles = counting(n) * (2 * math.pi / n)
    cosines = sum(weight * np.cos(k * angles) for k, weight in enumerate(weights) if k)
    return np.where(n == 1, 1.0, weights[0] + cosines + np.zeros_like(angles))


def _whole(n: Any) -> Any:
    return n.astype(np.int64) if holds_tracer(n) else int(n)


def _largest(*lengths: Any) -> Any:
    return functools.reduce(np.maximum, lengths) if holds_tracer(lengths) else max(lengths)


def _bounded(count: Any, n: Any, capacity: int) -> Any:
    """The count of segments, with its true bound if it follows from the length alone.

    With a width such as ``n // 4``, the usual bounds would make room for ``n`` of them.
    """
    if not (holds_tracer(count) and holds_tracer(n)):
        return count
    nodes = the_trace().nodes

    @functools.cache
    def for_each_length(number: int) -> Any:
        step = nodes[number].step
        if number == n.number:
            return np.arange(capacity + 1)
        if step.dtype.kind == "i" and len(bounds := set(bounds_of(value_of(number)))) == 1:
            return bounds.pop()
        if step.kind not in _ON_LENGTHS:
            raise LookupError
        return getattr(np, step.kind)(*map(for_each_length, step.inputs))

    try:
        with np.errstate(all="ignore"):
            return assume(count, 1, int(np.max(for_each_length(count.number))))
    except LookupError:
        return count


def _median(x: Any) -> Any:
    """Over the segments, without the bias that it has for a chi-squared distribution."""
    even = 2.0 + 2 * counting((x.shape[-2] - 1) // 2)
    bias = 1 + (1 / (even + 1) - 1 / even).sum()
    real = np.median(x.real, -2)
    return (real + 1j * np.median(x.imag, -2) if x.dtype.kind == "c" else real) / bias


@implements(theirs.csd, padding=Padding.OWN)
def _csd(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Any, Any]:
    fail_where(scaling not in ("density", "spectrum"), ValueError, f"unknown scaling {scaling!r}")
    fail_where(average not in ("mean", "median"), ValueError, f"unknown average {average!r}")
    fail_where(fs <= 0, ValueError, "fs must be positive")
    if callable(detrend):
        refuse("A function as detrend", "Give 'constant', 'linear' or False.")
    given = [any_length(own) for own in ([x] if y is x else [x, y])]
    dtype = np.result_type(*(own.dtype for own in given), np.complex64)
    series = [np.moveaxis(floating(own), axis, -1) for own in given]
    lengths = [own.shape[-1] for own in series]
    n = _largest(*lengths, 1)
    has_entries = (lengths[0] > 0) & (lengths[-1] > 0)

    def check(is_wrong: Any, text: str) -> None:
        fail_where(has_entries & is_wrong, ValueError, text)

    if isinstance(window, str | tuple):
        asked = 256 if nperseg is None else _whole(nperseg)
        check(asked < 1, "nperseg must be positive")
        width = np.clip(asked, 1, n) if holds_tracer([asked, n]) else min(_largest(asked, 1), n)
        window = _window(window, width)
    else:
        asked = width = (window := any_length(window)).shape[0]
        is_wrong = (window.ndim != 1) | (width > n) | (nperseg is not None and nperseg != width)
        check(is_wrong, "the window must have nperseg entries, and fit the series")
    nfft = width if nfft is None else _whole(nfft)
    check(nfft < width, "nfft must be at least nperseg")
    if noverlap is not None:
        check(_whole(noverlap) >= width, "noverlap must be less than nperseg")
    # Where a segment is shorter than was asked, it is the only one.
    hop = _largest(asked - (asked // 2 if noverlap is None else _whole(noverlap)), 1)
    capacity = max(1, *(parts(own)[0].shape[-1] for own in series))
    count = _bounded(_largest(n - asked, 0) // hop + 1, lengths[0], capacity)
    places, extents = parts(hop * counting(count)[:, None] + counting(width))
    is_half = return_onesided and series[0].dtype.kind != "c"

    def spectra(x: Any) -> Any:
        # Zeros follow the shorter of two series.
        data = resized(filled(packed(x, last := x.ndim - 1), 0, [last]), last, capacity)
        data = taken(data, places.ravel(), last).reshape(*data.shape[:-1], *places.shape)
        segments = ragged(data, [*extents_of(x)[:-1], *extents])
        segments = apply(theirs.detrend, [segments], {"type": detrend}) if detrend else segments
        return transformed("rfft" if is_half else "fft", segments * window, nfft)

    first, *second = map(spectra, series)
    products = first.conj() * second[0] if second else squared_magnitude(first)
    power = products.mean(-2) if average == "mean" else _median(products)
    scale = 1 / (fs * (abs(window) ** 2).sum() if scaling == "density" else abs(window.sum()) ** 2)
    if is_half:
        k = counting(nfft // 2 + 1)
        scale = np.where((k == 0) | (2 * k == nfft), 1, 2) * scale
    power = (power * scale).astype(dtype if second else np.finfo(dtype).dtype)
    found = frequencies(is_half, nfft, 1 / fs)
    if has_entries is not True:
        # With a fixed nperseg only a short series has fewer frequencies, as with a moving slice.
        count, (data, extents) = has_entries * power.shape[-1], parts(power)
        extent = Extent.first(lifted(count), data.shape[-1], not holds_tracer(asked))
        found = ragged(resized(parts(packed(found, 0))[0], 0, extent.capacity), [extent])
        power = ragged(parts(packed(power, data.ndim - 1))[0], [*extents[:-1], extent])
    return found, np.moveaxis(power, -1, axis)
