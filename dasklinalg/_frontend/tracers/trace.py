"""The trace, which collects the steps while a function runs on tracers.

Steps come in one flat list. Each notes the loop that it belongs to and the items that take it,
and `nesting` makes the nested graph of that in the end. So any step may use any earlier value.
"""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

import numpy as np

from dasklinalg._common.contexts import setting
from dasklinalg._frontend.tracers.bounds import IntegerFacts
from dasklinalg._frontend.tracers.refusals import Refusal, TooLong, users_line
from dasklinalg._frontend.tracers.scopes import ExecutionMask, Scope
from dasklinalg._frontend.tracers.state import Birth, GapTable, StatusVariables
from dasklinalg._ir.graph import Line, Step
from dasklinalg._ir.kinds import KINDS

_Error = TypeVar("_Error", bound=BaseException)

MOST_STEPS = 20_000
#: Steps that come again or are taken back cost time too, and a function may do nothing else.
_MOST_REQUESTS = 30 * MOST_STEPS
#: What a call or a loop counts for, where it is decided whether to unroll.
_LARGE_WEIGHT = 100


class Dependence(enum.IntEnum):
    """The most that a step depends on."""

    CONSTANTS = 0
    SHARED_OPERANDS = 1
    EACH_ITEM = 2


class Node(NamedTuple):
    step: Step
    scope: Scope
    execution_mask: ExecutionMask
    source: Dependence
    line: Line | None


