"""The copy that a lazy call takes of an array in memory, which its owner may go on to change."""

from __future__ import annotations

import mmap

import numpy as np

from dasklinalg._common.devices import Array
from dasklinalg._inputs.layouts import image_behind
from dasklinalg._inputs.ownership import lenders


def snapshot(array: Array) -> Array:
    """It has the array's layout, and no more memory than lies behind a broadcast or a window.

    A memory map stands for a file, and is not read.
    """
    if np.ma.isMaskedArray(array):
        return np.ma.array(snapshot(array.data), mask=snapshot(np.asarray(array.mask)))
    if not array.size or any(isinstance(x, mmap.mmap) for x in lenders(array)):
        return array
    if array.flags.c_contiguous:
        return array.copy()
    image, layout = image_behind(array)
    return layout.view(image.copy())
