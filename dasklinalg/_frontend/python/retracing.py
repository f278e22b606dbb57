"""Tracing a user's function, as often as it takes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.effects import the_effects
from dasklinalg._frontend.python.float_errors import the_settings
from dasklinalg._frontend.python.paths import Ended, Paths, the_paths
from dasklinalg._frontend.python.places import ListItems
from dasklinalg._frontend.tracers.aliasing import MayAliasSet
from dasklinalg._frontend.tracers.constants import holds_tracer
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal, TooLong, line_of
from dasklinalg._frontend.tracers.trace import Trace, tracing

T = TypeVar("T")

__all__ = ["hooks", "trace_function"]


class _Attempt:
    def __init__(self, name: str, is_careful: bool, may_roll: bool) -> None:
        self._name, self.is_careful, self.may_roll = name, is_careful, may_roll
        self.trace: Trace
        self.paths: Paths

    def run(self, run_function: Callable[[], T]) -> T:
        with tracing(self._name, is_users=True) as self.trace:
            self.paths, self._effects = the_paths(), the_effects()
            self.paths.may_roll, self.paths.outermost = self.may_roll, sys._getframe()
            the_settings()
            self.trace.part(MayAliasSet).are_avoided = self.is_careful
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
        return self._effects.is_suspect or bool(self._changed())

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
            if isinstance(refusal, Aliased) and not attempt.is_careful:
                attempt = _Attempt(name, True, True)
            elif attempt.paths.has_rolled and attempt.may_roll and not isinstance(refusal, TooLong):
                # What is plain Python in each iteration is data in a loop, and may be needed plain.
                attempt = _Attempt(name, attempt.is_careful, False)
            else:
                first.line = first.line or attempt.paths.last_return
                raise first.error(name) from None
    try:
        if is_suspect := attempt.is_suspect:
            _check_repeats(
                name, _Attempt(name, attempt.is_careful, attempt.may_roll), run_function, result
            )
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
