"""A user's function of one array, to be evaluated and differentiated at any point."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.forward import Dual, Unit, pushed
from dasklinalg._frontend.derivatives.linearity import linear_places
from dasklinalg._frontend.derivatives.rules import or_zero, to_be_differentiated
from dasklinalg._frontend.derivatives.smoothness import Roughness, roughness_of
from dasklinalg._frontend.derivatives.subgraphs import subgraph_of
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.merging.uncertain import assignable, resolved
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.python.state.paths import Border, Ended
from dasklinalg._frontend.tracers.arranging import full
from dasklinalg._frontend.tracers.callbacks import has_not_failed
from dasklinalg._frontend.tracers.constants import any_length, converted, literal, positions
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.provenance import made_at
from dasklinalg._frontend.tracers.ragged import filled, parts
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Value

#: Directions go side by side, which spares all that is known to be zero, unless they are more than
#: these, or their number times that of the steps is. Then they go through a loop.
_MOST_SIDE_BY_SIDE, _MOST_STEPS = 32, 6000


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
    trace, paths = the_trace(), the_paths()
    start = paths.checkpoint()
    with trace.gaps.ignored(), paths.inside(Border()):
        try:
            yield
        except Ended:
            raise paths.error_for_all() or AssertionError from None
    older = (x for x in paths.places.values() if x.made_at < start.clock)
    arrays = (x for x, _ in trace.changes[start.changes :] if isinstance(x, Value | np.ndarray))
    births = (x.made_at if isinstance(x, Value) else made_at(x) for x in arrays)
    if min(births, default=start.clock) < start.clock or any(
        paths.differs(place, start.path, paths.here()) for place in older
    ):
        refuse(
            "A function that is differentiated or fitted, and changes something outside itself,",
            "Let it work on a copy.",
        )
    paths.forget_places_since(start)


class Differentiable:
    """Where the function would raise, its values are NaN. Where lengths depend on the data, the
    places that do not count are zero."""

    def __init__(self, function: Callable[[Any], Any], example: Value) -> None:
        self.extents: Any = ()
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
        self._has_callbacks = any(x.kind == "callback" for x in self._subgraph.graph.every_step())
        if not all(map(_is_known_here, self.extents)):
            refuse(
                "A function that is differentiated, and whose length depends on its argument,",
                "Use np.where to keep the shape.",
            )

    @functools.cached_property
    def linear_places(self) -> list[int]:
        return linear_places(self._subgraph.graph)

    @functools.cached_property
    def roughness(self) -> Roughness:
        return roughness_of(self._subgraph.graph)

    def _pushed(self, x: Any, directions: Sequence[Any]) -> tuple[Any, list[Any], Any]:
        # A fresh status does not know the items that have failed, which no callback may see.
        with (
            only_where(has_not_failed()) if self._has_callbacks else contextlib.nullcontext(),
            the_trace().gaps.ignored(),
            the_status().fresh(),
            the_paths().inside(Border()),
        ):
            values, failure = pushed(self._subgraph, [Dual(x.copy(), directions)])
            found = [or_zero(values.tangent(i), values.value) for i in range(len(directions))]
        return values.value, found, failure.value

    def _checked(self, values: Any, failure: Any) -> Any:
        return np.where(failure != 0, math.nan, values) if self.can_fail else values

    def with_derivatives(self, x: Any) -> tuple[Any, Any]:
        """The values, and the derivative by each entry of ``x``: a list, or a stack if many."""
        steps = x.size * len([*self._subgraph.graph.every_step()])
        is_long = x.size > _MOST_SIDE_BY_SIDE or (x.size > 1 and steps > _MOST_STEPS)
        directions = [
            Unit(i) if x.ndim == 1 else _unit(x, i) for i in range(x.size * (not is_long))
        ]
        values, derivatives, failure = self._pushed(x, directions)
        if is_long:
            derivatives = _stack_of(x.size, values, lambda i: self._pushed(x, [_unit(x, i)])[1][0])
        if self.can_fail:
            the_status().note_doubt(failure)
        return self._checked(values, failure), derivatives

    def along(self, x: Any, direction: Any) -> tuple[Any, Any]:
        """The values, and their derivative in one direction."""
        values, (derivative,), failure = self._pushed(x, [direction])
        return self._checked(values, failure), derivative

    def at(self, x: Any) -> Any:
        """The values alone, for a trial: one that a first pass leaves in doubt gives NaN."""
        values, _, failure = self._pushed(x, [])
        return self._checked(values, failure)


def _is_known_here(extent: Any) -> bool:
    return extent is None or the_trace().nodes[extent.valid.number].scope.is_open


def _stack_of(count: int, like: Any, row: Callable[[Any], Any]) -> Any:
    def fill_next(i: Any, stack: Any) -> list[Any]:
        stack[i] = row(i)
        return [stack]

    return for_each(count, fill_next, [full((count, *like.shape), 0, like.dtype)])[0]


def _unit(x: Any, place: Any) -> Any:
    if not x.shape:
        return literal(1, x.dtype)
    return converted(positions(x.size, np.int64) == place, x.dtype).reshape(x.shape)
