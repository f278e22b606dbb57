"""Making one loop of the graph of all the remaining iterations.

Its state is whatever an iteration changes, which shows only when an iteration is traced. So an
iteration is traced under a plan, and taken back, until it changes nothing that the plan has not
foreseen.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasklinalg._frontend.python.loops.inference import AliasAnalysis, Plan
from dasklinalg._frontend.python.merging.boxes import is_same
from dasklinalg._frontend.python.merging.leaves import Leaf, Selection
from dasklinalg._frontend.python.merging.listings import Listing
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.python.merging.trees import COUNT, Slot, TreeDef
from dasklinalg._frontend.python.merging.unifying import chosen
from dasklinalg._frontend.python.state.budget import Share
from dasklinalg._frontend.python.state.function_trace import the_function_trace, the_paths
from dasklinalg._frontend.python.state.paths import Ended, JumpTarget, Path
from dasklinalg._frontend.tracers.aliasing import owners, spoil
from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.execution_masks import halves, within
from dasklinalg._frontend.tracers.integers import INT64, bounds_of, stepped, unchecked
from dasklinalg._frontend.tracers.loops import Loop
from dasklinalg._frontend.tracers.refusals import Mismatch, Refusal
from dasklinalg._frontend.tracers.status import described, the_status
from dasklinalg._frontend.tracers.trace import Dependence, refuse, the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.sites import ENDLESS_LOOP, Site

_MOST_TRIALS = 8
#: Of the number of the target that an item has left the loop for, or 0.
_WAY_OUT = Slot((), np.dtype(np.int32))

#: For each slot of a tree definition, its leaf on each of the paths that end an iteration.
Endings = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Course:
    """Of a loop, from one of its iterations on."""

    first: int
    #: Whether that iteration is taken.
    going: Any
    count: Callable[[], Any]
    #: Traces the iteration of that number, and tells whether the loop's test still holds.
    iteration: Callable[[Any], Any]
    #: What ``max_iterations`` raises, and where, if it applies.
    limit: Exception | None
    site: Site


def roll(course: Course, plan: Plan) -> None:
    for _ in range(_MOST_TRIALS):
        trial = _Trial(course, plan)
        try:
            if trial.emit():
                trial.close()
                return
        except (Refusal, Exception):
            trial.loop.abandon()
            raise
        trial.loop.abandon()
        the_paths().return_to(plan.checkpoint)
    the_trace().stop(
        Mismatch(
            "A loop whose variables take another shape in each iteration",
            "Make the whole array before the loop and assign to it, or append to a list.",
        )
    )


class _Trial:
    def __init__(self, course: Course, plan: Plan) -> None:
        self._course, self._plan = course, plan
        self._paths, self._trace = the_paths(), the_function_trace()
        self._count = count = course.count()
        longest = None if count is None else bounds_of(count)[1]
        allowed = self._paths.max_iterations
        self._limit = course.limit if longest is None or longest > allowed else None
        self._most_iterations = max((allowed if self._limit else longest or 0) - course.first, 1)
        is_common = count.source < Dependence.EACH_ITEM if isinstance(count, Value) else bool(count)
        #: Whether all items take the same iterations.
        self._is_even = is_common and not plan.has_exits and not self._limit
        self._shares_budget = self._trace.budget.is_shared_by(count, bool(self._limit))

        self._initial = plan.restart()
        self._forecast = plan.forecast(self._most_iterations)
        self._treedefs = self._forecast.treedefs
        self._aliases = AliasAnalysis(plan, self._treedefs)
        self._first_leaves = {
            place: treedef.leaves(self._initial[place]) for place, treedef in self._treedefs.items()
        }
        self._open_loop()
        #: The copies of the state that the user's code sees, and may write to.
        self._seen_leaves: dict[Place, list[Any]] = {}
        #: The path on which an iteration ends, if any does, and whether another iteration follows
        #: there.
        self._ends: list[Path] = []
        self._goes_on: Any = False

    def _open_loop(self) -> None:
        starts = {
            place: list(map(Slot.lifted, treedef.slots, self._first_leaves[place]))
            for place, treedef in self._treedefs.items()
        }
        arrays = [(x, x.copy()) for x in self._plan.arrays.values() if not x.is_uncertain]
        going = self._course.going
        going = going if self._is_even else (the_status().failure == 0) & going
        self._entry = self._trace.execution_mask
        self.loop = Loop(going, self._most_iterations, self._is_even)
        self._arrays = [(x, self.loop.carry(start)) for x, start in arrays]
        self._carried = {place: list(map(self.loop.carry, own)) for place, own in starts.items()}
        self._way_out = self.loop.carry(_WAY_OUT.lifted(None))

    def _set(self, place: Place, treedef: TreeDef, leaves: Sequence[Any], iterations: Any) -> None:
        """Give a place what it holds after so many iterations, which may be None for unknown."""
        leaves = list(leaves)
        counts = isinstance(treedef, Listing) or (
            isinstance(treedef, Leaf) and treedef.slot == COUNT
        )
        if counts and place in self._plan.strides and iterations is not None:
            start, stride = self._first_leaves[place][0], self._plan.strides[place]
            leaves[0] = stepped(start, stride, iterations) if stride else start
        twin = self._plan.twins.get(place)
        if twin and (kind := _common_first_axis(treedef, self._treedefs[twin])):
            extent = twin.get().extents[0]
            leaves[1] = extent.valid if kind == "mask" else extent.length
        place.set(place.as_contents(treedef.built(iter(leaves))))

    def emit(self) -> bool:
        """Trace an iteration, and tell whether the plan has foreseen all that it does."""
        paths, plan = self._paths, self._plan
        self._begin_iteration()
        start, changes = paths.here(), len(self._trace.changes)
        at_start = plan.state_on(start)
        self._ends = paths.follow(self._iteration)
        if not _is_same_count(self._course.count(), self._count):
            refuse("A loop over a list that the loop makes longer or shorter")
        for path in [*self._ends, *(path for _, path in paths.waiting_since(plan.checkpoint))]:
            plan.drop_wrong_twins(path)
        for end in self._ends:
            plan.drop_wrong_strides(at_start, end)
            changed = {key for x, _ in self._trace.changes[changes:] for key in owners(x)}
            self._aliases.note_unforeseen(at_start, plan.state_on(end), changed | paths.changed)
        plan.observe(start, self._ends, changes)
        return plan.forecast(self._most_iterations) == self._forecast

    def _begin_iteration(self) -> None:
        families = self._aliases.foreseen(self._initial)
        for x, start in self._arrays:
            x.replace_entries(start.number)
        for place, treedef in self._treedefs.items():
            self._seen_leaves[place] = leaves = [x.copy() for x in self._carried[place]]
            for x, column in zip(leaves, self._columns_of(place), strict=True):
                x.made_for = self._entry if column is None else column.made_for
            self._set(place, treedef, leaves, self.loop.iteration)
        self._aliases.link(families)
        for x in self._plan.spoiled.values():
            spoil(x)

    def _columns_of(self, place: Place) -> list[Value | None]:
        """For each leaf, the long column of a list that it starts as, if it does.

        Writes to it are masked and it takes the result, so that no path has to choose a copy.
        """
        pairs = zip(self._first_leaves[place], self._treedefs[place].slots, strict=True)
        is_list = isinstance(place, ListItems) and isinstance(self._treedefs[place], Listing)
        return [
            x
            if is_list and type(x) is Value and (x.shape, x.dtype) == slot and _is_long(x)
            else None
            for x, slot in pairs
        ]

    def _iteration(self) -> None:
        first, iteration = self._course.first, self.loop.iteration
        number = (unchecked("add", iteration, first) if first else iteration).as_python()
        is_shared = self._shares_budget
        with self._trace.budget.shared(self._share(1)) if is_shared else contextlib.nullcontext():
            going = self._course.iteration(number)
        following = unchecked("add", iteration, first + 1)
        if self._count is not None:
            going = following < self._count
        if self._limit and going is not False:
            is_over = (following >= literal(self._paths.max_iterations, INT64)) & going
            fault = the_status().fault_at(self._course.site, ENDLESS_LOOP, described(self._limit))
            the_status().fail(is_over, fault)
        if is_shared and going is not False:
            self._trace.budget.check(self._share(2), going, self._course.site)
        self._goes_on = going

    def _share(self, iterations: int) -> Share:
        """Of the budget, once so many iterations have begun, counting from this one."""
        length = self._count
        if length is None or self._forecast.has_written_exits:
            length = unchecked("add", self.loop.iteration, self._course.first + iterations)
        return Share(self._trace.scope, length, self._paths.max_iterations)

    def close(self) -> None:
        paths, checkpoint = self._paths, self._plan.checkpoint
        exits = paths.waiting_since(checkpoint)
        del paths.waiting[len(checkpoint.waiting) :]
        targets = list(dict.fromkeys(target for target, _ in exits))
        leaving = [*self._ends, *(path for _, path in exits)]
        ways_out = [None] * len(self._ends) + [targets.index(target) + 1 for target, _ in exits]

        self._trace.execution_mask = self.loop.base
        states = list(map(self._plan.state_on, leaving))
        endings = {
            place: _endings(treedef, [state[place] for state in states])
            for place, treedef in self._treedefs.items()
        }
        ends = self._next_state(
            endings, ways_out, [within(path.execution_mask, None) for path in leaving]
        )
        if self._course.going is not True:
            states.append(self._initial)
        going, families = self._next_going(), self._aliases.after_the_loop(states)
        *results, way_out = self.loop.close(going, ends)

        paths.forget_places_since(checkpoint)
        paths.resume(checkpoint.path)
        self._take_results(iter(results), endings)
        self._aliases.link(families)
        self._send_on(targets, way_out)

    def _next_state(
        self, endings: dict[Place, Endings], ways_out: Sequence[Any], conditions: Sequence[Value]
    ) -> list[Value]:
        """The items that are on none of the paths keep what they have."""
        state = []
        for place, treedef in self._treedefs.items():
            columns = treedef.slots, endings[place], self._seen_leaves[place], self._carried[place]
            for slot, leaves, seen, carried in zip(*columns, strict=True):
                if self._is_even and len(leaves) == 1:
                    state.append(slot.lifted(leaves[0]))
                else:
                    idle = carried if seen.is_uncertain else seen
                    state.append(chosen(slot, [*leaves, idle], conditions))
        ways = [way and literal(way, _WAY_OUT.dtype) for way in ways_out]
        arrays = (start if x.is_uncertain else x for x, start in self._arrays)
        return [*arrays, *state, chosen(_WAY_OUT, [*ways, self._way_out], conditions)]

    def _next_going(self) -> Value:
        if self._is_even:
            return self.loop.going & self._goes_on
        if self._ends:
            return within(self._ends[0].execution_mask, (the_status().failure == 0) & self._goes_on)
        return lifted(False)

    def _take_results(self, results: Iterator[Value], endings: dict[Place, Endings]) -> None:
        for x, _ in self._arrays:
            number = next(results).number
            if not x.is_uncertain:
                x.replace_entries(number)
        is_counted = self._is_even and isinstance(self._count, int)
        iterations = self._count - self._course.first if is_counted else None
        for place, treedef in self._treedefs.items():
            leaves = [next(results) for _ in treedef.slots]
            possible = endings[place]
            for i, column in enumerate(self._columns_of(place)):
                seen = self._seen_leaves[place][i]
                if column is not None and all(x is seen for x in possible[i]):
                    column.replace_entries(leaves[i].number)
                    leaves[i] = column
            if self._course.going is not True:
                possible = [
                    (*own, x) for own, x in zip(possible, self._first_leaves[place], strict=True)
                ]
            leaves = list(map(_plain_if_certain, leaves, possible, treedef.slots))
            if isinstance(treedef, Listing):
                treedef = replace(treedef, most=treedef.most + self._plan.growth.get(place, 0))
            self._set(place, treedef, leaves, iterations)

    def _send_on(self, targets: Sequence[JumpTarget], way_out: Value) -> None:
        """The items that have jumped out of the loop go where they were bound for."""
        for number, target in enumerate(targets, 1):
            leaving, self._trace.execution_mask = halves(way_out == literal(number, _WAY_OUT.dtype))
            self._paths.wait_at(target, leaving)
        is_endless = self._count is None and self._course.going is True
        if targets and is_endless and (self._goes_on is True or not self._ends):
            self._trace.execution_mask.has_failed = True
            raise Ended
        if is_endless and self._goes_on is True:
            limit, line = self._course.limit, self._course.site.line
            self._paths.fatal = self._paths.fatal or ((limit, line) if limit else None)


def _is_long(x: Value) -> bool:
    return x.size > LONGEST_WHOLE_AXIS and not x.is_uncertain


def _common_first_axis(first: TreeDef, second: TreeDef) -> str | None:
    """How both tell the places that count along it, if they do so alike."""
    if not (isinstance(first, Selection) and isinstance(second, Selection)):
        return None
    are_alike = first.axes[0] == second.axes[0] and first.slots[1] == second.slots[1]
    return first.axes[0] if are_alike else None


def _is_same_count(first: Any, second: Any) -> bool:
    if isinstance(first, Value) and isinstance(second, Value):
        return first.number == second.number
    return is_same(first, second)


def _endings(treedef: TreeDef, things: Sequence[Any]) -> Endings:
    rows = list(map(treedef.leaves, things))
    return [tuple(row[number] for row in rows) for number in range(len(treedef.slots))]


def _plain_if_certain(result: Value, leaves: Sequence[Any], slot: Slot) -> Any:
    """A leaf is a plain number if it is that one on every path."""
    is_plain = leaves and type(leaves[0]) in (int, float, bool) and not slot.shape
    return leaves[0] if is_plain and all(is_same(leaves[0], x) for x in leaves) else result
