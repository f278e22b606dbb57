"""The tree definitions of numbers that their dtype does not describe."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._frontend.python.trees import Leaf, Slot
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._frontend.tracers.long_integers import Long, pieces_of
from dasklinalg._frontend.tracers.masked import Gaps
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value


@dataclass(frozen=True)
class LongLeaf(Leaf):
    """One of Python's integers, which may be beyond int64."""

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, Slot((), np.dtype(np.float64))]

    def leaves(self, x: Any) -> list[Any]:
        return list(pieces_of(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return Long(lifted(next(leaves), self.slot.dtype), lifted(next(leaves), np.float64))


@dataclass(frozen=True)
class GappedLeaf(Leaf):
    """A variable of a loop that comes of a masked operand in some iterations."""

    has_mask: bool

    def built(self, leaves: Iterator[Any]) -> Any:
        the_trace().part(Gaps).note(x := super().built(leaves), Gapped(self.has_mask))
        return x


@dataclass(frozen=True)
class WholeLeaf(Leaf):
    """An integer on some paths, and NaN or Inf on the others."""

    def built(self, leaves: Iterator[Any]) -> Any:
        if isinstance(x := super().built(leaves), Value):
            the_trace().integers.whole_or_not_finite.add(x.number)
        return x
