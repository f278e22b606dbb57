"""Whether dask arrays are no more than blocks in this process's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import MaterializedLayer

from dasklinalg._inputs.patches import opened


def blocks_at_hand(operands: Sequence[da.Array | complex]) -> dict[Any, Any] | None:
    """The blocks by their keys, if the operands' graphs hold nothing but NumPy arrays."""
    blocks: dict[Any, Any] = {}
    for operand in (x for x in operands if isinstance(x, da.Array)):
        if len(operand.dask.layers) != 1:
            return None
        (layer,) = operand.dask.layers.values()
        if not isinstance(layer, MaterializedLayer) or len(layer) != operand.npartitions:
            return None
        # The results of blocks on a GPU could not be written into NumPy arrays.
        if not all(isinstance(opened(block), np.ndarray) for block in layer.mapping.values()):
            return None
        blocks.update(layer.mapping)
    return blocks
