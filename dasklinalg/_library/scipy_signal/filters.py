"""Smoothing, detrending and convolution."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.signal as theirs
from scipy.fft import next_fast_len

from dasklinalg._frontend.python.calls.functions import run
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.ragged import counting, parts
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled
from dasklinalg._library.common import floating, is_rejected
from dasklinalg._library.fourier import transformed
from dasklinalg._library.scipy_linalg import check_finite
from dasklinalg._library.scipy_ndimage import correlate1d


@implements(theirs.savgol_filter, padding=Padding.OWN)
def _savgol_filter(
    x: Any,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: Any = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: Any = 0.0,
) -> Any:
    if mode not in ("mirror", "constant", "nearest", "interp", "wrap"):
        raise modelled(
            ValueError("mode must be 'mirror', 'constant', 'nearest', 'wrap' or 'interp'.")
        )
    lines, half = floating(x).swapaxes(axis, -1), window_length // 2
    weights = theirs.savgol_coeffs(window_length, polyorder, deriv)[::-1]
    edge = "constant" if mode == "interp" else mode
    smooth = correlate1d(lines, weights, -1, None, edge, cval, window_length % 2 - 1)
    if mode == "interp":
        text = "window_length must be at most the length of x, if mode is 'interp'"
        fail_where(window_length > lines.shape[-1], ValueError, text)
        # Older releases of SciPy fit the ends with NumPy, where NaN flows.
        if is_rejected(theirs.savgol_filter, (math.nan,) * 3, 3, 1):
            check_finite(lines[..., :window_length])
            check_finite(lines[..., -window_length:])
        # Each end has the polynomial of the window that lies there.
        impulses = np.eye(window_length)
        responses = lifted(theirs.savgol_filter(impulses, window_length, polyorder, deriv))
        smooth[..., :half] = lines[..., :window_length] @ responses[:, :half]
        last = lines[..., -window_length:] @ responses[:, window_length - half :]
        smooth[..., lines.shape[-1] - half :] = last
    return (smooth / delta**deriv if deriv else smooth).swapaxes(axis, -1)


@implements(theirs.detrend, padding=Padding.OWN)
def _detrend(data: Any, axis: int = -1, type: str = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise modelled(ValueError("Trend type must be 'linear' or 'constant'."))
    lines = floating(data).swapaxes(axis, -1)
    left = lines - lines.mean(-1, keepdims=True)
    if type.startswith("l"):
        fail_where(lines.shape[-1] == 0, ValueError, "an empty series has no trend")
        check_finite(lines)
        times = counting(lines.shape[-1]) - (lines.shape[-1] - 1) / 2
        slope = (left * times).sum(-1, keepdims=True) / np.maximum((times * times).sum(), 0.5)
        left = (left - slope * times).astype(lines.dtype)
    return left.swapaxes(axis, -1)


def _full_by_transforms(a: Any, v: Any) -> Any:
    """Zeros may follow both, so the length of the transforms is fixed."""
    half = "" if "c" in (a.dtype.kind, v.dtype.kind) else "r"
    n = next_fast_len(len(parts(a)[0]) + len(parts(v)[0]) - 1, real=True)
    product = transformed(f"{half}fft", a, n) * transformed(f"{half}fft", v, n)
    return transformed(f"i{half}fft", product, n)


def _convolution(function: Any, in1: Any, in2: Any, mode: str = "full", **options: Any) -> Any:
    """SciPy's own is traced, but for selections, by whose lengths it would choose its method."""
    a, v = any_length(in1), any_length(in2)
    if (a.ndim, v.ndim) != (1, 1) or not holds_tracer([a.size, v.size]):
        return run(function, (in1, in2, mode), options)
    fail_where(mode not in ("full", "same", "valid"), ValueError, f"unknown mode {mode!r}")
    v = v[::-1].conj() if function is theirs.correlate else v
    shorter, longer = np.minimum(a.size, v.size), np.maximum(a.size, v.size)
    if (method := options.get("method", "auto")) == "auto":
        method = theirs.choose_conv_method(*(np.ones(len(parts(x)[0])) for x in (a, v)))
    fail_where(method not in ("fft", "direct"), ValueError, f"unknown method {method!r}")
    is_floating = np.result_type(a.dtype, v.dtype).kind in "fc"
    if function is theirs.fftconvolve:
        full = _full_by_transforms(a, v)
    elif method == "fft" and is_floating:
        fail_where(shorter == 0, IndexError, "a convolution takes no empty vector")
        full = _full_by_transforms(a, v).astype(np.result_type(a.dtype, v.dtype))
    else:
        full = np.convolve(a, v)
    start, count = {
        "full": (0, longer + shorter - 1),
        "same": ((v.size - 1) // 2, a.size),
        "valid": (shorter - 1, longer - shorter + 1),
    }[mode]
    return full[start : start + count * (shorter > 0)]


@implements(theirs.fftconvolve, padding=Padding.OWN)
def _fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    return _convolution(theirs.fftconvolve, in1, in2, mode, axes=axes)


@implements(theirs.convolve, padding=Padding.OWN)
def _convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return _convolution(theirs.convolve, in1, in2, mode, method=method)


@implements(theirs.correlate, padding=Padding.OWN)
def _correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return _convolution(theirs.correlate, in1, in2, mode, method=method)
