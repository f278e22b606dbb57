"""Of `numpy.ma`: asking for the gaps of a masked operand, and getting rid of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.gap_rules import SYNONYMS
from dasklinalg._frontend.tracers.masked import GAPS, mask_of
from dasklinalg._frontend.tracers.trace import active_trace, refuse
from dasklinalg._frontend.tracers.values import VOCABULARY, Value
from dasklinalg._library.common import for_any_length


@for_any_length(np.ma.getmaskarray)
def _mask(arr: Any) -> Any:
    mask = mask_of(arr := any_length(arr))
    return np.zeros_like(arr, bool) if mask is None else mask


@for_any_length(np.ma.getmask)
def _mask_if_any(a: Any) -> Any:
    return np.ma.nomask if (mask := mask_of(a)) is None else mask


@for_any_length(np.ma.is_masked)
def _is_masked(x: Any) -> Any:
    return False if (mask := mask_of(x)) is None else mask.any().as_python()


@for_any_length(np.ma.isMaskedArray)
def _is_masked_array(x: Any) -> Any:
    return mask_of(x) is not None if any_length(x).ndim else _is_masked(x)


@for_any_length(np.ma.count_masked)
def _count_masked(arr: Any, axis: Any = None) -> Any:
    return _mask(arr).sum(axis)


@for_any_length(np.ma.count)
def _count(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return (~_mask(a)).sum(axis, keepdims=keepdims)


@for_any_length(np.ma.filled)
def _filled(a: Any, fill_value: Any = None) -> Any:
    if (mask := mask_of(a)) is None:
        return any_length(a)
    if fill_value is None:
        refuse("A masked array's own fill value", "Give one, as in x.filled(np.nan).")
    return _unmasked(np.where(mask, lifted(fill_value, a.dtype), a))


@for_any_length(np.ma.compressed)
def _compressed(x: Any) -> Any:
    return _unmasked(any_length(x).ravel()[~_mask(x).ravel()])


def _unmasked(x: Any) -> Any:
    GAPS.note(x, None)
    return x


for _theirs, _plain in SYNONYMS.items():
    if not isinstance(_plain, np.ufunc):
        for_any_length(_theirs)(_plain)

_METHODS = {"count": np.ma.count, "filled": np.ma.filled, "compressed": np.ma.compressed}


def _attribute(x: Any, name: str) -> Any:
    """None if the plain loop has no masked array here, or that has no such attribute."""
    if not (hasattr(np.ma.MaskedArray, name) and active_trace()) or (mask := mask_of(x)) is None:
        return None
    if name == "mask":
        return np.broadcast_to(mask, mask.shape) if isinstance(mask, Value) else mask
    if name not in _METHODS:
        refuse(f"The attribute {name} of a masked array")
    return lambda *others, **keywords: VOCABULARY["function"](
        _METHODS[name], (x, *others), keywords
    )


VOCABULARY["masked attribute"] = _attribute
