"""Making one loop of the graph of all the remaining turns.

Its state is whatever a turn changes, which shows only when a turn is recorded. So a turn is
recorded under a plan, and taken back, until it changes nothing that the plan has not foreseen.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasklinalg._language.aliasing import Rivals, owners
from dasklinalg._language.blame import Blame
from dasklinalg._language.constants import lifted, literal
from dasklinalg._language.graph import Line
from dasklinalg._language.integers import INT64, bounds_of, unchecked
from dasklinalg._language.loops import Loop
from dasklinalg._language.masks import halves, within
from dasklinalg._language.provenance import Provenance
from dasklinalg._language.recording import Source, refuse, the_recorder
from dasklinalg._language.refusals import Mismatch
from dasklinalg._language.shadows import Shadows
from dasklinalg._language.status import described, the_status
from dasklinalg._language.values import Value
from dasklinalg._python.layouts import (
    Box,
    Layout,
    Leaf,
    Listing,
    Rows,
    Selection,
    Slot,
    changeables,
    frozen,
    is_same,
    layout_of,
    most_items,
)
from dasklinalg._python.merging import chosen
from dasklinalg._python.paths import Checkpoint, Ended, Path, Target, the_paths
from dasklinalg._python.places import ListItems, Place

_MOST_TRIALS = 8
_WAY_OUT = Slot((), np.dtype(np.int32))


@dataclass(frozen=True)
class Course:
    """Of a loop, from one of its turns on."""

    first: int
    #: Whether that turn is taken.
    going: Any
    count: Callable[[], Any]
    #: Records the turn of that number, and tells whether the loop's test still holds.
    turn: Callable[[Any], Any]
    #: What ``max_iterations`` raises, and where, if it applies.
    limit: tuple[Exception, Line | None] | None


class Plan:
    """What is known to change from turn to turn."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        #: All that each place has been seen to hold, frozen. The first is from before the loop.
        self.seen: dict[Place, list[Any]] = {}
        #: The arrays that are written to, and what may be changed through another name.
        self.arrays = {id(x): x for x in (the_status().failure, the_status().info)}
        self.spoiled: dict[int, Any] = {}
        #: What each turn adds to a counter, or to the length of a list. Then that is a function of
        #: the turn, which is the same in all lanes and has known bounds.
        self.strides: dict[Place, int] = {}
        #: The most that a turn adds to a list.
        self.growth: dict[Place, int] = {}
        #: What each place may share at the start of a turn: older things, and other places.
        self.links: dict[Place, dict[int, Any]] = {}
        #: Arrays of varying length that always have the places of an earlier one.
        self.twins: dict[Place, Place] = {}
        self.has_exits = False

    @classmethod
    def after_rehearsal(cls, checkpoint: Checkpoint, ends: Sequence[Path]) -> Plan:
        plan, paths = cls(checkpoint), the_paths()
        exits = [path for _, path in paths.waiting[len(checkpoint.waiting) :]]
        plan.observe(checkpoint.path, ends, exits, checkpoint.changes)
        for place, end in itertools.product(plan.seen, ends):
            start, last = plan.seen[place][0], paths.frozen(place, end)
            if (stride := _stride(start, last)) is not None:
                plan.strides[place] = stride
            for other in itertools.takewhile(lambda x, own=place: x is not own, plan.seen):  # type: ignore[misc]
                if _have_same_places(last, paths.frozen(other, end)) and _have_same_places(
                    start, plan.seen[other][0], True
                ):
                    plan.twins.setdefault(place, other)
        return plan

    def observe(
        self, start: Path, ends: Sequence[Path], exits: Sequence[Path], changes: int
    ) -> None:
        paths, recorder, clock = the_paths(), the_recorder(), self.checkpoint.clock
        self.has_exits |= bool(exits)
        for place in [x for x in paths.places.values() if x.made_at < clock]:
            if place not in self.seen:
                if not any(paths.differs(place, start, end) for end in (*ends, *exits)):
                    continue
                self.seen[place] = [paths.frozen(place, self.checkpoint.path)]
            self.seen[place] += (found := [paths.frozen(place, end) for end in (*ends, *exits)])
            before = paths.frozen(place, start)
            if isinstance(place, ListItems) and all(isinstance(x, Box) for x in (before, *found)):
                added = (most_items(x) - most_items(before) for x in found)
                self.growth[place] = max([self.growth.get(place, 0), *added])
        for x, _ in recorder.changes[changes:]:
            if x is None or _made_at(x) >= clock:
                continue
            x = recorder.part(Shadows).of(x) if isinstance(x, np.ndarray) else x
            is_written = isinstance(x, Value) and not x.is_uncertain
            (self.arrays if is_written else self.spoiled)[id(x)] = x

    def layouts(self, most_turns: int) -> dict[Place, Layout]:
        found = {place: layout_of(things, "loop") for place, things in self.seen.items()}
        for place, layout in found.items():
            if isinstance(layout, Listing) and place in self.growth:
                most = most_items(self.seen[place][0]) + self.growth[place] * (most_turns - 1)
                capacity = max(layout.capacity, most + self.growth[place])
                length = Leaf(Slot((), INT64), "python")
                found[place] = replace(layout, most=most, capacity=capacity, length=length)
        return found

    def summary(self, most_turns: int) -> Any:
        links = {place: set(others) for place, others in self.links.items()}
        changed = set(self.arrays), set(self.spoiled), links, self.has_exits
        return self.layouts(most_turns), dict(self.strides), dict(self.twins), changed


