"""Of `numpy.ma`: asking for the gaps of a masked operand, and getting rid of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.masked import GAPS, mask_of
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import refuse


@implements(np.ma.getmaskarray, padding=Padding.OWN)
def _mask(arr: Any) -> Any:
    mask = mask_of(arr := any_length(arr))
    return np.zeros_like(arr, bool) if mask is None else mask


@implements(np.ma.getmask, padding=Padding.OWN)
def _mask_if_any(a: Any) -> Any:
    return np.ma.nomask if (mask := mask_of(a)) is None else mask


@implements(np.ma.is_masked, padding=Padding.OWN)
def _is_masked(x: Any) -> Any:
    return False if (mask := mask_of(x)) is None else mask.any().as_python()


@implements(np.ma.isMaskedArray, padding=Padding.OWN)
def _is_masked_array(x: Any) -> Any:
    return mask_of(x) is not None if any_length(x).ndim else _is_masked(x)


@implements(np.ma.count_masked, padding=Padding.OWN)
def _count_masked(arr: Any, axis: Any = None) -> Any:
    return _mask(arr).sum(axis)


@implements(np.ma.count, padding=Padding.OWN)
def _count(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return (~_mask(a)).sum(axis, keepdims=keepdims)


@implements(np.ma.filled, padding=Padding.OWN)
def _filled(a: Any, fill_value: Any = None) -> Any:
    if (mask := mask_of(a)) is None:
        return any_length(a)
    if fill_value is None:
        refuse("A masked array's own fill value", "Give one, as in x.filled(np.nan).")
    return _unmasked(np.where(mask, lifted(fill_value, a.dtype), a))


@implements(np.ma.compressed, padding=Padding.OWN)
def _compressed(x: Any) -> Any:
    return _unmasked(any_length(x).ravel()[~_mask(x).ravel()])


def _unmasked(x: Any) -> Any:
    GAPS.note(x, None)
    return x


_REDUCTIONS = "sum prod mean var std max min ptp median argmax argmin cumsum cumprod all any"
for _name in _REDUCTIONS.split():
    _plain = getattr(np, _name)
    implements(getattr(np.ma, _name), padding=Padding.OWN, synonym_of=_plain)(_plain)
