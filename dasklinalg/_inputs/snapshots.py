"""The copy that a lazy call takes of an array in memory, which its owner may go on to change."""

from __future__ import annotations

import math
import mmap
from typing import Any

import numpy as np

from dasklinalg._devices import Array, array_module


def snapshot(array: Array) -> Array:
    """It has the array's layout, and no more memory than lies behind a broadcast or a window.

    A memory map stands for a file, and is not read.
    """
    if np.ma.isMaskedArray(array):
        return np.ma.array(snapshot(array.data), mask=snapshot(np.asarray(array.mask)))
    if not array.size or _is_mapped(array):
        return array
    if array.flags.c_contiguous:
        return array.copy()
    as_strided = array_module(array).lib.stride_tricks.as_strided
    flips = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)
    forward = array[flips]
    lengths, steps, runs = _runs(forward)
    copy = as_strided(forward, lengths[::-1], steps[::-1]).copy()
    strides = [
        stride // steps[runs[axis]] * copy.strides[-1 - runs[axis]] if axis in runs else 0
        for axis, stride in enumerate(forward.strides)
    ]
    return as_strided(copy, array.shape, strides)[flips]


def _runs(array: Array) -> tuple[list[int], list[int], dict[int, int]]:
    """The lengths and strides of the memory behind an array, innermost first, and which of these
    each axis runs along. A window and its position run along the same."""
    lengths: list[int] = []
    steps: list[int] = []
    runs = {}
    for stride, length, axis in sorted(
        zip(array.strides, array.shape, range(array.ndim), strict=True)
    ):
        if not stride or length == 1:
            continue
        if steps:
            step = math.gcd(stride, steps[-1])
            merged = (steps[-1] * (lengths[-1] - 1) + stride * (length - 1)) // step + 1
        if steps and merged < lengths[-1] * length:
            lengths[-1], steps[-1] = merged, step
        else:
            lengths.append(length)
            steps.append(stride)
        runs[axis] = len(steps) - 1
    return lengths, steps, runs


def _is_mapped(owner: Any) -> bool:
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner is not None
