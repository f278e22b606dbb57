"""What the outputs of a vectorized function hold for an item that has no result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.bounds import range_of
from dasklinalg._frontend.tracers.constants import converted, literal
from dasklinalg._frontend.tracers.failure import fill_value, filling
from dasklinalg._frontend.tracers.integers import bounds_of
from dasklinalg._frontend.tracers.signs import avoids_fill, note_avoids_fill
from dasklinalg._frontend.tracers.status import fail_where


def filled(outputs: Sequence[Any], failed: Any, chosen: int | None = None) -> list[Any]:
    """``chosen`` is the user's own fill value for integers."""
    results = []
    for x in outputs:
        is_chosen = chosen is not None and x.dtype.kind in "iu"
        result = np.where(failed, literal(chosen, x.dtype) if is_chosen else filling(x.dtype), x)
        if avoids_fill(x):
            note_avoids_fill(result)
        results.append(result)
    return results


def gap_marker(x: Any, chosen: int | None) -> int | None:
    """The fill of an output of integers, if no item that has a result can give that number."""
    if chosen is not None and x.dtype.kind in "iu":
        return chosen
    return fill_value(x.dtype) if avoids_fill(x) else None


def with_room_for(function: str, chosen: int, x: Any) -> Any:
    """An output in a dtype that holds the user's fill value. An item that gives it fails."""
    if x.dtype.kind not in "biu":
        return x
    least, most = range_of(x.dtype)
    if x.dtype.kind == "b" or not least <= chosen <= most:
        dtype = np.result_type(x.dtype, np.min_scalar_type(chosen))
        if dtype.kind == "f" and x.dtype.kind == "u":
            raise ValueError(f"{function}: an output of {x.dtype} cannot hold fill_value={chosen}")
        x = converted(x, np.dtype(np.int64) if dtype.kind == "f" else dtype)
    low, high = bounds_of(x)
    if low <= chosen <= high:
        cause = f"an output equals the fill value {chosen}, and would be read as a gap"
        fail_where((x == literal(chosen, x.dtype)).any(), ValueError, cause)
    return x
