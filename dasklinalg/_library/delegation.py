"""Leaving long vectors to NumPy's own function, which a callback runs item by item.

The call of such a function then takes no time beside its work, and it may use what lanes cannot,
such as a guess from the entry before, or a table as long as the range of the values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.callbacks import emit_callback, has_not_failed, numbered
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import Ragged, packed, parts
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import stored_dtype
from dasklinalg._ir.callbacks import ArrayType, Callback, Routine


def may_delegate() -> bool:
    """The derivative of a callback would have fewer digits than that of our own steps."""
    return not the_trace().derivative_order


def by_routine(
    name: str, routine: Routine, inputs: Sequence[Any], outputs: Sequence[ArrayType]
) -> list[Any]:
    """Its outputs, for inputs of fixed shapes. Whether it is called back is left to the worker."""
    inputs = [lifted(x) for x in inputs]
    if not may_delegate():
        return list(routine.written(*inputs))
    callback = Callback(name, "library", numbered(routine), tuple(outputs))
    return emit_callback(callback, has_not_failed(), inputs)


def each_item(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> Iterator[Any]:
    """The inputs and the outputs of a callback, for one item after the other."""
    columns = (x if len(x) > 1 else [x[0]] * len(outputs[0]) for x in inputs)
    return zip(zip(*columns, strict=True), zip(*outputs, strict=True), strict=True)


@dataclass(frozen=True)
class _ItemByItem:
    function: Callable[..., Any]
    #: The places of the arguments that are selections. Their lengths are the last inputs.
    selections: tuple[int, ...]

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        for (*arguments,), (result,) in each_item(inputs, outputs):
            for place in reversed(self.selections):
                arguments[place] = arguments[place][: arguments.pop()]
            found = self.function(*arguments)
            result[: len(found)], result[len(found) :] = found, 0


def by_numpy(name: str, function: Any, arguments: Sequence[Any], length: int, dtype: Any) -> Any:
    """The vector that a function makes of vectors and numbers, padded to that length.

    It must not raise for an item that has not failed by now.
    """
    selections = tuple(i for i, x in enumerate(arguments) if isinstance(x, Ragged))
    inputs = [parts(packed(x, 0) if i in selections else x)[0] for i, x in enumerate(arguments)]
    inputs += [lifted(arguments[i].size, INT64) for i in selections]
    output = (length,), stored_dtype(np.dtype(dtype))
    callback = Callback(name, "library", numbered(_ItemByItem(function, selections)), (output,))
    return emit_callback(callback, has_not_failed(), inputs)[0].astype(dtype)


def entry_for_entry(function: Any, x: Any, others: Sequence[Any], dtype: Any) -> Any:
    """The same for a function that gives an entry for each of ``x``, which has a fixed shape."""
    arguments = [x.ravel(), *others]
    return by_numpy(f"np.{function.__name__}", function, arguments, x.size, dtype).reshape(x.shape)