def _made_at(x: Any) -> int:
    return x.made_at if isinstance(x, Value) else the_recorder().part(Provenance).made_at(x)


def _stride(start: Any, end: Any) -> int | None:
    counters: list[Any] = []
    for x in start, end:
        if isinstance(x, Box) and x.kind is list:
            x = x.items[0].length if x.items and isinstance(x.items[0], Rows) else len(x.items)
        if not (type(x) is int or (isinstance(x, Value) and x.is_scalar and x.dtype == INT64)):
            return None
        counters.append(x)
    (least, most), (last_least, last_most) = map(bounds_of, counters)
    if least == most and last_least == last_most:
        return last_most - most
    are_values = all(isinstance(x, Value) for x in counters)
    return the_recorder().integers.apart(*(x.number for x in counters)) if are_values else None


def _have_same_places(first: Any, second: Any, may_be_full: bool = False) -> bool:
    def places(x: Any) -> Any:
        extent = getattr(x, "__dict__", {}).get("extents", [None])[0]
        is_full = may_be_full and isinstance(x, Value | np.ndarray) and x.ndim
        return extent.valid.number if extent else (len(x),) if is_full else object()

    return bool(places(first) == places(second))


def roll(course: Course, plan: Plan) -> None:
    for _ in range(_MOST_TRIALS):
        trial = _Trial(course, plan)
        try:
            is_right = trial.record()
        except BaseException:
            trial.loop.abandon()
            raise
        if is_right:
            trial.close()
            return
        trial.loop.abandon()
        the_paths().return_to(plan.checkpoint)
    the_recorder().stop(
        Mismatch(
            "A loop whose variables take another shape in each turn",
            "Make the whole array before the loop and assign to it, or append to a list.",
        )
    )


