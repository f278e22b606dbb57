"""The records that fields of a `Trace` hold. They are data, and the modules above work on them.

A tracer has the type `Any` here, since its class is built on the trace.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._frontend.tracers.scopes import ExecutionMask, Scope
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.sites import Site


class Birth(NamedTuple):
    """Where and when the function has made an array, a list or an object."""

    execution_mask: ExecutionMask
    scope: Scope
    clock: int
    #: Keeps the object's identity from passing to another.
    anchor: Any


@dataclass
class GapTable:
    """Which steps come of masked operands."""

    has_masks: bool = False
    is_ignoring: bool = False
    #: Whether the function has masked data itself, so that the plain loop has numbers in the gaps.
    hides_numbers: bool = False
    #: What the rules have found for some steps.
    noted: dict[int, Gapped | None] = field(default_factory=dict)
    #: What its inputs suggest, for each step so far.
    inherited: list[Gapped | None] = field(default_factory=list)

    def follow(self, *steps: int) -> None:
        """Of the operands that may be masked, or a masked array that the function closes over."""
        self.has_masks = True
        for number in steps:
            self.noted.setdefault(number, Gapped(True))

    def of(self, number: int) -> Gapped | None:
        return self.noted[number] if number in self.noted else self.inherited[number]

    @property
    def are_followed(self) -> bool:
        return self.has_masks and not self.is_ignoring

    @contextlib.contextmanager
    def ignored(self) -> Iterator[None]:
        """For code that knows what to do with NaN."""
        before, self.is_ignoring = self.is_ignoring, True
        try:
            yield
        finally:
            self.is_ignoring = before


@dataclass
class StatusVariables:
    """Which items have failed so far, and where."""

    #: 0, `IN_DOUBT`, `NON_FINITE`, or what `blamed` takes. The first that is not 0 stays.
    failure: Any
    #: The first positive code, or else -1 if a step has met non-finite input.
    info: Any
    #: With the first value of ``failure`` that stands for each.
    blames: dict[Blame, int] = field(default_factory=dict)
    callback_sites: dict[Site, None] = field(default_factory=dict)
    #: The user's functions that callbacks run as Python.
    untraced: list[Any] = field(default_factory=list)
    #: What traces of those functions have found, where they could be traced.
    foreseen: list[Blame] = field(default_factory=list)
    #: If it is not None, operations fail only the items for which it holds.
    is_wanted: Any = None
    can_be_missing: bool = False
