"""Sorting and selecting along the last axis, to the same results as in a kernel.

NumPy's default sort and its partition are many times as fast as its stable sort. But they leave the
order of ties open, which shows in an argsort and in the signs of zeros, so that is settled here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._common.devices import Array
from dasklinalg._ir.graph import Step

#: Up to this length of a line, or this size of all, a stable argsort takes less time than keys.
_SHORT_LINE, _FEW_ENTRIES = 16, 400
#: From this length on, a few calls for each line take less time than a few passes over all.
_LONG_LINE = 1000
#: From this length on, it takes little of a sort's time to look at a sample of each line.
_SAMPLED_LINE, _SAMPLE_SIZE = 20_000, 64
_SIGN_BIT = -(1 << 63)


def ordered(xp: Any, step: Step, x: Array) -> Array:
    """The result of a ``sort`` or an ``argsort``."""
    if step.kind == "argsort":
        is_partial = step.detail and xp is np
        return np.argpartition(x, step.detail) if is_partial else argsort(xp, x)
    if xp is not np:
        return _with_signed_zeros(xp, xp.sort(x, axis=-1, kind="stable"), x, xp.arange(x.shape[-1]))
    sort_into(step, x, out := np.empty(x.shape, x.dtype))
    return out


def sort_into(step: Step, x: np.ndarray, out: np.ndarray) -> None:
    if step.detail:
        out[...] = x
        out.partition(step.detail)
    elif x.dtype.kind == "f" and x.shape[-1] >= _SAMPLED_LINE:
        for index in np.ndindex(out.shape[:-1]):
            _sort_numbers(np.broadcast_to(x, out.shape)[index], out[index])
    else:
        _sort_all(x, out)


def _sort_numbers(line: np.ndarray, out: np.ndarray) -> None:
    """A sparse selection is mostly the NaN that pads it."""
    sample = line[:: len(line) // _SAMPLE_SIZE]
    if 4 * np.count_nonzero(np.isnan(sample)) > 3 * len(sample):
        line = line[~np.isnan(line)]
        out[len(line) :] = np.nan
    _sort_all(line, out[: len(line)])


def _sort_all(x: np.ndarray, out: np.ndarray) -> None:
    out[...] = x
    # Complex numbers that are equal may differ in the sign of either part.
    out.sort(kind="stable" if x.dtype.kind == "c" else None)
    if x.dtype.kind != "f":
        return
    bits, sign_bit = _bits(x)
    if bits.min(initial=0) != sign_bit:
        return
    if x.shape[-1] < _LONG_LINE:
        out[...] = _with_signed_zeros(np, out, x, np.arange(x.shape[-1]))
        return
    # Rounding makes negative zeros, so they are common enough to deserve a quicker way.
    for index in np.ndindex(x.shape[:-1]):
        line, zero = out[index], x.dtype.type(0)
        zeros = line[line.searchsorted(zero) : line.searchsorted(zero, "right")]
        zeros[:] = 0.0
        zeros[: np.count_nonzero(bits[index] == sign_bit)] = -0.0


def _bits(x: Array) -> tuple[Array, int]:
    """As integers, and the sign bit of those."""
    return x.view(f"i{x.dtype.itemsize}"), -(1 << 8 * x.dtype.itemsize - 1)


def _with_signed_zeros(xp: Any, found: Array, x: Array, ranks: Array) -> Array:
    """The entries that were found for these ranks in ``x``, where negative zeros come first."""
    if x.dtype.kind != "f":
        return found
    bits, sign_bit = _bits(x)
    negatives = ((bits < 0) & ~xp.isnan(x)).sum(axis=-1, keepdims=True)
    magnitudes = _bits(found)[0] & ~sign_bit
    return xp.where(ranks < negatives, magnitudes | sign_bit, magnitudes).view(x.dtype)


def ranked(xp: Any, step: Step, x: Array, shares: Array) -> Array:
    x = xp.broadcast_to(x, (max(len(x), len(shares)), *x.shape[1:]))
    is_nan = xp.isnan(x)
    counts = x.shape[-1] - (is_nan if is_nan.any() else is_nan[..., :1]).sum(-1, keepdims=True)
    last = xp.maximum(counts - 1, 0)
    ranks = xp.minimum(xp.maximum((shares * last).astype(np.int64), 0), last)
    pairs = xp.concatenate([ranks, xp.minimum(ranks + 1, last)], -1)
    found = _selected(x, pairs) if xp is np else xp.take_along_axis(xp.sort(x), pairs, -1)
    if (found == 0).any():
        found = _with_signed_zeros(xp, found, x, pairs)
    counts = xp.broadcast_to(counts, ranks.shape).astype(x.dtype)
    return xp.concatenate([found, counts], -1).reshape(*x.shape[:-1], 3, -1).swapaxes(-1, -2)


def _selected(x: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each line, ``pairs`` has some ranks, and then for each the same or the next."""
    found, count = np.empty(pairs.shape, x.dtype), pairs.shape[-1] // 2
    for index in np.ndindex(x.shape[:-1]):
        line, ranks = x[index].copy(), pairs[index].tolist()
        # NumPy's partition is several times as slow for two ranks as for one.
        for i in range(count):
            line.partition(ranks[i])
            found[index][i::count] = line[ranks[i]], np.fmin.reduce(line[ranks[count + i] :])
    return found


