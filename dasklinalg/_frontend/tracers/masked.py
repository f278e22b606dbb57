"""Which steps come of masked operands, and where their gaps are."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.gap_rules import Gapped, GapRules
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import Ragged, parts, ragged
from dasklinalg._frontend.tracers.state import GapTable
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.kinds import KINDS

#: Kinds of step that keep the mask of their first input.
_MOVING = {"put", "take", "astype", *(name for name, x in KINDS.items() if x.family == "view")}
#: What these make of a NaN or an Inf that is not masked depends on how they are called.
_FINITE_ONLY = {np.divide, np.square, np.sqrt, np.log, np.log10, np.mean, np.var, np.std}
_BLIND_TO_GAPS = {np.add, np.subtract, np.multiply, np.negative, np.absolute, np.exp, *_FINITE_ONLY}
_BLIND_TO_GAPS |= {np.sum, np.prod, np.max, np.min, np.argmax, np.argmin, operator.getitem}


class Gaps(GapRules):
    """The rules for tracers. What they learn is kept in the ``gaps`` of the trace."""

    def follow(self, *operands: Value) -> None:
        the_trace().gaps.follow(*(x.number for x in operands))

    def conclude(self, outputs: Sequence[Value]) -> Any:
        """Which items are missing. None if none can be."""
        the_trace().gaps.is_ignoring = True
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
        are_followed = (gaps := the_trace().gaps).are_followed
        with gaps.ignored():
            if not are_followed:
                return own(*given, **keywords)
            if self.follows(function, [*given, *keywords.values()]):
                return self.result_of(function, own, given, keywords)
            self.note(result := own(*given, **keywords), None)
            return result

    def follows(self, function: Any, given: Sequence[Any]) -> bool:
        """Whether the rules apply. What could see a number that NaN has replaced is refused."""
        if not the_trace().gaps.hides_numbers:
            return self.reaches(given)
        name, masked = getattr(function, "__name__", ""), list(self._masked_in(given))
        is_of_ma = getattr(np.ma, name, None) is function and name != "getmask"
        is_followed = any(is_of_ma or x.ndim for x in masked)
        for x in masked:
            # Where paths have met, it is no longer known which NaNs are gaps.
            is_known = getattr(self.known(x), "gaps", None) is not None
            if x.ndim and not (is_known and (is_of_ma or function in _BLIND_TO_GAPS)):
                refuse("This use of what np.ma has masked", "Take x.filled(np.nan) first.")
            if not is_followed and (gap := self.gaps_of(x)) is not None:
                self.end_as_missing(gap)
        if any(x.ndim for x in masked) and getattr(np, name, None) in _FINITE_ONLY:
            is_seen = sum(map(self.gaps_of, masked)) == 0
            for x in given[: getattr(function, "nin", 1)]:
                give_up_where((~np.isfinite(x) & is_seen).any(), "a NaN or an Inf is not masked")
        return is_followed

    def _masked_in(self, given: Sequence[Any]) -> Iterator[Any]:
        for x in given:
            yield from self._masked_in(x) if isinstance(x, list | tuple) else [x] * self.has_mask(x)

    def reaches(self, x: Any) -> bool:
        return any(map(self.reaches, x)) if isinstance(x, list | tuple) else bool(self.known(x))

    def known(self, x: Any) -> Gapped | None:
        if not (the_trace().gaps.noted and _can_have_gaps(x)):
            return None
        data, extents = parts(x)
        known = _of_step(data.number)
        if known is None or known.gaps is None:
            return known
        if not the_trace().is_valid(known.gaps.number):
            return Gapped(known.has_mask)
        return Gapped(known.has_mask, ragged(known.gaps, extents))

    def note(self, x: Any, known: Gapped | None) -> None:
        if not _can_have_gaps(x):
            return
        data, gaps = parts(x)[0], getattr(known, "gaps", None)
        if (number := data.number) in the_trace().gaps.noted:
            return
        if isinstance(x, Ragged) and isinstance(gaps, Ragged):
            pairs = zip(x.extents, gaps.extents, strict=True)
            gaps = gaps.data if all(a.is_same(b) if a else not b for a, b in pairs) else None
        gaps = gaps.copy() if isinstance(gaps, Value) and gaps.shape == data.shape else None
        _of_step(number)
        the_trace().gaps.noted[number] = known and Gapped(known.has_mask, gaps)

    def note_state(self, state: Value, start: Value) -> None:
        if known := self.known(start):
            self.note(state, Gapped(known.has_mask))

    def end_as_missing(self, condition: Any) -> None:
        the_status().mark_missing(condition)


GAPS = Gaps()


def _of_step(number: int) -> Gapped | None:
    trace = the_trace()
    while len(known := trace.gaps.inherited) <= number:
        known.append(_inherited(trace.nodes[len(known)].step, trace.gaps))
    return trace.gaps.of(number)


def _inherited(step: Any, gaps: GapTable) -> Gapped | None:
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
    if not any(gaps.of(i) for i in inputs):
        return None
    return Gapped(any(own.has_mask for i in sources if (own := gaps.of(i))))


def _can_have_gaps(x: Any) -> bool:
    """Python's own numbers have none."""
    return isinstance(x, Ragged) or (isinstance(x, Value) and x.is_python is not True)


def mask_of(x: Any) -> Any:
    """That of the masked array which the plain loop has here, or None."""
    with the_trace().gaps.ignored():
        if not (GAPS.has_mask(x) or (GAPS.known(x) and not x.ndim)):
            return None
        return np.zeros_like(x, bool) if (found := GAPS.gaps_of(x)) is None else found.copy()
