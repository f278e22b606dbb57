"""Tracing a user's function, as often as it takes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.calls import routing
from dasklinalg._frontend.python.loops import looping
from dasklinalg._frontend.python.merging.places import ListItems
from dasklinalg._frontend.python.state.function_trace import FunctionTrace, Interpreter
from dasklinalg._frontend.python.state.paths import Ended
from dasklinalg._frontend.tracers.constants import holds_tracer
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal, TooLong, line_of

T = TypeVar("T")

_INTERPRETER = Interpreter(routing.call, looping.for_, hooks)


class _Attempt:
    def __init__(self, name: str, is_careful: bool, may_roll: bool) -> None:
        self.trace = FunctionTrace(name, _INTERPRETER)
        self.paths = self.trace.paths
        self.trace.avoids_copies, self.paths.may_roll = is_careful, may_roll

    def run(self, run_function: Callable[[], T]) -> T:
        with self.trace.activated():
            self.paths.outermost = sys._getframe()
            try:
                result = run_function()
            except RecursionError as error:
                refusal = Refusal(
                    "Calls or branches that are nested as deeply as these", "Write a loop."
                )
                refusal.line = line_of(error)
                raise refusal from None
            except Ended:
                raise self.paths.error_for_all() or AssertionError from None
            except Exception:
                # NumPy wraps a refusal, and a bare except hides it.
                if self.trace.refusal is None:
                    raise
            finally:
                self.paths.outermost = None
            if self.trace.refusal is not None:
                raise self.trace.refusal
            return result

    def _changed(self) -> list[Any]:
        places = (x for x in self.paths.places.values() if x.is_outer)
        return [x for x in places if not x.holds_the_same(x.get(), x.original)]

    @property
    def is_suspect(self) -> bool:
        return self.trace.effects.is_suspect or bool(self._changed())

    def take_back(self) -> None:
        for place in self._changed():
            place.set(place.original)
        self.trace.take_back(0)

    def take_back_tracers(self) -> None:
        """They would be of no use in the user's objects."""
        for place in self._changed():
            held = place.get()
            if not isinstance(place, ListItems) and holds_tracer(
                list(held.values()) if isinstance(held, dict) else held
            ):
                place.set(place.original)


def trace_function(name: str, run_function: Callable[[], T]) -> tuple[T, bool]:
    """The result of ``run_function``, which runs it on new tracers, and whether that had no
    effect but its result. Results compare equal by their text."""
    attempt, first = _Attempt(name, False, True), None
    while True:
        try:
            result = attempt.run(run_function)
            break
        except Refusal as refusal:
            attempt.take_back()
            first = first if first and isinstance(refusal, TooLong) else refusal
            is_careful, paths = attempt.trace.avoids_copies, attempt.paths
            if isinstance(refusal, Aliased) and not is_careful:
                attempt = _Attempt(name, True, True)
            elif paths.has_rolled and paths.may_roll and not isinstance(refusal, TooLong):
                # What is plain Python in each iteration is data in a loop, and may be needed plain.
                attempt = _Attempt(name, is_careful, False)
            else:
                first.line = first.line or paths.last_return
                raise first.error(name) from None
    try:
        if is_suspect := attempt.is_suspect:
            again = _Attempt(name, attempt.trace.avoids_copies, attempt.paths.may_roll)
            _check_repeats(name, again, run_function, result)
    finally:
        attempt.take_back_tracers()
    return result, not is_suspect


def _check_repeats(name: str, attempt: _Attempt, run_function: Callable[[], T], result: T) -> None:
    try:
        is_same = repr(attempt.run(run_function)) == repr(result)
    except (Refusal, Exception):
        is_same = False
    finally:
        attempt.take_back()
    if not is_same:
        refusal = Refusal(
            "What changes from one call to the next, such as a counter or a random number,",
            "It would be the same for all items. Pass it as an operand.",
        )
        refusal.line = attempt.paths.last_outer_change or refusal.line
        raise refusal.error(name)