def argsort(xp: Any, x: Array) -> Array:
    """It is stable."""
    is_small = x.size <= _FEW_ENTRIES or x.shape[-1] <= _SHORT_LINE
    # NumPy's stable sort of narrow integers is a radix sort.
    if xp is not np or is_small or x.dtype.char not in "fdiIlLqQ":
        return x.argsort(-1, "stable") if xp is np else xp.argsort(x, axis=-1, kind="stable")
    if x.shape[-1] >= _LONG_LINE and (length := _unpadded_length(x)) < x.shape[-1]:
        order = np.broadcast_to(np.arange(x.shape[-1]), x.shape).copy()
        order[..., :length] = argsort(np, x[..., :length])
        return order
    # The last bits of each key give way to its place, so that a plain sort orders both.
    keys, length = _integer_keys(x), x.shape[-1]
    last_bits = (1 << (length - 1).bit_length()) - 1
    keys &= ~last_bits
    keys |= np.arange(length)
    keys.sort()
    lines = keys.reshape(-1, length)
    may_tie = ((lines[:, 1:] ^ lines[:, :-1]).view(np.uint64) <= last_bits).any()
    keys &= last_bits
    if may_tie and not (x.dtype.itemsize == 4 and last_bits < 1 << 20):
        # Values that differ in those bits alone may still be out of order.
        values = x.take(lines + np.arange(0, x.size, length)[:, None], mode="clip")
        for i in (values[:, 1:] < values[:, :-1]).any(1).nonzero()[0]:
            lines[i] = lines[i, values[i].argsort(kind="stable")]
    return keys


def _unpadded_length(x: np.ndarray) -> int:
    """Beyond it all lines have only what is sorted last, as a packed selection has."""

    def has_entry(part: np.ndarray) -> Array:
        is_early = ~np.isnan(part) if x.dtype.kind == "f" else part < np.iinfo(x.dtype).max
        return is_early.reshape(-1, part.shape[-1]).any(axis=0)

    if has_entry(x[..., -1:])[0]:
        return x.shape[-1]
    return int(np.flatnonzero(has_entry(x)).max(initial=0)) + 1


def _integer_keys(x: np.ndarray) -> np.ndarray:
    """They are equal for equal values, and never in the other order."""
    with np.errstate(invalid="ignore"):
        # Adding zero clears the sign of a zero.
        doubles = np.add(x, 0.0, dtype=np.float64, order="C")
    doubles[np.isnan(doubles)] = np.nan
    keys = doubles.view(np.int64)
    # The bits of a negative number count away from zero.
    flipped = keys >> 63
    flipped &= ~_SIGN_BIT
    keys ^= flipped
    return keys
