"""Of `numpy.ma`: making gaps, asking for them, and getting rid of them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.aliasing import alias_set, link_aliases
from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._frontend.tracers.masked import GAPS, mask_of
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import refuse, the_trace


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


@implements(np.ma.masked_where)
def _masked_where(condition: Any, a: Any, copy: bool = True) -> Any:
    x, gaps = lifted(a), lifted(_filled(condition, True), bool)
    if x.dtype != np.float64 or not x.ndim or gaps.shape not in ((), x.shape):
        refuse("Anything but an array of float64 and a mask of its shape", "Use np.where.")
    # A constant of its own keeps this step apart from an np.where of the user's.
    masked = np.where(gaps := gaps | _mask(x), np.array(np.nan), x)
    the_trace().gaps.has_masks = the_trace().gaps.hides_numbers = True
    GAPS.note(masked, Gapped(True, gaps))
    link_aliases(masked, () if copy else (alias_set(a) | alias_set(condition)).values())
    return masked


def _masked_by(comparison: np.ufunc, x: Any, value: Any, copy: bool = True) -> Any:
    return _masked_where(comparison(x, value), x, copy)


implements(np.ma.masked_invalid)(lambda a, copy=True: _masked_where(~np.isfinite(a), a, copy))
for _function in np.ma.array, np.ma.masked_array, np.ma.asarray:
    implements(_function)(lambda data, *, mask=False, copy=False: _masked_where(mask, data, copy))
for _test in np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal:
    implements(getattr(np.ma, f"masked_{_test.__name__}"))(functools.partial(_masked_by, _test))

_REDUCTIONS = "sum prod mean var std max min ptp median argmax argmin cumsum cumprod all any"
for _name in _REDUCTIONS.split():
    _plain = getattr(np, _name)
    implements(getattr(np.ma, _name), padding=Padding.OWN, synonym_of=_plain)(_plain)
