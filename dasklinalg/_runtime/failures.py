"""Turning a block's info codes into a `BatchError`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.errors import BatchError
from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.blame import Blame, failed_step
from dasklinalg._runtime.backends import Codes

_LISTED_INDICES = 100


class Failures(NamedTuple):
    """How to read the codes of a call that raises."""

    blames: tuple[Blame, ...]
    #: Whether each code also tells which of several steps has failed.
    names_steps: bool = False

    def may_be_among(self, codes: Codes) -> bool:
        is_missing_too = self.blames[0].raises_on_non_finite and Codes.MISSING in codes
        return Codes.POSITIVE in codes or is_missing_too


def raise_failures(
    function: str, failures: Failures, info: Array, origin: tuple[int, ...], sizes_known: bool
) -> None:
    """Raise if an item failed.

    ``info`` has the block's batch shape. ``origin`` is the batch index of its first item or,
    where sizes are unknown, the block's place in the grid of blocks.
    """
    blame = failures.blames[0]
    if not (info.max() > 0 or (blame.raises_on_non_finite and info.min() < 0)):
        return

    info = to_host(info)
    failed = np.argwhere(blame.fails(info))
    listed = failed[:_LISTED_INDICES]
    code = int(info[tuple(listed[0])])
    if failures.names_steps:
        blame, code = failed_step(code, failures.blames)
    if sizes_known:
        listed = listed + np.array(origin, dtype=np.intp)
    indices = [tuple(index) for index in listed.tolist()]

    if not sizes_known:
        place = f" at index {indices[0]} within block {origin} (chunk sizes are unknown)"
    else:
        place = f" at batch index {indices[0]}" if origin else ""
    step = f", in its step {blame.step}" if failures.names_steps and blame.step else ""
    others = f" {len(failed) - 1} more in the same block failed." if len(failed) > 1 else ""
    filling = "-1" if blame.raises_on_non_finite and not step else "NaN"
    cause = blame.cause_of(code).rstrip(".")
    raise BatchError(
        f"{function} failed{place}{step}: {cause}.{others} Pass on_error='nan' to "
        f"get {filling} for such items, or return_info=True to get a code for each as well."
        + quoted(blame.line),
        indices,
    )
