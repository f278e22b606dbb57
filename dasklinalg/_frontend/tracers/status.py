"""The failure rules of a vectorized function. Only the items that take a step can fail at it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._frontend.tracers.aliasing import write
from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.non_finite import turns_down_nan
from dasklinalg._frontend.tracers.refusals import users_line
from dasklinalg._frontend.tracers.state import StatusVariables
from dasklinalg._frontend.tracers.trace import active_trace, modelled, the_trace
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.blame import MOST_BLAMES, MOST_CODE, Blame

_ABOUT_MISSING_DATA = "Unless this is caught, the item counts as missing data."


def _code(number: int) -> Any:
    return literal(number, np.int32)


def _variable() -> Any:
    x = _code(0).as_array()
    x.made_for, x.made_at = None, -1
    return x


class Status(StatusVariables):
    def note_doubt(self, code: Value) -> None:
        """The first pass need not go on with an item that is left to the second."""
        write(self.failure, None, _code(IN_DOUBT), (code == IN_DOUBT) & (self.failure == 0))

    def check(
        self, blame: Blame, code: Any, error_class: type[Exception] = np.linalg.LinAlgError
    ) -> None:
        """Take the code of an operation."""
        if blame.raises_on_non_finite:
            missing_where(code == NON_FINITE, error_class, blame.cause_of(NON_FINITE))
            blame = blame._replace(raises_on_non_finite=False)
        if not (blame.cause and the_trace().catch(code > 0, error_class(blame.cause_of(1)))):
            code = code if self.is_wanted is None else np.where(self.is_wanted, code, _code(0))
            if blame.cause:
                self.fail(code > 0, blame, code)
        write(self.info, None, code, (self.info <= 0) & (code != 0))

    def fail(self, failed: Any, blame: Blame, code: Any = None) -> None:
        """None stands for all that are here, and for the code 1."""
        blame = blame if blame.line else blame._replace(line=users_line())
        place = min(self.blames.setdefault(blame, len(self.blames) + 1), MOST_BLAMES - 1)
        is_first = self.failure == 0 if failed is None else failed & (self.failure == 0)
        if code is None:
            write(self.info, None, _code(1), is_first & (self.info <= 0))
            code = _code(1)
        shifted = _raw("multiply", np.clip(code, 0, _code(MOST_CODE)), _code(MOST_BLAMES))
        write(self.failure, None, _raw("add", shifted, _code(place)), is_first)

    def mark_missing(self, is_missing: Any) -> None:
        """These items end here, as missing data, unless they have failed before."""
        self.can_be_missing = True
        write(self.failure, None, _code(NON_FINITE), is_missing & (self.failure == 0))

    @property
    def is_missing(self) -> Any:
        """Which items have ended as missing data. None if none can have."""
        return self.failure == NON_FINITE if self.can_be_missing else None

    def take_back_missing(self, failure: Value, info: Value) -> Any:
        """At the end of an inner function, whose caller goes on with NaN. The arguments are from
        its start. Gives the items that have become missing in it, or None if none can have."""
        if self.is_missing is None or self.failure.number == failure.number:
            return None
        is_own = self.is_missing & (failure == 0)
        write(self.failure, None, _code(0), is_own)
        code: Any = np.where(info > 0, info, _code(NON_FINITE))
        write(self.info, None, code, is_own)
        return is_own

    @contextlib.contextmanager
    def fresh(self) -> Iterator[None]:
        """In this block no item has failed yet, and what does fail is forgotten at its end."""
        outer = self.failure, self.info
        self.failure, self.info = _code(0).as_array(), _code(0).as_array()
        try:
            yield
        finally:
            self.failure, self.info = outer

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """For an inner function whose failures are its own."""
        outer = self.failure
        with self.fresh():
            # An item that has failed outside has no iterations left in the inner loops either.
            write(inner := self.failure, None, outer)
            yield
        self.note_doubt(inner)


def _raw(kind: str, x: Value, y: Value) -> Any:
    return emit(kind, [x, y], (), x.dtype)


def the_status() -> Status:
    if not isinstance((trace := the_trace()).status, Status):
        trace.status = Status(_variable(), _variable())
    return trace.status


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def fail_where(failed: Any, error_class: type[Exception], text: str) -> None:
    """Raise, for the items for which the condition holds."""
    if not isinstance(failed, Value):
        if failed:
            raise modelled(error_class(text))
        return
    status, error = the_status(), error_class(text)
    if not the_trace().catch(failed, error):
        status.fail(failed, Blame("", described(error)))


def missing_where(condition: Any, error_class: type[Exception], text: str) -> None:
    """Raise because of NaN or Inf. Where nothing catches that, the whole item is missing data."""
    if not isinstance(condition, Value) and not condition:
        return
    error = error_class(text)
    error.add_note(_ABOUT_MISSING_DATA)
    if active_trace() is None:
        raise error
    status, condition = the_status(), lifted(condition, bool)
    if not the_trace().catch(condition, error):
        status.mark_missing(condition)


def is_about_missing_data(error: BaseException) -> bool:
    """Whether `missing_where` has raised it, or Python or a library has turned NaN down."""
    return _ABOUT_MISSING_DATA in getattr(error, "__notes__", ()) or turns_down_nan(error)
