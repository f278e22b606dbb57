"""The functions that call one of the user's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.python.calls.routing import call
from dasklinalg._frontend.tracers.arranging import full
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.indexing import assigned_as
from dasklinalg._frontend.tracers.masked import mask_of
from dasklinalg._frontend.tracers.ragged import aligned, ragged, validity
from dasklinalg._frontend.tracers.registry import Padding, implements, is_entrywise
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.numbers import as_in_python


@implements(np.apply_along_axis, padding=Padding.OWN)
def _apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(any_length(arr), axis, -1)
    if holds_tracer(leading := lines.shape[:-1]):
        refuse("A number of lines that depends on the data", "Write a loop over them.")

    def results(part: Any) -> Any:
        if part.ndim == 1:
            return any_length(call(func1d, part, *args, **kwargs)).copy()
        found = [results(row) for row in part]
        return np.stack([x.astype(found[0].dtype) for x in found])

    stack, first = results(lines), axis % lines.ndim
    own_axes = range(len(leading), stack.ndim)
    return np.moveaxis(stack, own_axes, range(first, first + len(own_axes)))


@implements(np.piecewise, padding=Padding.OWN, takes_sequences=True)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    x = any_length(x)
    points, conditions = np.atleast_1d(x), any_length(condlist).astype(bool)
    if conditions.ndim == x.ndim:
        conditions = conditions[None]
    if not x.ndim:
        conditions = conditions[:, None]
    if len(funclist) == len(conditions) + 1:
        conditions = np.concatenate([conditions, ~conditions.any(0, keepdims=True)])
    result = np.zeros_like(points)
    for condition, piece in zip(conditions, funclist, strict=True):
        is_function = callable(piece)
        result[condition] = (
            call(piece, points[condition], *args, **kwargs) if is_function else piece
        )
    return result if x.ndim else result[0]


@implements(np.vectorize.__call__, padding=Padding.OWN, takes_sequences=True)
def _vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if self.signature is not None:
        refuse("A signature", "Write a loop over the leading axes.")
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    keys = [key for key in given if key not in self.excluded]
    if any(mask_of(given[key]) is not None for key in keys):
        refuse("A masked array", "Fill its gaps first, as in x.filled(np.nan).")

    def function(*entries: Any) -> Any:
        own = given | dict(zip(keys, entries, strict=True))
        return call(self.pyfunc, *map(own.get, range(len(args))), **{x: own[x] for x in kwargs})

    if not keys:
        return function()
    operands = [any_length(given[key]) for key in keys]
    data, extents = aligned(operands)
    valid = validity(extents)
    *arrays, counts = np.broadcast_arrays(*data, lifted(True) if valid is None else valid)
    columns, shape, counts = [x.ravel() for x in arrays], counts.shape, counts.ravel()
    if self.otypes is not None:
        dtypes = list(map(np.dtype, self.otypes))
    else:
        is_empty = not counts.size or (valid is not None and ~counts.any())
        fail_where(is_empty, ValueError, "np.vectorize takes no empty array without otypes")
        first = 0 if valid is None else counts.argmax()
        dtypes = _dtypes_of(function(*(x[first] for x in columns)))
    if is_entrywise(self.pyfunc):
        # One call for all entries, since a callback for each would be slow.
        results = _listed(function(*map(as_in_python, operands)))
        found = [assigned_as(x, dtype).copy() for x, dtype in zip(results, dtypes, strict=True)]
    else:
        outputs = [full(counts.shape, 0, dtype) for dtype in dtypes]
        _entry_by_entry(function, columns, None if valid is None else counts, outputs)
        found = [ragged(x.reshape(shape).copy(), extents) for x in outputs]
    found = [x if x.ndim else x.as_array() for x in found]
    return tuple(found) if len(found) > 1 else found[0]


def _listed(results: Any) -> Sequence[Any]:
    return results if isinstance(results, tuple) else [results]


def _dtypes_of(results: Any) -> list[Any]:
    """NumPy casts all results to those of the first entry."""
    arrays = list(map(lifted, _listed(results)))
    if any(x.other_dtypes for x in arrays):
        refuse("A first result whose dtype depends on the data", "Give np.vectorize its otypes.")
    return [x.dtype for x in arrays]


@like_a_users
def _entry_by_entry(
    function: Callable[..., Any], columns: Sequence[Any], counts: Any, outputs: Sequence[Any]
) -> None:
    """As in NumPy, the function gets Python's own numbers."""
    for i in range(len(outputs[0])):
        if counts is None or counts[i]:
            results = function(*[column[i].item() for column in columns])
            for output, result in zip(
                outputs, results if len(outputs) > 1 else [results], strict=True
            ):
                output[i] = result
