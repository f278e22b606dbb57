"""A block of windows as it lies in a graph, where a bare view would cost all its windows."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array
from dasklinalg._common.parcels import Portable
from dasklinalg._inputs.layouts import Layout, image_behind


class Patch(Portable):
    """Holds a view, but is weighed and pickled as the part of the image that lies behind it."""

    def __init__(self, windows: Array) -> None:
        self.windows = windows

    def _images(self) -> list[tuple[Array, Layout]]:
        """Of the data and of any mask, whose layouts may differ."""
        mask = np.ma.getmask(self.windows)
        data = self.windows.data if np.ma.isMaskedArray(self.windows) else self.windows
        return [image_behind(view) for view in (data, mask) if view is not np.ma.nomask]

    def __sizeof__(self) -> int:
        return sum(image.nbytes for image, _ in self._images())

    def __getstate__(self) -> list[tuple[Array, bytes]]:
        return [(image, pickle.dumps(layout)) for image, layout in self._images()]

    def __setstate__(self, images: list[tuple[Array, bytes]]) -> None:
        data, *masks = (pickle.loads(layout).view(image) for image, layout in images)
        self.windows = np.ma.array(data, mask=masks[0]) if masks else data


def opened(block: Any) -> Any:
    """The windows of a patch, and any other block as it is."""
    # Blockwise wraps a block in one list for each core axis.
    if isinstance(block, list):
        return list(map(opened, block))
    return block.windows if isinstance(block, Patch) else block


def call_opened(task: Callable[..., Any], place: Any, *blocks: Any) -> Any:
    return task(place, *map(opened, blocks))
