"""Which of a loop's variables may be the same array or container as another thing.

The state of a loop is copies. So whatever a variable shares before or after an iteration must be
put in the may-alias set of its copy.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from dasklinalg._frontend.python.loops.plans import Families, Plan, State
from dasklinalg._frontend.python.merging.boxes import Box, changeables, frozen
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.tracers.aliasing import alias_set, link_aliases, owners
from dasklinalg._frontend.tracers.values import Value


class AliasAnalysis:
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
