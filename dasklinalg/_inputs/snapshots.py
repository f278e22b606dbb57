"""The copy that a lazy call takes of an array in memory, which its owner may go on to change."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from dasklinalg._devices import Array
from dasklinalg._inputs.layouts import image_behind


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
    image, layout = image_behind(array)
    return layout.view(image.copy())


def _is_mapped(owner: Any) -> bool:
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner is not None
