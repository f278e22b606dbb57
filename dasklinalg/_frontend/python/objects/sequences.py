"""What a ``for`` can run over by the number of the iteration, which is how it can stay a loop."""

from __future__ import annotations

import functools
import gc
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.special import special
from dasklinalg._frontend.python.merging.uncertain import resolved
from dasklinalg._frontend.python.objects.items import item
from dasklinalg._frontend.python.objects.lists import GrownList, grown, is_grown
from dasklinalg._frontend.tracers.aliasing import current, is_spoiled, spoil
from dasklinalg._frontend.tracers.constants import HasLabels, known_array, lifted
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.integers import (
    INT64,
    as_index,
    assume,
    at_least_zero,
    bounds_of,
    distance,
    exactly_as,
    stepped,
    unchecked,
)
from dasklinalg._frontend.tracers.ragged import Ragged, packed
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import Dependence
from dasklinalg._frontend.tracers.values import Array, Proxy, Value


@dataclass(frozen=True)
class Iterations:
    #: An int, a value, or None if there is no end. A list may change it on the way.
    count: Callable[[], Any]
    item: Callable[[Any], Any]
    #: Whether ``max_iterations`` bounds it.
    is_limited: bool = False


class DataRange(Proxy):
    def __init__(self, *ends: Any) -> None:
        start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
        self.start, self.stop, self.step = map(_integer, (start, stop, step))
        if bounds_of(self.step)[0] <= 0 <= bounds_of(self.step)[1]:
            fail_where(self.step == 0, ValueError, "range() arg 3 must not be zero")
        span = distance(self.start, self.stop)
        if isinstance(self.step, Value) or self.step != 1:
            rounded_down = unchecked("floor_divide", unchecked("negative", span), self.step)
            span = unchecked("negative", rounded_down)
        self.length = at_least_zero(span).as_python()

    def item(self, iteration: Any) -> Any:
        number = stepped(self.start, self.step, iteration)
        if isinstance(iteration, Value) and number.number != iteration.number:
            (first, last), (least, most) = bounds_of(self.start), bounds_of(self.stop)
            if bounds_of(self.step)[0] > 0:
                assume(number, first, most - 1)
            elif bounds_of(self.step)[1] < 0:
                assume(number, least + 1, last)
        return number

    def for_numpy(self) -> Any:
        return apply(np.arange, (self.length,), {}) * self.step + self.start

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(self.length))


def _integer(x: Any) -> Any:
    if not isinstance(x := as_index(resolved(x), TypeError), Array):
        return operator.index(x)
    if x.dtype.kind not in "biu" or x.ndim:
        raise TypeError(f"an array or a number of dtype {x.dtype} cannot be an end of a range")
    return exactly_as(lifted(x), INT64).copy()


def iterations_of(iterable: Any) -> Iterations | None:
    """None for what can only be iterated."""
    x = current(resolved(iterable))
    if isinstance(x, HasLabels) and known_array(x).ndim == 1:
        x = known_array(x)
    if isinstance(x, Iterations):
        return x
    if isinstance(x, range):
        return Iterations(x.__len__, functools.partial(stepped, x.start, x.step))
    if isinstance(x, DataRange):
        return Iterations(lambda: x.length, x.item, x.length.source > Dependence.CONSTANTS)
    if type(x) is itertools.count and type(start := _start_of(x)) is int:
        abandon(x)
        return Iterations(lambda: None, functools.partial(stepped, start, 1), True)
    if isinstance(x, Ragged) and x.extents[0]:
        return Iterations(lambda: x.shape[0], functools.partial(_row, x))
    if isinstance(x, Array | np.ndarray) and x.ndim:
        return Iterations(lambda: x.shape[0], functools.partial(item, x))
    if isinstance(x, GrownList | list | tuple) and not special(x, "__iter__"):
        holder = x.origin if isinstance(x, GrownList) else x
        return Iterations(
            lambda: grown(holder).length if is_grown(holder) else len(holder),
            functools.partial(item, holder),
        )
    return None


def _row(x: Ragged, iteration: Any) -> Any:
    if x.ndim > 1:
        return x[iteration]
    # An earlier iteration may have written to it. If none does, it is packed once, before the loop.
    return packed(x, 0).data[iteration]


def abandon(iterator: Iterator[Any]) -> None:
    """It does not stand where a plain loop would leave it, and nor do those that it draws on."""
    if not is_spoiled(iterator):
        spoil(iterator)
        for held in gc.get_referents(iterator):
            for inner in held if type(held) is tuple else [held]:
                if isinstance(inner, Iterator):
                    abandon(inner)


def _start_of(counter: Any) -> Any:
    """A counter with the usual step shows nothing but where it stands."""
    text = repr(counter).removeprefix("count(").removesuffix(")")
    return int(text) if text.lstrip("-").isdecimal() else None


def combined(
    function: Any, parts: list[Iterations], start: Any = 0, strict: bool = False
) -> Iterations:
    """``zip``, ``enumerate`` or ``reversed`` of these."""
    first = parts[0]
    if function is enumerate:
        return replace(
            first, item=lambda iteration: (stepped(start, 1, iteration), first.item(iteration))
        )
    if function is reversed:
        count = first.count()
        last = unchecked("subtract", count, 1) if isinstance(count, Value) else count - 1

        def backwards(iteration: Any) -> Any:
            place = stepped(last, -1, iteration)
            return first.item(
                assume(place, 0, bounds_of(last)[1]) if isinstance(iteration, Value) else place
            )

        return Iterations(lambda: count, backwards, first.is_limited)

    def counts() -> list[Any]:
        return [count for part in parts if (count := part.count()) is not None]

    def shorter(x: Any, y: Any) -> Any:
        return (
            min(x, y) if isinstance(x, int) and isinstance(y, int) else unchecked("minimum", x, y)
        )

    for own, other in itertools.pairwise(counts() if strict else ()):
        fail_where(own != other, ValueError, "the arguments of zip() differ in length")
    return Iterations(
        lambda: functools.reduce(shorter, counts()) if counts() else None,
        lambda iteration: tuple(part.item(iteration) for part in parts),
        all(part.is_limited for part in parts),
    )


def one_by_one(x: Any) -> Any:
    if not isinstance(x, Iterations):
        return x
    return map(x.item, itertools.count() if x.count() is None else range(x.count()))


def has_varying_length(x: Any) -> bool:
    return isinstance(x, GrownList | DataRange) or (isinstance(x, Ragged) and bool(x.extents[0]))