class Trace:
    """All the state of one run on tracers. `FunctionTrace` adds what Python's statements need.

    The tables of objects go by identity, and keep their objects alive.
    """

    #: A user's floats become constants, integers are exact, and the steps are limited.
    is_users = False

    def __init__(self, function: str) -> None:
        self.function = function

        # The steps so far, and what travels beside them.
        self.nodes: list[Node] = []
        self.constants: list[np.ndarray[Any, Any]] = []
        self.callbacks: list[Callable[..., Any]] = []
        self._numbers: dict[Step, list[int]] = {}
        self._constants_by_origin: dict[Any, tuple[int, Any]] = {}

        # Where the next step goes.
        self.execution_mask = ExecutionMask()
        self.top = self.scope = Scope(self.execution_mask)
        #: Whether steps are taken by all items of the scope, whatever the execution mask.
        self.is_for_all_items = False
        #: The line that new steps count for, while a graph is replayed.
        self.line: Line | None = None
        #: How many times it is going to be differentiated.
        self.derivative_order = 0
        #: Whether those derivatives are results, and not only a solver's guide.
        self.are_derivatives_results = False

        # Its size.
        self.steps_left = MOST_STEPS if self.is_users else math.inf
        self._requests_left = _MOST_REQUESTS if self.is_users else math.inf
        #: Grows with each step that is asked for, by its effect on the size of a kernel.
        self.weight = 0

        # What is known of the steps, by their numbers.
        self.integers = IntegerFacts()
        self.gaps = GapTable()
        #: The entries of each matrix that ``np.diag`` has made.
        self.diagonals: dict[int, Any] = {}
        #: The extent that a step counts, so that ``np.ones(len(x))`` has the places of ``x``.
        self.counted_extents: dict[int, Any] = {}
        #: The constant of each fit's flag, which is raised once the function asks for ``success``.
        self.success_flags: dict[int, np.ndarray[Any, Any]] = {}
        #: The loops that ask that of a fit from an earlier iteration.
        self.loops_asking_success: list[Scope] = []

        # The function's arrays, lists and objects: see `provenance`, `shadows` and `aliasing`.
        #: Those that were there before the call, which all items of a plain loop would share.
        self.outer: dict[int, Any] = {}
        self.births: dict[int, Birth] = {}
        #: The tracer that has taken the place of each NumPy array that data are written to.
        self.shadows: dict[int, Any] = {}
        self.may_alias: dict[int, dict[int, Any]] = {}
        #: Whether paths meet in `Either` and not in a copy, which is exact but slow to write to.
        self.avoids_copies = False
        #: The lists and objects that may have been changed through another name: for which items.
        self.spoiled: dict[int, list[ExecutionMask]] = {}
        #: The arrays that, for some items, would cast what is written to them.
        self.widened: dict[int, Any] = {}
        #: The arrays that the function has made read-only.
        self.locked: dict[int, Any] = {}
        #: What takes back each change to these, oldest first, with the array that it has changed.
        self.changes: list[tuple[Any, Callable[[], object]]] = []
        #: Moves on with every change, and at each point that may be returned to.
        self.clock = 0

        # Failures and refusals.
        #: None until it is first needed, since its variables are steps.
        self.status: StatusVariables | None = None
        self.modelled_errors: list[BaseException] = []
        #: The last refusal, in case that a bare ``except`` has caught it.
        self.refusal: Refusal | None = None
        #: The instruction that asked for an index, if that was the first refusal.
        self.index_asked_at: object = None

    def catch(self, failed: Any, error: Exception, fault: Callable[[], Any] | None = None) -> bool:
        """Whether an ``except`` takes the items that have failed with this error.

        ``fault`` gives what the error writes to the status, in case that it is raised again.
        """
        return False

    def entry_frame(self) -> FrameType | None:
        """The frame that calls the user's function."""
        return None

    def handled_classes(self) -> list[type[Exception]]:
        """Those that the enclosing handlers name, in the order in which Python would try them."""
        return []

    def raising_flags(self) -> dict[str, type[Exception]]:
        """Which of NumPy's floating-point flags raise here, and as which class."""
        return {}

    def activated(self) -> setting[Self]:
        return setting(_active, self)

    @property
    def is_conditional(self) -> bool:
        """Whether what runs now may not happen exactly once for every item."""
        return self.execution_mask is not self.top.base or self.scope is not self.top

    def add(self, step: Step) -> int:
        """The number of the step. One that is traced twice is done once.

        It goes before the loops that it does not depend on. If it is the same for all items, it
        is taken whatever the execution mask.
        """
        self._count(step)
        scope, source = self.top, Dependence.CONSTANTS
        for number in step.inputs:
            taken = self.nodes[number]
            if not taken.scope.is_open:
                refuse(
                    "A value that left a loop by way of an object that cannot be followed",
                    "Keep it in a variable, an array, a list or a dictionary.",
                )
            scope = taken.scope if taken.scope.depth > scope.depth else scope
            source = max(source, taken.source)
        is_for_all = self.is_for_all_items or source < Dependence.EACH_ITEM
        execution_mask = scope.base if is_for_all else self._execution_mask_in(scope)
        known = self._numbers.setdefault(step, [])
        for number in reversed(known):
            if self.nodes[number].execution_mask.includes(execution_mask):
                return number
        known.append(self.append(step, scope, execution_mask, source))
        return known[-1]

    def append(
        self, step: Step, scope: Scope, execution_mask: ExecutionMask, source: Dependence
    ) -> int:
        number = len(self.nodes)
        line = (self.line or (users_line() if self.is_users else None)) if step.inputs else None
        self.nodes.append(Node(step, scope, execution_mask, source, line))
        self.steps_left -= bool(step.inputs)
        self.weight += _LARGE_WEIGHT * (step.kind == "loop")
        if self.is_users and step.dtype.kind in "iu":
            self.integers.learn(number, step, self)
        return number

    def _count(self, step: Step) -> None:
        self._requests_left -= 1
        if self.steps_left < 0 or self._requests_left < 0:
            self.stop(
                TooLong(
                    f"takes over {MOST_STEPS:,} steps for one item",
                    "Work on whole arrays, or in loops whose variables keep their shapes.",
                )
            )
        if step.kind == "call":
            self.weight += _LARGE_WEIGHT
        elif KINDS[step.kind].family != "source":
            self.weight += 1

    def _execution_mask_in(self, scope: Scope) -> ExecutionMask:
        execution_mask, inner = self.execution_mask, self.scope
        while inner is not scope:
            assert inner.entry and inner.parent
            execution_mask, inner = inner.entry, inner.parent
        return execution_mask

    def is_valid(self, number: int) -> bool:
        """Whether the value of an earlier step holds for the items that are here."""
        taken = self.nodes[number]
        return taken.scope.is_open and taken.execution_mask.includes(self.execution_mask)

    @contextlib.contextmanager
    def for_all_items(self, is_wanted: bool = True) -> Iterator[None]:
        before = self.is_for_all_items
        self.is_for_all_items = before or is_wanted
        try:
            yield
        finally:
            self.is_for_all_items = before

    def note_change(self, array: Any, undo: Callable[[], object]) -> None:
        self.changes.append((array, undo))
        self.clock += 1

    def take_back(self, changes: int) -> None:
        """All but so many of the changes to arrays."""
        while len(self.changes) > changes:
            self.changes.pop()[1]()
        self.clock += 1

    def stop(self, refusal: Refusal) -> NoReturn:
        self.refusal = refusal
        raise refusal

    def lift_limit(self) -> None:
        """The steps that follow are ours."""
        self.steps_left = self._requests_left = math.inf

    def add_constant(self, item: Any, dtype: np.dtype[Any]) -> int:
        """The number of a copy of an array or a number. One that comes again is kept once.

        That goes by where it lies and not by its value alone, so that no value decides the graph.
        """
        with np.errstate(all="ignore"):
            copy = np.array(item, dtype, order="C")
        is_array = isinstance(item, np.ndarray)
        origin = (item.ctypes.data, item.shape, item.strides) if is_array else id(item)
        known, _ = self._constants_by_origin.get((origin, dtype), (None, None))
        if known is not None and self.constants[known].tobytes() == copy.tobytes():
            return known
        # The original is kept alive, so that nothing else comes to lie there.
        self._constants_by_origin[origin, dtype] = len(self.constants), item
        self.constants.append(copy)
        return len(self.constants) - 1


_active: ContextVar[Trace | None] = ContextVar("trace", default=None)
active_trace = _active.get


def the_trace() -> Trace:
    trace = _active.get()
    if trace is None:
        raise TypeError(
            "A value that was kept from another call cannot be used outside its vectorized "
            "function. Return it instead."
        )
    return trace


def refuse(what: str, way_round: str = "") -> NoReturn:
    the_trace().stop(Refusal(what, way_round))


def modelled(error: _Error) -> _Error:
    """Declare that the plain loop raises this too. No handler of the user's sees any other."""
    if trace := _active.get():
        trace.modelled_errors.append(error)
    return error


def tracing(function: str) -> contextlib.AbstractContextManager[Trace]:
    """For a definition of our own."""
    return Trace(function).activated()
