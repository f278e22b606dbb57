"""Which of a loop's variables may be the same array or container as another thing.

The state of a loop is copies. So whatever a variable shares before or after a turn must be made a
rival of its copy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from dasklinalg._language.aliasing import Rivals, owners
from dasklinalg._language.recording import the_recorder
from dasklinalg._language.values import Value
from dasklinalg._python.boxes import Box, changeables, frozen
from dasklinalg._python.places import ListItems, Place
from dasklinalg._python.plans import Families, Plan, State


class Kinship:
    def __init__(self, plan: Plan, places: Collection[Place]) -> None:
        self._plan, self._places = plan, places
        self._rivals: Rivals = the_recorder().part(Rivals)
        self._foreseen: Families = {}

    def _members(self, place: Place, thing: Any) -> list[Any]:
        """What may be changed of a thing, but for what is the same in every turn."""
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
                for key, rival in self._rivals.family(x).items():
                    if self._plan.is_older(rival):
                        found[place][key] = rival
                    for other, y in holders[key]:
                        if y is not x or other is not place:
                            found[place][id(other)] = other
        return found

    def foreseen(self, initial: State) -> Families:
        """At the start of any turn."""
        self._foreseen = self.families(initial)
        for place, others in self._plan.links.items():
            self._foreseen[place] |= others
        return self._foreseen

    def link(self, families: Families) -> None:
        """Make rivals of what the places hold now."""
        members = {place: self._members(place, frozen(place.get())) for place in self._places}
        for place, family in families.items():
            others = []
            for relative in family.values():
                others += members[relative] if isinstance(relative, Place) else [relative]
            for x in members[place]:
                self._rivals.link(x, others)

    def note_unforeseen(self, start: State, end: State, changed: Collection[int]) -> None:
        """What is shared in the next turn matters only if something of it is changed, or is
        handed on to another variable."""
        held = {
            place: {key for x in self._members(place, end[place]) for key in self._rivals.family(x)}
            for place in self._places
        }

        def is_handed_on(place: Place) -> bool:
            own = {key for x in self._members(place, start[place]) for key in owners(x)}
            return any(own & keys for other, keys in held.items() if other is not place)

        def is_changed(relative: Any) -> bool:
            if not isinstance(relative, Place):
                return id(relative) in changed
            members = self._members(relative, start[relative])
            if isinstance(relative, ListItems):
                # To append writes to the columns, and changes no item.
                members = [x for x in members if not isinstance(x, Value)]
            return any(id(x) in changed for x in members)

        for place, family in self.families(end).items():
            for key, other in family.items():
                if key in self._foreseen[place]:
                    continue
                if is_changed(place) or is_changed(other) or is_handed_on(place):
                    self._plan.links.setdefault(place, {})[key] = other
