"""The callback of ``backend="python"``: the user's function, for one item after the other."""

from __future__ import annotations

import bdb
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.errors import NON_FINITE, BackendError
from dasklinalg._common.interrupts import SECONDS_BETWEEN_LOOKS, stop_if_abandoned
from dasklinalg._ir.callbacks import Outcome
from dasklinalg._ir.sites import raised_at
from dasklinalg._runtime.failures import MOST_LISTED
from dasklinalg._runtime.plain_loop.closures import Borrowing, Closure
from dasklinalg._runtime.plain_loop.functions import Callees
from dasklinalg._runtime.plain_loop.gaps import checking_outputs, masked_item
from dasklinalg._runtime.plain_loop.integers import widening
from dasklinalg._runtime.plain_loop.iterations import IterationEnded, iterating
from dasklinalg._runtime.plain_loop.returns import Returns, Taker
from dasklinalg._runtime.task import OutputLayout

_Function = Callable[..., Any]
#: These say nothing about an item. The last is how a debugger quits.
_FATAL = (MemoryError, BackendError, bdb.BdbQuit)
#: An item of this size is copied just before its call, which then finds it in the cache.
_LARGE_BYTES = 1 << 13
_LONGEST_STRIDE = 32


class Form(NamedTuple):
    """All that a trace, or a plain loop, knows of an operand."""

    core: tuple[int, ...]
    dtype: np.dtype[Any]
    may_be_masked: bool
    is_single: bool = False


@dataclass(frozen=True)
class PlainLoop:
    name: str
    operands: tuple[Form, ...]
    #: The core axes of each output, by the signature.
    outputs: Sequence[tuple[str, ...]]
    #: The lengths of core axes, as far as they are known.
    sizes: Mapping[str, int]
    #: Whether any failure ends the call, so that the loop need not go on after many.
    raises: bool = False
    #: ``caller(function, *operands)`` makes the call, if the function takes them in another form.
    caller: Any = None

    def returns(self, count: int, names: Sequence[str] = ()) -> Returns:
        return Returns(self.name, self.outputs, self.sizes, count, names)

    def prepared(self, function: _Function) -> _Function:
        """The function, with the rules that a kernel has for integers, gaps and linear algebra."""
        has_gaps = any(x.may_be_masked for x in self.operands)
        is_special = has_gaps or any(x.dtype.kind in "iu" for x in self.operands)
        function = Callees(function, is_special).replacement_for(function)
        if has_gaps:
            function = functools.partial(checking_outputs, function)
        return functools.partial(self.caller, function) if self.caller else function

    def run(
        self, prepared: _Function, inputs: Sequence[np.ndarray], rows: range, returns: Returns
    ) -> dict[int, Outcome]:
        """Fill these rows of ``returns``. Each input has as many rows, or one for all."""
        columns = map(_items, inputs, self.operands, itertools.repeat(len(rows)))
        outcomes: dict[int, Outcome] = {}
        first_of: dict[Any, Outcome] = {}
        failures_left = MOST_LISTED if self.raises else math.inf
        takes: Taker = _takes_nothing
        first_taken, next_look, strides = rows.start, 0, _strides_between_looks()
        # To unpack a tuple into a call takes as long as all the checks here.
        is_one = len(inputs) == 1
        items = next(columns) if is_one else zip(*columns, strict=True)
        with iterating() as iteration:
            for row, item in enumerate(items, rows.start):
                if row >= next_look:
                    next_look = row + next(strides)
                try:
                    returned = prepared(item) if is_one else prepared(*item)
                except _FATAL:
                    raise
                except (Exception, IterationEnded) as error:
                    outcome = iteration.outcome(error)
                else:
                    if not iteration.is_eventful and takes(returned):
                        continue
                    outcome = iteration.outcome(None)
                returns.store_waiting(first_taken, row)
                first_taken = row + 1
                if outcome.error is None:
                    takes = returns.add(row, returned)
                    if outcome.code:
                        outcomes[row - rows.start] = outcome
                    continue
                # An error holds all the variables of its frames, so the first of a kind serves all.
                kind = outcome.code, type(outcome.error), raised_at(outcome.error)
                outcomes[row - rows.start] = first_of.setdefault(kind, outcome)
                failures_left -= outcome.code != NON_FINITE
                if not failures_left:
                    return outcomes
        returns.store_waiting(first_taken, rows.stop)
        return outcomes


def _strides_between_looks() -> Iterator[int]:
    """How many items may run before the next look whether they are still wanted.

    To read the clock for each item would add a tenth to a short function.
    """
    stride = 1
    while True:
        stop_if_abandoned()
        start = monotonic()
        yield stride
        is_quick = monotonic() - start < SECONDS_BETWEEN_LOOKS / _LONGEST_STRIDE
        stride = min(2 * stride, _LONGEST_STRIDE) if is_quick else 1


def _takes_nothing(returned: Any) -> bool:
    return False


def _items(rows: np.ndarray, form: Form, count: int) -> Iterable[Any]:
    """Each is the function's own, which it may write to and keep."""
    items: Iterable[Any]
    shape = count, *form.core
    if form.core and (len(rows) < count or rows[0].nbytes >= _LARGE_BYTES):
        items = map(np.ndarray.copy, np.broadcast_to(np.asarray(rows, form.dtype), shape))
    else:
        items = np.broadcast_to(rows, shape).astype(form.dtype, order="C")
    if form.may_be_masked and form.dtype.kind in "fc":
        return map(masked_item, items)
    return map(widening, items) if form.dtype.kind in "iu" else items


class LoopCallback:
    """For outputs that are known before the loop runs."""

    def __init__(
        self, loop: PlainLoop, closure: Closure, layouts: Sequence[OutputLayout], are_assumed: bool
    ) -> None:
        self._loop, self._closure = loop, closure
        self._layouts, self._are_assumed = layouts, are_assumed
        self._names = [layout.name for layout in layouts]
        #: By the identity of the closure's function, of which each thread may have its own copy.
        #: That is kept too, so that no other takes its identity.
        self._prepared: dict[int, tuple[_Function, _Function]] = {}

    def __repr__(self) -> str:
        return f"LoopCallback({self._loop}, {self._closure}, {self._layouts})"

    def __reduce__(self) -> tuple[Any, ...]:
        return LoopCallback, (self._loop, self._closure, self._layouts, self._are_assumed)

    @property
    def nbytes(self) -> int:
        return self._closure.nbytes

    def __call__(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> dict[int, Outcome]:
        if id(function := self._closure.for_this_block()) not in self._prepared:
            self._prepared[id(function)] = function, self._loop.prepared(function)
        _, prepared = self._prepared[id(function)]
        returns = self._loop.returns(count := len(outputs[0]), self._names)
        state = function.state if isinstance(function, Borrowing) else bytes
        before = state()
        outcomes = self._loop.run(prepared, inputs, range(count), returns)
        if state() != before:
            raise ValueError(
                f"{self._loop.name} has changed an object that its caller has made, which it "
                'cannot do with backend="python". Make that object inside it, or return the values.'
            )
        if self._are_assumed:
            returns.check_are_floats()
        for output, values in zip(outputs, returns.arrays(self._layouts), strict=True):
            output[...] = values
        return outcomes
