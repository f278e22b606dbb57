"""The failure rules of a vectorized function. Only the items that take a step can fail at it."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.authors import is_users
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._frontend.tracers.aliasing import write
from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.non_finite import turns_down_nan
from dasklinalg._frontend.tracers.refusals import users_line
from dasklinalg._frontend.tracers.state import StatusVariables
from dasklinalg._frontend.tracers.trace import active_trace, modelled, the_trace
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.callbacks import MOST_TICKETS
from dasklinalg._ir.sites import FIRST_SITE_CODE, Site, kind_of, raised_at

_ABOUT_MISSING_DATA = "Unless this is caught, the item counts as missing data."


def _code(number: int) -> Any:
    return literal(number, np.int32)


def _variable() -> Any:
    x = _code(0).as_array()
    x.made_for, x.made_at = None, -1
    return x


class Fault(NamedTuple):
    """What an error writes to the status of an item that it fails."""

    failure: Any
    code: Any
    #: Whether the code is known to be that of a site.
    is_at_site: bool = False

    @classmethod
    def variables(cls) -> Fault:
        return cls(_code(0).as_array(), _code(0).as_array())

    def assign(self, other: Fault, where: Any = None) -> None:
        write(self.failure, None, other.failure, where)
        write(self.code, None, other.code, where)


class Status(StatusVariables):
    def note_doubt(self, code: Value) -> None:
        """The first pass need not go on with an item that is left to the second."""
        write(self.failure, None, _code(IN_DOUBT), (code == IN_DOUBT) & (self.failure == 0))

    def site(self) -> Site:
        """The innermost place in the user's function that is running."""
        entry = the_trace().entry_frame()
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not entry:
            if is_users(frame.f_code.co_filename):
                return Site.running_in(frame)
            frame = frame.f_back
        # The function is a library's. Where it is called from must not change its codes.
        return Site(users_line())

    def note(self, code: Any) -> None:
        """Take a code for ``info`` alone."""
        write(self.info, None, code, (self.info <= 0) & (code != 0))

    def check(
        self, blame: Blame, code: Any, error_class: type[Exception] = np.linalg.LinAlgError
    ) -> None:
        """Take the code of an operation or a fit."""
        if blame.raises_on_non_finite:
            missing_where(code == NON_FINITE, error_class, "the input holds NaN or Inf")
        blame = blame._replace(line=users_line())
        fault = functools.partial(self._fault, blame, code)
        error = error_class(blame.cause_of(1))
        if not (blame.fails and the_trace().catch(code > 0, error, fault)):
            code = code if self.is_wanted is None else np.where(self.is_wanted, code, _code(0))
            if blame.fails:
                write(self.failure, None, fault().failure, (code > 0) & (self.failure == 0))
            elif blame.codes:
                self._first_failure_of(blame)
        self.note(code)

    def fault_at(self, site: Site, kind: str, cause: str, step: str = "") -> Fault:
        blame = Blame.at(site, kind, cause, step)
        return Fault(_code(self._first_failure_of(blame)), _code(blame.codes[0]), True)

    def fault_of(self, error: Exception) -> Fault:
        site = raised_at(error) or self.site()
        return self.fault_at(site, kind_of(type(error)), described(error))

    def fault_in_callback(self, code: Any, ticket: Any, name: str, function: Any = None) -> Fault:
        """The run tells the code, and keeps the error itself under the ticket.

        ``function`` is the user's, if the callback runs that.
        """
        self.callback_sites[self.site()] = None
        if function is not None:
            self.untraced.append(function)
        cause, tickets = "it has raised an exception", range(MOST_TICKETS)
        blame = Blame(name, cause, tickets, users_line(), is_callback=True)
        return Fault(self._fault(blame, ticket).failure, code)

    def _fault(self, blame: Blame, code: Any) -> Fault:
        shift = _code(self._first_failure_of(blame) - blame.codes[0])
        return Fault(_raw("add", np.minimum(code, _code(blame.codes[-1])), shift), code)

    def _first_failure_of(self, blame: Blame) -> int:
        """The failures count through the codes of all blames, as `blamed` expects."""
        if blame not in self.blames:
            last = next(reversed(self.blames), None)
            self.blames[blame] = 1 if last is None else self.blames[last] + len(last.codes)
        return self.blames[blame]

    def fail(self, failed: Any, fault: Fault) -> None:
        """None stands for all that are here. A site's code replaces a harmless one of a step."""
        is_first = self.failure == 0 if failed is None else failed & (self.failure == 0)
        is_told = is_first
        if not fault.is_at_site:
            is_told = is_first & ((fault.code >= _code(FIRST_SITE_CODE)) | (self.info <= 0))
        write(self.info, None, fault.code, is_told)
        write(self.failure, None, fault.failure, is_first)

    @property
    def can_fail(self) -> bool:
        return any(blame.fails for blame in self.blames)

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
        outer = self.failure, self.info, self.blames
        self.failure, self.info, self.blames = _code(0).as_array(), _code(0).as_array(), {}
        try:
            yield
        finally:
            self.failure, self.info, self.blames = outer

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
    if not the_trace().catch(failed, error, lambda: status.fault_of(error)):
        status.fail(failed, status.fault_of(error))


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
