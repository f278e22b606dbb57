"""What is known of how the iterations of a loop change the places and the arrays around it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.merging.boxes import Box
from dasklinalg._frontend.python.merging.listings import ANY_LENGTH, Listing
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.python.merging.trees import TreeDef
from dasklinalg._frontend.python.merging.unifying import treedef_of
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.python.state.paths import Catch, Checkpoint, Path
from dasklinalg._frontend.tracers.integers import INT64, bounds_of
from dasklinalg._frontend.tracers.long_integers import is_long
from dasklinalg._frontend.tracers.provenance import made_at
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.shadows import shadow_of
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Value

#: Each item has room for the longest that a list may get.
_MOST_LIST_ITEMS = 1 << 22

#: What each place holds, frozen.
State = dict[Place, Any]
#: For each place, the older things and the places with which it may share something, by identity.
Families = dict[Place, dict[int, Any]]


class Forecast(NamedTuple):
    """All of a plan that a traced iteration relies on."""

    treedefs: dict[Place, TreeDef]
    strides: dict[Place, int]
    twins: dict[Place, Place]
    arrays: set[int]
    spoiled: set[int]
    links: dict[Place, set[int]]
    has_exits: bool
    has_written_exits: bool


class Plan:
    def __init__(self, checkpoint: Checkpoint, ends: Sequence[Path]) -> None:
        """Inferred from one traced iteration, which has begun at the checkpoint."""
        self.checkpoint, self._paths = checkpoint, the_paths()
        #: All that each place has been seen to hold, frozen. The first is from before the loop.
        self.seen: dict[Place, list[Any]] = {}
        #: The arrays that are written to, and what may be changed through another name.
        self.arrays = {id(x): x for x in (the_status().failure, the_status().info)}
        self.spoiled: dict[int, Any] = {}
        #: What each iteration adds to a counter, or to the length of a list. Then that is a
        #: function of the iteration, which is the same in all lanes and has known bounds.
        self.strides: dict[Place, int] = {}
        #: The most that an iteration adds to a list.
        self.growth: dict[Place, int] = {}
        #: What each place may share at the start of a later iteration.
        self.links: Families = {}
        #: Arrays of varying length that always have the places of an earlier one.
        self.twins: dict[Place, Place] = {}
        self.has_exits = False
        self.has_written_exits = False
        self.observe(checkpoint.path, ends, checkpoint.changes)
        for end in ends:
            self._guess(end)

    def _guess(self, end: Path) -> None:
        first = {place: things[0] for place, things in self.seen.items()}
        last = self.state_on(end)
        for place in self.seen:
            if (stride := _stride(first[place], last[place])) is not None:
                self.strides[place] = stride
        for earlier, place in itertools.combinations(self.seen, 2):
            pair = first[earlier], first[place]
            start_alike = _have_same_places(*pair) or _are_full_and_as_long(*pair)
            if start_alike and _have_same_places(last[earlier], last[place]):
                self.twins.setdefault(place, earlier)

    def drop_wrong_strides(self, start: State, end: Path) -> None:
        for place, stride in list(self.strides.items()):
            if _stride(start[place], self._paths.frozen(place, end)) != stride:
                del self.strides[place]

    def drop_wrong_twins(self, leaving: Path) -> None:
        for pair in list(self.twins.items()):
            if not _have_same_places(*(self._paths.frozen(place, leaving) for place in pair)):
                del self.twins[pair[0]]

    def state_on(self, path: Path) -> State:
        return {place: self._paths.frozen(place, path) for place in self.seen}

    def restart(self) -> State:
        """The state before the loop, of which the last trial may have seen an older form."""
        state = self.state_on(self.checkpoint.path)
        for place, thing in state.items():
            self.seen[place][0] = thing
        return state

    def is_older(self, x: Any) -> bool:
        """Than the loop."""
        return (x.made_at if isinstance(x, Value) else made_at(x)) < self.checkpoint.clock

    def observe(self, start: Path, ends: Sequence[Path], changes: int) -> None:
        """Learn from an iteration, before which the trace had so many changes."""
        paths, trace = self._paths, the_trace()
        exits = [path for _, path in paths.waiting_since(self.checkpoint)]
        self.has_exits |= bool(exits)
        self.has_written_exits |= has_written_exits(self.checkpoint)
        for place in list(paths.places.values()):
            if place.made_at < self.checkpoint.clock:
                self._observe_place(place, start, [*ends, *exits])
        for x, _ in trace.changes[changes:]:
            if x is not None and self.is_older(x):
                x = shadow_of(x) if isinstance(x, np.ndarray) else x
                is_written = isinstance(x, Value) and not x.is_uncertain
                (self.arrays if is_written else self.spoiled)[id(x)] = x

    def _observe_place(self, place: Place, start: Path, leaving: Sequence[Path]) -> None:
        paths = self._paths
        if place not in self.seen:
            if not any(paths.differs(place, start, path) for path in leaving):
                return
            self.seen[place] = [paths.frozen(place, self.checkpoint.path)]
        before, *after = (paths.frozen(place, path) for path in (start, *leaving))
        self.seen[place] += after
        if isinstance(place, ListItems) and all(isinstance(x, Box) for x in (before, *after)):
            added = (x.most_items - before.most_items for x in after)
            self.growth[place] = max([self.growth.get(place, 0), *added])

    def forecast(self, most_iterations: int) -> Forecast:
        return Forecast(
            {place: self._treedef(place, most_iterations) for place in self.seen},
            dict(self.strides),
            dict(self.twins),
            set(self.arrays),
            set(self.spoiled),
            {place: set(others) for place, others in self.links.items()},
            self.has_exits,
            self.has_written_exits,
        )

    def _treedef(self, place: Place, most_iterations: int) -> TreeDef:
        """At the start of an iteration."""
        treedef = treedef_of(self.seen[place], "loop")
        if not (isinstance(treedef, Listing) and place in self.growth):
            return treedef
        most = self.seen[place][0].most_items + self.growth[place] * (most_iterations - 1)
        if most > _MOST_LIST_ITEMS:
            refuse(
                f"A list to which its loops may add over {_MOST_LIST_ITEMS:,} items",
                "Pass a lower max_iterations, or write the loops as for over a fixed range.",
            )
        capacity = max(treedef.capacity, most + self.growth[place])
        return replace(treedef, most=most, capacity=capacity, length=ANY_LENGTH)


def has_written_exits(checkpoint: Checkpoint) -> bool:
    """By ``break``, ``return`` or ``raise``, and not only by an operation that may fail."""
    paths = the_paths()
    targets = (target for target, _ in paths.waiting_since(checkpoint))
    return any(not isinstance(x, Catch) or x.error in paths.raised for x in targets)


def _counter(x: Any) -> Any:
    """An integer or the length of a list. None for anything else."""
    if isinstance(x, Box) and x.kind is list:
        return x.length
    is_integer = type(x) is int or (isinstance(x, Value) and x.is_scalar and x.dtype == INT64)
    return x if is_integer and not is_long(x) else None


def _stride(start: Any, end: Any) -> int | None:
    first, last = _counter(start), _counter(end)
    if first is None or last is None:
        return None
    (least, most), (last_least, last_most) = bounds_of(first), bounds_of(last)
    if least == most and last_least == last_most:
        return last_most - most
    if isinstance(first, Value) and isinstance(last, Value):
        return the_trace().integers.apart(first.number, last.number)
    return None


def _have_same_places(first: Any, second: Any) -> bool:
    own, other = (x.extents[0] if isinstance(x, Ragged) else None for x in (first, second))
    return own is not None and own.is_same(other)


def _are_full_and_as_long(first: Any, second: Any) -> bool:
    are_full = all(isinstance(x, Value | np.ndarray) and x.ndim for x in (first, second))
    return are_full and len(first) == len(second)
