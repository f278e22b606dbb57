"""What a function does beyond its results.

It is traced for all items at once. So it must not depend on how often it has been called, as
it would on a counter or on random numbers.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.provenance import birth_of, changes_alike, made_at, note_made
from dasklinalg._frontend.tracers.trace import refuse, the_trace

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
#: Without an argument, these take their seed from the system.
_SEEDED = frozenset({"default_rng", "RandomState", "Random", "SeedSequence", "PCG64", "seed"})
_RANDOM_NUMBERS = (
    "Random numbers, which would be the same for all items,",
    "Draw them outside and pass them as an operand, or give a seed inside the function.",
)


class Effects:
    def __init__(self) -> None:
        #: Whether another call might trace something else.
        self.is_suspect = False
        #: That of the vectorized function, whose code is the user's even if it is installed.
        self.package = ""
        #: For each use of a thing that cannot be put back: when it was made, and when it was used.
        self._uses: list[tuple[int, int]] = []

    def use_up(self, thing: Any) -> None:
        """Call this before an iterator, a generator or the like changes in a way of its own."""
        if isinstance(thing, GENERATORS) and birth_of(thing) is None:
            refuse(*_RANDOM_NUMBERS)
        if not changes_alike(thing):
            refuse(
                f"Changing a {type(thing).__name__} in a branch or a loop that depends on the data",
                "Use a list or an array.",
            )
        self.is_suspect |= isinstance(thing, GENERATORS) or birth_of(thing) is None
        self._uses.append((made_at(thing), the_trace().clock))

    def can_take_back(self, clock: int) -> bool:
        return not any(made < clock <= used for made, used in self._uses)

    def note_call(self, function: Any, arguments: Any, keywords: Any) -> None:
        """Of a library's function."""
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        module, given = getattr(function, "__module__", ""), (*arguments, *keywords.values())
        if name in _SEEDED and "random" in f"{module} {type(owner).__module__}":
            if all(x is None for x in given):
                refuse(*_RANDOM_NUMBERS)
            if name == "seed":
                generator = owner if isinstance(owner, GENERATORS) else np.random.mtrand._rand
                note_made(generator)
            return
        is_unseeded_draw = name == "rvs" and keywords.get("random_state") is None
        for x in (owner, *given, is_unseeded_draw and np.random.mtrand._rand):
            if isinstance(x, GENERATORS):
                self.use_up(x)
        self.is_suspect |= module in ("time", "posix", "os", "uuid", "secrets") or name == "now"
