"""Which steps come of masked operands, and where their gaps are."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.gap_rules import Gapped, GapRules
from dasklinalg._frontend.tracers.ragged import Ragged, parts, ragged
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value, implements
from dasklinalg._ir.kinds import KINDS

#: Kinds of step that keep the mask of their first input.
_MOVING = {"put", "take", "astype", *(name for name, x in KINDS.items() if x.family == "view")}


class Gaps(GapRules):
    def __init__(self) -> None:
        self._has_masks = self._is_ignoring = False
        #: For each step so far. The rules overwrite what its inputs suggest.
        self._known: list[Gapped | None] = []
        self._noted_steps: set[int] = set()

    @property
    def are_followed(self) -> bool:
        return self._has_masks and not self._is_ignoring

    def follow(self, *operands: Value) -> None:
        """The operands that may be masked, or a masked array that the function closes over."""
        self._has_masks = True
        for x in operands:
            self.note(x, Gapped(True))

    @contextlib.contextmanager
    def ignored(self) -> Iterator[None]:
        """For code that knows what to do with NaN."""
        before, self._is_ignoring = self._is_ignoring, True
        try:
            yield
        finally:
            self._is_ignoring = before

    def conclude(self, outputs: Sequence[Value]) -> Any:
        """Which items are missing. None if none can be."""
        self._is_ignoring = True
        for x in outputs:
            self.check_output(x)
        return the_status().is_missing

    def applied(
        self,
        function: Any,
        own: Callable[..., Any],
        given: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """What the registry's functions do inside is no concern of this."""
        are_followed = self.are_followed
        with self.ignored():
            if not are_followed:
                return own(*given, **keywords)
            if self._reaches(given) or self._reaches(list(keywords.values())):
                return self.result_of(function, own, given, keywords)
            self.note(result := own(*given, **keywords), None)
            return result

    def _reaches(self, x: Any) -> bool:
        return any(map(self._reaches, x)) if isinstance(x, list | tuple) else bool(self.known(x))

    def known(self, x: Any) -> Gapped | None:
        if not (self._noted_steps and _can_have_gaps(x)):
            return None
        data, extents = parts(x)
        known = self._of_step(data.number)
        if known is None or known.gaps is None:
            return known
        if not the_trace().is_valid(known.gaps.number):
            return Gapped(known.has_mask)
        return Gapped(known.has_mask, ragged(known.gaps, extents))

    def note(self, x: Any, known: Gapped | None) -> None:
        if not _can_have_gaps(x):
            return
        data, gaps = parts(x)[0], getattr(known, "gaps", None)
        if (number := data.number) in self._noted_steps:
            return
        if isinstance(x, Ragged) and isinstance(gaps, Ragged):
            pairs = zip(x.extents, gaps.extents, strict=True)
            gaps = gaps.data if all(a.is_same(b) if a else not b for a, b in pairs) else None
        gaps = gaps.copy() if isinstance(gaps, Value) and gaps.shape == data.shape else None
        self._of_step(number)
        self._known[number] = known and Gapped(known.has_mask, gaps)
        self._noted_steps.add(number)

    def note_state(self, state: Value, start: Value) -> None:
        if known := self.known(start):
            self.note(state, Gapped(known.has_mask))

    def end_as_missing(self, condition: Any) -> None:
        the_status().mark_missing(condition)

    def _of_step(self, number: int) -> Gapped | None:
        while len(self._known) <= number:
            self._known.append(self._inherited(the_trace().nodes[len(self._known)].step))
        return self._known[number]

    def _inherited(self, step: Any) -> Gapped | None:
        """For the steps by which Python's statements move arrays about."""
        inputs = sources = step.inputs
        if step.kind == "pick" and (made := the_trace().nodes[inputs[0]].step).kind == "loop":
            inputs = sources = made.inputs[step.detail], made.detail.after[step.detail]
        elif step.kind == "where":
            inputs = sources = inputs[1:]
        elif step.kind in _MOVING:
            inputs = sources = inputs[:1]
        else:
            sources = ()
        if not any(self._known[i] for i in inputs):
            return None
        return Gapped(any(known.has_mask for i in sources if (known := self._known[i])))


def _can_have_gaps(x: Any) -> bool:
    """Python's own numbers have none."""
    return isinstance(x, Ragged) or (isinstance(x, Value) and x.is_python is not True)


@implements("masked constant")
def _followed(x: Value) -> Value:
    the_trace().part(Gaps).follow(x)
    return x


def mask_of(x: Any) -> Any:
    """That of the masked array which the plain loop has here, or None."""
    gaps = the_trace().part(Gaps)
    with gaps.ignored():
        if not (gaps.has_mask(x) or (gaps.known(x) and not x.ndim)):
            return None
        return np.zeros_like(x, bool) if (found := gaps.gaps_of(x)) is None else found.copy()
