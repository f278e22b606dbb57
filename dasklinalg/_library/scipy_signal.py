"""Of `scipy.signal`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.signal as theirs

from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.ragged import counting
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled
from dasklinalg._library import peaks, recursive_filters, welch  # noqa: F401
from dasklinalg._library.common import floating, is_rejected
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
