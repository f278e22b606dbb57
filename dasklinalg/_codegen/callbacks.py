"""Running a callback for the active items among some, in either lowering."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dasklinalg._ir.callbacks import Callback, Function


def run_for_active(
    callback: Callback,
    function: Function,
    is_active: np.ndarray,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
) -> None:
    """An input has a row for each item, or one for all. Inactive items get zeros."""
    rows = is_active.nonzero()[0]
    is_one_for_all = callback.is_pure and all(len(x) == 1 for x in inputs)
    if len(rows) == len(is_active) and not is_one_for_all:
        function(inputs, outputs)
        return
    count = 1 if is_one_for_all else len(rows)
    parts = [np.empty((count, *shape), dtype) for shape, dtype in callback.outputs]
    if len(rows):
        function([x if len(x) == 1 else x.take(rows, 0) for x in inputs], parts)
    for output, part in zip(outputs, parts, strict=True):
        output.fill(0)
        output[rows] = part
