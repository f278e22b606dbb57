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
    count = np.count_nonzero(is_active)
    is_one_for_all = callback.is_pure and max(map(len, inputs), default=1) == 1
    if count == len(is_active) and not is_one_for_all:
        function(inputs, outputs)
        return
    rows = is_active.nonzero()[0]
    parts = [np.empty((1 if is_one_for_all else count, *x.shape[1:]), x.dtype) for x in outputs]
    if count:
        function([x if len(x) == 1 else x[rows] for x in inputs], parts)
    for output, part in zip(outputs, parts, strict=True):
        output.fill(0)
        output[rows] = part
