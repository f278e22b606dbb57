"""Indexing, by keys that are known when the function is recorded."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dasklinalg._language.arranging import shaped_like
from dasklinalg._language.constants import constant, holds_value
from dasklinalg._language.values import VOCABULARY, Value, record, refuse


def _getitem(x: Value, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if holds_value(keys):
        refuse(
            "An index or a mask that depends on the data",
            "Select with np.where, as in np.where(np.arange(len(x)) == i, x, 0).sum().",
        )
    if all(map(_is_basic, keys)):
        return _sliced(x, keys).as_view_of(x)
    # NumPy finds the entries, by all its rules for arrays among the keys.
    places = np.asarray(np.arange(x.size).reshape(x.shape)[key])
    return record("take", [x.ravel(), constant(places, np.int64)], places.shape, x.dtype)


def _is_basic(key: Any) -> bool:
    is_integer = isinstance(key, int | np.integer) and not isinstance(key, bool)
    return is_integer or key is None or key is ... or isinstance(key, slice)


def _sliced(x: Value, keys: tuple[Any, ...]) -> Any:
    result_shape = shaped_like(x)[keys].shape
    given = [key for key in keys if key is not None]
    gap = next((place for place, key in enumerate(given) if key is ...), len(given))
    before, after = given[:gap], given[gap + 1 :]
    per_axis = [*before, *[slice(None)] * (x.ndim - len(before) - len(after)), *after]

    cuts, shape = [], []
    for key, length in zip(per_axis, x.shape, strict=True):
        if isinstance(key, slice):
            chosen = range(length)[key]
            cuts.append((chosen.start, chosen.step) if chosen else (0, 1))
            shape.append(len(chosen))
        else:
            cuts.append((operator.index(key), 0))
    if tuple(shape) != x.shape or any(cut != (0, 1) for cut in cuts):
        x = record("slice", [x], shape, x.dtype, tuple(cuts))
    return x.reshape(result_shape)


VOCABULARY["getitem"] = _getitem
