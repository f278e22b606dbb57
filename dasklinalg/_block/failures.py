"""Turning a block's info codes into a `BatchError`."""

from __future__ import annotations

import numpy as np

from dasklinalg._backends import Array
from dasklinalg._devices import to_host
from dasklinalg._errors import NON_FINITE, BatchError
from dasklinalg._problem import Problem

_LISTED_INDICES = 100


def can_raise(problem: Problem) -> bool:
    operation = problem.operation
    return operation.raises_on_non_finite or bool(operation.cause and not problem.allows_singular)


def raise_failures(
    function: str, problem: Problem, info: Array, origin: tuple[int, ...], sizes_known: bool
) -> None:
    """Raise if a matrix failed.

    ``info`` has the block's batch shape. ``origin`` is the batch index of its first matrix or,
    where sizes are unknown, the block's place in the grid of blocks.
    """
    operation = problem.operation
    if not (info.max() > 0 or (operation.raises_on_non_finite and info.min() < 0)):
        return

    info = to_host(info)
    failed = np.argwhere(info != 0 if operation.raises_on_non_finite else info > 0)
    listed = failed[:_LISTED_INDICES]
    code = int(info[tuple(listed[0])])
    if sizes_known:
        listed = listed + np.array(origin, dtype=np.intp)
    indices = [tuple(index) for index in listed.tolist()]

    if not sizes_known:
        place = f" at index {indices[0]} within block {origin} (chunk sizes are unknown)"
    else:
        place = f" at batch index {indices[0]}" if origin else ""
    cause = (
        "the input holds NaN or Inf" if code == NON_FINITE else operation.cause.format(info=code)
    )
    others = f" {len(failed) - 1} more in the same block failed." if len(failed) > 1 else ""
    filling = "-1" if operation.raises_on_non_finite else "NaN"
    raise BatchError(
        f"{function} failed{place}: {cause}.{others} Pass on_error='nan' to get {filling} for "
        "such matrices, or return_info=True to get a code for each as well.",
        indices,
    )
