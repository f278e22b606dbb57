"""Sums of a series with sliding weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import filled, packed, parts
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._ir.graph import Reach
from dasklinalg._library.common import with_ndim
from dasklinalg._library.delegation import by_numpy, may_delegate

#: The terms of a longer kernel go into a loop, which stores the sums once for several of them.
_MOST_UNROLLED, _TERMS_AT_A_TIME = 16, 8
#: Of all products. From so many on, NumPy is as fast, and its arrays stay in the cache for longer.
_LEAST_DELEGATED = 40_000
_MODES: dict[Any, str] = {0: "valid", 1: "same", 2: "full"}


def _stretch(x: Any, start: Any, length: int) -> Any:
    """``x[..., start : start + length]``, which is known to lie within the array."""
    if isinstance(start, int):
        return x[..., start : start + length]
    reaches = tuple(Reach(0, 1, axis) for axis in range(x.ndim))
    indices = (*[None] * (x.ndim - 1), start)
    return Part((*x.shape[:-1], length), reaches, indices).taken_from(x)


def _sum_of_terms(count: int, term: Callable[[Any], Any]) -> Any:
    first = term(0)
    # The check of integers for overflow is a write, which this loop would not carry.
    if count <= _MOST_UNROLLED or first.dtype.kind in "iu":
        return sum(map(term, range(1, count)), first)
    iterations, left = divmod(count - 1, _TERMS_AT_A_TIME)

    def with_more(iteration: Any, total: Any) -> Any:
        start = 1 + left + _TERMS_AT_A_TIME * iteration
        return [sum((term(start + i) for i in range(_TERMS_AT_A_TIME)), total)]

    return for_each(iterations, with_more, [sum(map(term, range(1, 1 + left)), first)])[0]


def sliding_sums(x: Any, weights: Any) -> Any:
    """``x[..., i : i + len(weights)] @ weights``, for each ``i`` at which that fits."""
    length = x.shape[-1] - len(weights) + 1
    return _sum_of_terms(len(weights), lambda i: _stretch(x, i, length) * _stretch(weights, i, 1))


def _full_convolution(a: Any, v: Any) -> Any:
    """Of the capacities, for packed vectors."""
    series, kernel = sorted((a, v), key=lambda x: -len(parts(x)[0]))
    weights = filled(kernel, 0)
    margin, length = len(weights) - 1, len(parts(series)[0]) + len(weights) - 1
    padded = np.pad(filled(series, 0), margin)
    is_present = np.pad(filled(np.ones_like(series, bool), False), margin)
    has_weight = filled(np.ones_like(kernel, bool), False)

    def term(i: Any) -> Any:
        product = _stretch(padded, margin - i, length) * _stretch(weights, i, 1)
        # A zero that stands for no entry would make NaN of a factor that is not finite.
        counts = _stretch(is_present, margin - i, length) & _stretch(has_weight, i, 1)
        return np.where(counts, product, np.zeros((), product.dtype))

    return _sum_of_terms(len(weights), term)


def _of_copies(a: np.ndarray, v: np.ndarray, mode: Any = "full") -> np.ndarray:
    """The order of the sums in BLAS may depend on where in a block an item lies."""
    return np.convolve(a.copy(), v.copy(), mode)


def _convolved(a: Any, v: Any, mode: str, leans_right: Any = False) -> Any:
    """With an even kernel, the part that is the ``"same"`` cannot lie in the very middle."""
    if a.ndim != 1 or v.ndim != 1:
        raise ValueError("a convolution takes vectors")
    mode = _MODES.get(mode, mode)
    if mode not in _MODES.values():
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    shorter, longer = np.minimum(a.size, v.size), np.maximum(a.size, v.size)
    fail_where(shorter == 0, ValueError, "a convolution takes no empty vector")
    fewest, most = sorted(len(parts(x)[0]) for x in (a, v))
    dtype, is_fixed = np.result_type(a.dtype, v.dtype), not holds_tracer([a.size, v.size])
    if fewest * most >= _LEAST_DELEGATED and dtype.kind in "fc" and may_delegate():
        factors = [x.astype(dtype) for x in (a, v)]
        if is_fixed and mode == "valid":
            valid = functools.partial(_of_copies, mode=mode)
            return by_numpy("np.convolve", valid, factors, most - fewest + 1, dtype)
        sums = by_numpy("np.convolve", _of_copies, factors, most + fewest - 1, dtype)
    elif is_fixed and mode == "valid":
        kernel, series = sorted((parts(a)[0], parts(v)[0]), key=len)
        return sliding_sums(series, kernel[::-1])
    else:
        sums = _full_convolution(packed(a, 0), packed(v, 0))
    if mode == "full":
        return sums[: longer + shorter - 1]
    if mode == "valid":
        return sums[shorter - 1 : longer]
    start = (shorter - 1 + leans_right) // 2
    return sums[start : start + longer]


@implements(np.convolve, padding=Padding.OWN)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _convolved(with_ndim(a, 1), with_ndim(v, 1), mode)


@implements(np.correlate, padding=Padding.OWN)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = any_length(a), any_length(v)
    return _convolved(a, v[::-1].conj(), mode, leans_right=a.size < v.size)