class _Trial:
    def __init__(self, course: Course, plan: Plan) -> None:
        self._course, self._plan = course, plan
        self._paths, self._recorder = the_paths(), the_recorder()
        self._rivals: Rivals = self._recorder.part(Rivals)
        self._count = count = course.count()
        longest = None if count is None else bounds_of(count)[1]
        self._is_limited = bool(course.limit) and (
            longest is None or longest > self._paths.max_iterations
        )
        self._most_turns = max(
            (self._paths.max_iterations if self._is_limited else longest or 0) - course.first, 1
        )
        self._initial = {
            place: self._paths.frozen(place, plan.checkpoint.path) for place in plan.seen
        }
        for place, thing in self._initial.items():
            plan.seen[place][0] = thing
        self._summary = plan.summary(self._most_turns)
        self._layouts: dict[Place, Layout] = self._summary[0]
        is_common = count is not None and (
            isinstance(count, int) or count.source < Source.EACH_MATRIX
        )
        self._is_even = is_common and not plan.has_exits and not self._is_limited

        self._leaves = {place: x.leaves(self._initial[place]) for place, x in self._layouts.items()}
        starts = {
            place: list(map(Slot.lifted, layout.slots, self._leaves[place]))
            for place, layout in self._layouts.items()
        }
        arrays = [(x, x.copy()) for x in plan.arrays.values() if not x.is_uncertain]
        going = course.going if self._is_even else (the_status().failure == 0) & course.going
        self._entry = self._recorder.guard
        self.loop = Loop(going, self._most_turns, self._is_even)
        self._arrays = [(x, self.loop.carry(start)) for x, start in arrays]
        self._state = {place: list(map(self.loop.carry, own)) for place, own in starts.items()}
        self._way_out = self.loop.carry(_WAY_OUT.lifted(None))

    def _counted(self, place: Place, turns: Any) -> Any:
        """A counter after so many turns."""
        start, stride = self._leaves[place][0], self._plan.strides[place]
        if not stride or not (isinstance(start, Value) or isinstance(turns, Value)):
            return start + stride * turns if stride else start
        return unchecked(
            "add", start, turns if stride == 1 else unchecked("multiply", turns, stride)
        )

    def _set(self, place: Place, layout: Layout, leaves: list[Any], turns: Any) -> None:
        is_counter = isinstance(layout, Listing) or (
            isinstance(layout, Leaf) and layout.slot == ((), INT64)
        )
        if place in self._plan.strides and is_counter and turns is not None:
            leaves[0] = self._counted(place, turns)
        twin = self._plan.twins.get(place)
        if (
            twin
            and isinstance(layout, Selection)
            and getattr(self._layouts[twin], "axes", "")[:1] == layout.axes[:1]
            and layout.slots[1] == self._layouts[twin].slots[1]
        ):
            extent = twin.get().extents[0]
            leaves[1] = extent.valid if layout.axes[0] == "mask" else extent.length
        place.set(place.as_contents(layout.built(iter(leaves))))

    def _begin(self) -> None:
        families = self._families(self._initial, self._initial)
        for x, start in self._arrays:
            x.replace_entries(start.number)
        self._own: dict[Place, list[Any]] = {}
        for place, layout in self._layouts.items():
            self._own[place] = [x.copy() for x in self._state[place]]
            for x in self._own[place]:
                x.made_for = self._entry
            self._set(place, layout, list(self._own[place]), self.loop.turn)
        for place, others in self._plan.links.items():
            families[place] |= others
        self._families_at_start = families
        self._link(families)
        for x in self._plan.spoiled.values():
            self._rivals.spoil(x)

    def _members(self, place: Place, thing: Any) -> list[Any]:
        """What may be changed of a thing, but for what is the same in every turn."""
        lasting = [{id(x) for x in changeables(each)} for each in self._plan.seen[place]]
        common = set.intersection(*lasting)
        members = [x for x in changeables(thing) if id(x) not in common]
        return members[1:] if place.gives_a_copy and isinstance(thing, Box) else members

    def _families(self, *states: dict[Place, Any]) -> dict[Place, dict[int, Any]]:
        """For each place, the older things and the places with which it may share something."""
        found: dict[Place, dict[int, Any]] = {place: {} for place in self._layouts}
        for state in states:
            members = {place: self._members(place, state[place]) for place in self._layouts}
            holders: dict[int, list[tuple[Place, Any]]] = {}
            for place, own in members.items():
                for x in own:
                    for key in owners(x):
                        holders.setdefault(key, []).append((place, x))
            for place, own in members.items():
                for x in own:
                    for key, rival in self._rivals.family(x).items():
                        if _made_at(rival) < self._plan.checkpoint.clock:
                            found[place][key] = rival
                        found[place] |= {
                            id(other): other
                            for other, y in holders.get(key, ())
                            if y is not x or other is not place
                        }
        return found

    def _link(self, families: dict[Place, dict[int, Any]]) -> None:
        members = {place: self._members(place, frozen(place.get())) for place in self._layouts}
        for place, family in families.items():
            others = [
                y for x in family.values() for y in (members[x] if isinstance(x, Place) else [x])
            ]
            for x in members[place]:
                self._rivals.link(x, others)

    def record(self) -> bool:
        """Record a turn, and tell whether the plan has foreseen all that it does."""
        paths, plan, course = self._paths, self._plan, self._course
        self._begin()
        start, changes = paths.here(), len(self._recorder.changes)
        at_start = {place: paths.frozen(place, start) for place in self._layouts}
        self._going: Any = False
        self._ends = paths.follow(self._turn)
        self._exits = paths.waiting[len(plan.checkpoint.waiting) :]
        count = course.count()
        if not is_same(count, self._count) and getattr(count, "number", 0) != getattr(
            self._count, "number", 1
        ):
            refuse("A loop over a list that the loop makes longer or shorter")

        for end in self._ends:
            for place, stride in list(plan.strides.items()):
                if _stride(at_start[place], paths.frozen(place, end)) != stride:
                    del plan.strides[place]
            for place, twin in list(plan.twins.items()):
                if not all(
                    _have_same_places(*(paths.frozen(x, path) for x in (place, twin)))
                    for path in [end, *(x for _, x in self._exits)]
                ):
                    del plan.twins[place]
            self._note_links(at_start, end, changes)
        plan.observe(start, self._ends, [path for _, path in self._exits], changes)
        return bool(plan.summary(self._most_turns) == self._summary)

    def _note_links(self, at_start: dict[Place, Any], end: Path, changes: int) -> None:
        """What is shared in the next turn matters only if something of it is changed."""
        changed = {key for x, _ in self._recorder.changes[changes:] for key in owners(x)}
        changed |= self._paths.changed

        def is_changed(x: Any) -> bool:
            members = self._members(x, at_start[x]) if isinstance(x, Place) else [x]
            return any(
                id(y) in changed
                for y in members
                if not (isinstance(x, ListItems) and isinstance(y, Value))
            )

        state = {place: self._paths.frozen(place, end) for place in self._layouts}
        for place, family in self._families(state).items():
            for key, other in family.items():
                if key not in self._families_at_start[place] and (
                    is_changed(place) or is_changed(other)
                ):
                    self._plan.links.setdefault(place, {})[key] = other

    def _turn(self) -> None:
        course, turn = self._course, self.loop.turn
        number = (unchecked("add", turn, course.first) if course.first else turn).as_python()
        going, following = course.turn(number), unchecked("add", turn, course.first + 1)
        if self._count is not None:
            going = following < self._count
        if self._is_limited and course.limit and going is not False:
            error, line = course.limit
            is_over = (following >= literal(self._paths.max_iterations, INT64)) & going
            the_status().fail(is_over, Blame("", described(error), line=line))
        self._going = going

    def close(self) -> None:
        paths, recorder, loop = self._paths, self._recorder, self.loop
        del paths.waiting[len(self._plan.checkpoint.waiting) :]
        leaving = [*self._ends, *(path for _, path in self._exits)]
        targets = list(dict.fromkeys(target for target, _ in self._exits))
        recorder.guard = loop.base
        states = [{place: paths.frozen(place, path) for place in self._layouts} for path in leaving]
        conditions = [within(path.guard, None) for path in leaving]
        ends = [start if x.is_uncertain else x for x, start in self._arrays]
        #: Of each leaf, what it is after any turn if that is one plain number.
        certain: dict[Place, list[Any]] = {}
        for place, layout in self._layouts.items():
            rows = [layout.leaves(state[place]) for state in states]
            certain[place] = []
            for number, slot in enumerate(layout.slots):
                leaves, own = [row[number] for row in rows], self._own[place][number]
                is_plain = leaves and type(leaves[0]) in (int, float, bool) and not slot.shape
                certain[place].append(
                    leaves[0] if is_plain and all(is_same(leaves[0], x) for x in leaves) else None
                )
                idle = self._state[place][number] if own.is_uncertain else own
                is_whole = self._is_even and len(leaves) == 1
                ends.append(
                    slot.lifted(leaves[0])
                    if is_whole
                    else chosen(slot, [*leaves, idle], conditions)
                )
        ways = [None] * len(self._ends) + [
            literal(targets.index(x) + 1, np.int32) for x, _ in self._exits
        ]
        ends.append(chosen(_WAY_OUT, [*ways, self._way_out], conditions))
        if self._is_even:
            going = loop.going & self._going
        elif self._ends:
            going = within(self._ends[0].guard, (the_status().failure == 0) & self._going)
        else:
            going = lifted(False)
        is_entered = self._course.going is True
        families = self._families(*states, *[self._initial] * (not is_entered))
        results = iter(loop.close(going, ends))
        paths.places = {
            key: x for key, x in paths.places.items() if x.made_at < self._plan.checkpoint.clock
        }

        paths.resume(self._plan.checkpoint.path)
        for x, _ in self._arrays:
            number = next(results).number
            if not x.is_uncertain:
                x.replace_entries(number)
        is_counted = self._is_even and isinstance(self._count, int)
        for place, layout in self._layouts.items():
            leaves = [next(results) for _ in layout.slots]
            if is_entered:
                leaves = [
                    x if plain is None else plain
                    for x, plain in zip(leaves, certain[place], strict=True)
                ]
            if isinstance(layout, Listing):
                layout = replace(layout, most=layout.most + self._plan.growth.get(place, 0))
            self._set(
                place, layout, leaves, self._count - self._course.first if is_counted else None
            )
        self._link(families)
        self._send_on(targets, next(results))

    def _send_on(self, targets: Sequence[Target], way_out: Value) -> None:
        """The matrices that have jumped out of the loop go where they were bound for."""
        for number, target in enumerate(targets, 1):
            leaving, self._recorder.guard = halves(way_out == literal(number, np.int32))
            self._paths.wait_at(target, leaving)
        is_endless = self._count is None and self._course.going is True
        if targets and is_endless and (self._going is True or not self._ends):
            self._recorder.guard.has_failed = True
            raise Ended
        if is_endless and self._going is True:
            self._paths.fatal = self._paths.fatal or self._course.limit
