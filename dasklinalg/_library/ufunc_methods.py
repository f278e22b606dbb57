"""``reduce``, ``accumulate`` and ``outer`` of ufuncs, and ``np.tensordot``."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from dasklinalg._language.constants import any_length, lifted
from dasklinalg._language.values import VOCABULARY, implements
from dasklinalg._library.common import cut, for_any_length

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_ACCUMULATIONS: dict[np.ufunc, Any] = {np.add: np.cumsum, np.multiply: np.cumprod}
_ASSOCIATIVE = (
    *_REDUCTIONS,
    np.logical_xor,
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.logaddexp,
    np.hypot,
)


def _accumulate(ufunc: np.ufunc, array: Any, axis: int = 0) -> Any:
    x = any_length(array)
    if ufunc in _ACCUMULATIONS:
        return _ACCUMULATIONS[ufunc](x, axis)
    x = lifted(x, bool if ufunc.__name__.startswith("logical") else None)
    if ufunc not in _ASSOCIATIVE:
        rows = list(np.moveaxis(x, axis, 0))
        for i in range(1, len(rows)):
            rows[i] = ufunc(rows[i - 1], rows[i])
        return np.stack(rows, axis)
    # Each round doubles the stretch that an entry covers, so the steps are few.
    for reach in (1 << level for level in range((x.shape[axis] - 1).bit_length())):
        x = np.concatenate(
            [cut(x, axis, None, reach), ufunc(cut(x, axis, None, -reach), cut(x, axis, reach))],
            axis,
        )
    return x.copy()


def _reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    x = any_length(array)
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](x, axis, keepdims=keepdims)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    for own in axes:
        x = cut(_accumulate(ufunc, x, own), own, -1)
    return (x if keepdims else np.squeeze(x, axes)).copy()


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return ufunc(any_length(a)[(..., *[None] * np.ndim(b))], b)


def _with(method: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda *arguments, **keywords: method(ufunc, *arguments, **keywords)


for _ufunc in [x for x in VOCABULARY if isinstance(x, np.ufunc) and x.nin == 2 and not x.signature]:
    for _name, _method in ("reduce", _reduce), ("accumulate", _accumulate), ("outer", _outer):
        for_any_length(getattr(_ufunc, _name))(_with(_method, _ufunc))


@implements(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = lifted(a), lifted(b)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    of_a, of_b = (normalize_axis_tuple(own, x.ndim) for own, x in zip(pair, (a, b), strict=True))
    if [a.shape[i] for i in of_a] != [b.shape[i] for i in of_b]:
        raise ValueError("shape-mismatch for sum")
    rows, columns = (
        [i for i in range(x.ndim) if i not in own] for x, own in ((a, of_a), (b, of_b))
    )
    inner = math.prod(a.shape[i] for i in of_a)
    product = a.transpose([*rows, *of_a]).reshape(-1, inner) @ b.transpose(
        [*of_b, *columns]
    ).reshape(inner, -1)
    return product.reshape([*(a.shape[i] for i in rows), *(b.shape[i] for i in columns)])


@for_any_length(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = any_length(a), any_length(b)
    return np.dot(a, b.mT if b.ndim > 1 and a.ndim else b)


@for_any_length(np.vdot)
def _vdot(a: Any, b: Any) -> Any:
    return any_length(a).ravel().conj() @ any_length(b).ravel()
