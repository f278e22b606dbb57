"""A user's function of one array, to be evaluated and differentiated at any point."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._derivatives.forward import Dual, Unit, pushed
from dasklinalg._derivatives.rules import or_zero, to_be_differentiated
from dasklinalg._derivatives.subgraphs import subgraph_of
from dasklinalg._language.arranging import full
from dasklinalg._language.constants import any_length, converted, literal, positions
from dasklinalg._language.graph import Reach
from dasklinalg._language.loops import repeat
from dasklinalg._language.masked import Gaps
from dasklinalg._language.parts import Part
from dasklinalg._language.ragged import filled, parts
from dasklinalg._language.recording import refuse, the_recorder
from dasklinalg._language.status import the_status
from dasklinalg._language.values import Value, record
from dasklinalg._python import hooks
from dasklinalg._python.paths import Border, Ended, the_paths
from dasklinalg._python.uncertain import assignable, resolved

#: More directions than these go through a loop, and not side by side.
_MOST_SIDE_BY_SIDE = 12


def result_of(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """The array that a user's function returns."""
    returned = resolved(assignable(hooks.call(function, *arguments, **keywords)))
    if returned is None:
        name = getattr(function, "__name__", "the function")
        raise the_paths().error_for_all() or TypeError(f"{name} returned None, and not numbers")
    return any_length(hooks.current(returned))


@contextlib.contextmanager
def _without_effects() -> Iterator[None]:
    """A graph that is replayed can have none but its results."""
    recorder, paths = the_recorder(), the_paths()
    start = paths.checkpoint()
    with recorder.part(Gaps).ignored(), paths.inside(Border()):
        try:
            yield
        except Ended:
            raise paths.error_for_all() or AssertionError from None
    older = (x for x in paths.places.values() if x.made_at < start.clock)
    if any(x.made_at < start.clock for x, _ in recorder.changes[start.changes :]) or any(
        paths.differs(place, start.path, paths.here()) for place in older
    ):
        refuse(
            "A function that is differentiated or fitted, and changes something outside itself,",
            "Let it work on a copy.",
        )
    paths.forget_places_since(start)
    del recorder.changes[start.changes :]


class Differentiable:
    """Where the function would raise, its values are NaN. Where lengths depend on the data, the
    places that do not count are zero."""

    def __init__(self, function: Callable[[Any], Any], example: Value) -> None:
        self.extents: Sequence[Any] = ()
        self.can_fail = False

        def values_and_failure(x: Any) -> list[Any]:
            status = the_status()
            with _without_effects(), status.fresh():
                before = status.failure.number
                values = function(x if x.is_scalar else x.copy())
                values = values.fixed() if getattr(values, "is_window", False) else values
                self.extents, values = parts(values)[1], filled(values, 0)
                self.can_fail = status.failure.number != before
                values = values if values.dtype.kind in "fc" else converted(values, np.float64)
                return [values, status.failure.copy()]

        with to_be_differentiated():
            self._subgraph = subgraph_of(values_and_failure, [example])
        masks = [extent.valid.number for extent in self.extents if extent]
        if not all(the_recorder().records[number].scope.is_open for number in masks):
            refuse(
                "A function that is differentiated, and whose length depends on its argument,",
                "Use np.where to keep the shape.",
            )

    def _pushed(self, x: Any, directions: Sequence[Any]) -> tuple[Any, list[Any], Any]:
        with the_recorder().part(Gaps).ignored(), the_status().fresh():
            values, failure = pushed(self._subgraph, [Dual(x.copy(), directions)])
            found = [or_zero(values.tangent(i), values.value) for i in range(len(directions))]
        return values.value, found, failure.value

    def _checked(self, values: Any, failure: Any) -> Any:
        if not self.can_fail:
            return values
        the_status().note_doubt(failure)
        return np.where(failure != 0, math.nan, values)

    def __call__(self, x: Any) -> Any:
        values, _, failure = self._pushed(x, [])
        return self._checked(values, failure)

    def with_derivatives(self, x: Any) -> tuple[Any, Any]:
        """The values, and the derivative by each entry of ``x``: a list, or a stack if many."""
        if x.size > _MOST_SIDE_BY_SIDE:
            values = self(x)
            return values, self._one_by_one(x, values)
        directions = [Unit(i) if x.ndim == 1 else _unit(x, i) for i in range(x.size)]
        values, derivatives, failure = self._pushed(x, directions)
        return self._checked(values, failure), derivatives

    def _one_by_one(self, x: Any, values: Any) -> Any:
        reaches = (Reach(0), *Part.whole(values.shape).reaches)

        def fill_next(i: Any, stack: Any) -> list[Any]:
            row = Part(values.shape, reaches, (i, *[None] * values.ndim))
            following = record("add", [i, literal(1, np.int64)], (), np.int64)
            return [following, row.put_into(stack, self._pushed(x, [_unit(x, i)])[1][0], None)]

        start = [literal(0, np.int64), full((x.size, *values.shape), 0, values.dtype)]
        return repeat(x.size, fill_next, start)[1]


def _unit(x: Any, place: Any) -> Any:
    if not x.shape:
        return literal(1, x.dtype)
    return converted(positions(x.size, np.int64) == place, x.dtype).reshape(x.shape)
