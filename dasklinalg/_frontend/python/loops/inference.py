"""Inferring a loop's state: how its iterations change the places and the arrays around it."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.merging.boxes import Box, changeables, frozen
from dasklinalg._frontend.python.merging.listings import ANY_LENGTH, Listing
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.python.merging.trees import TreeDef
from dasklinalg._frontend.python.merging.unifying import treedef_of
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.python.state.paths import Catch, Checkpoint, Path
from dasklinalg._frontend.tracers.aliasing import alias_set, link_aliases, owners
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


class AliasAnalysis:
    """Which of a loop's variables may be the same array or container as another thing.

    The state of a loop is copies. So whatever a variable shares before or after an iteration must
    be put in the may-alias set of its copy.
    """

    def __init__(self, plan: Plan, places: Collection[Place]) -> None:
        self._plan, self._places = plan, places
        self._foreseen: Families = {}
        #: What may be shared at the start of any later iteration, and the state at the start of
        #: this.
        self._later: tuple[Families, State] | None = None

    def _members(self, place: Place, thing: Any) -> list[Any]:
        """What may be changed of a thing, but for what is the same in every iteration."""
        seen = ({id(x) for x in changeables(each)} for each in self._plan.seen[place])
        lasting = set.intersection(*seen)
        members = [x for x in changeables(thing) if id(x) not in lasting]
        return members[1:] if place.gives_a_copy and isinstance(thing, Box) else members

    def families(self, *states: State) -> Families:
        found: Families = {place: {} for place in self._places}
        for state in states:
            members = [(place, x) for place in found for x in self._members(place, state[place])]
            holders = defaultdict(list)
            for place, x in members:
                for key in owners(x):
                    holders[key].append((place, x))
            for place, x in members:
                for key, alias in alias_set(x).items():
                    if self._plan.is_older(alias):
                        found[place][key] = alias
                    for other, y in holders[key]:
                        if y is not x or other is not place:
                            found[place][id(other)] = other
        return found

    def foreseen(self, initial: State) -> Families:
        """At the start of any iteration."""
        self._foreseen = self.families(initial)
        for place, others in self._plan.links.items():
            self._foreseen[place] |= others
        return self._foreseen

    def link(self, families: Families) -> None:
        """Put what the places hold now into may-alias sets."""
        members = {place: self._members(place, frozen(place.get())) for place in self._places}
        for place, family in families.items():
            others = []
            for relative in family.values():
                others += members[relative] if isinstance(relative, Place) else [relative]
            for x in members[place]:
                link_aliases(x, others)

    def _handed_on(self, shared: Families, start: State, end: State) -> Families:
        """What is shared at the end of an iteration, because it was so at its start."""
        owned = {
            place: {key for x in self._members(place, start[place]) for key in owners(x)}
            for place in self._places
            if shared[place]
        }
        heirs: dict[Place, list[Place]] = defaultdict(list)
        for place in self._places if owned else ():
            held = {key for x in self._members(place, end[place]) for key in alias_set(x)}
            for giver in (giver for giver, keys in owned.items() if keys & held):
                heirs[giver].append(place)
        found: Families = {place: {} for place in self._places}
        for giver in owned:
            for relative in shared[giver].values():
                others = heirs[relative] if isinstance(relative, Place) else [relative]
                for place, other in itertools.product(heirs[giver], others):
                    if other is not place:
                        found[place][id(other)] = other
        return found

    def after_the_loop(self, states: Sequence[State]) -> Families:
        """For the states in which a last iteration may end."""
        found = self.families(*states)
        if self._later:
            for state in states:
                _add(found, self._handed_on(*self._later, state))
        return found

    def note_unforeseen(self, start: State, end: State, changed: Collection[int]) -> None:
        """What is shared in a later iteration matters there only if something of it is changed."""
        shared = self.families(end)
        while _add(shared, self._handed_on(shared, start, end)):
            pass
        self._later = shared, start

        def is_changed(relative: Any) -> bool:
            if not isinstance(relative, Place):
                return id(relative) in changed
            members = self._members(relative, start[relative])
            if isinstance(relative, ListItems):
                # To append writes to the columns, and changes no element.
                members = [x for x in members if not isinstance(x, Value)]
            return any(id(x) in changed for x in members)

        for place, family in shared.items():
            for key, other in family.items():
                if key not in self._foreseen[place] and (is_changed(place) or is_changed(other)):
                    self._plan.links.setdefault(place, {})[key] = other


def _add(families: Families, more: Families) -> bool:
    """Whether any of it is new."""
    is_new = any(family.keys() - families[place].keys() for place, family in more.items())
    for place, family in more.items():
        families[place] |= family
    return is_new
