"""What NumPy's functions give for a masked operand, whose gaps have become NaN.

Arithmetic carries a NaN along, but a reduction would lose the other entries to it, and a
comparison or an index would make an ordinary value of it. Those steps give the answer of a masked
array where it has one, and else the item is missing. The rules are written in NumPy, so they
serve tracers and the arrays of the plain loop alike.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.registry import Masks, is_entrywise, record_of

_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
_ORS, _ANDS = {np.logical_or, np.bitwise_or}, {np.logical_and, np.bitwise_and}
_NEUTRAL_TERMS = {np.cumsum: 0, np.cumprod: 1}
_LOSERS = {np.argmax: -math.inf, np.argmin: math.inf, np.count_nonzero: 0}


class Gapped(NamedTuple):
    """What is known of an array that comes of a masked operand."""

    #: Whether the plain loop has a masked array here. Only then do reductions pass over gaps.
    has_mask: bool
    #: None if they are its NaNs. A truth value is false in a gap.
    gaps: Any = None


class GapRules:
    def known(self, x: Any) -> Gapped | None:
        raise NotImplementedError

    def note(self, x: Any, known: Gapped) -> None:
        raise NotImplementedError

    def end_as_missing(self, condition: Any) -> None:
        raise NotImplementedError

    def gaps_of(self, x: Any) -> Any:
        """None if it can have none."""
        if (known := self.known(x)) is None:
            return None
        return np.isnan(x) if known.gaps is None and x.dtype.kind in "fc" else known.gaps

    def has_mask(self, x: Any) -> bool:
        return (known := self.known(x)) is not None and known.has_mask

    def check_output(self, x: Any) -> None:
        """A truth value has no NaN by which to show that it is unknown."""
        if self.known(x) and x.dtype.kind == "b" and (gaps := self.gaps_of(x)) is not None:
            self.end_as_missing(gaps.all())

    def result_of(
        self,
        function: Any,
        own: Callable[..., Any],
        given: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """``own`` is the function as it works on arrays without gaps."""
        function = record_of(function).synonym_of or function
        rule = record_of(function).masks
        if is_entrywise(function) and rule is not Masks.SEEN:
            result = own(*given, **keywords)
            if function.nout > 1:
                return tuple(self._entrywise(function, each, given) for each in result)
            return self._entrywise(function, result, given)
        x, *others = given or [None]
        gaps = self.gaps_of(x)
        if gaps is not None:
            found = self._passing_over(function, x, gaps, others, keywords)
            if found is not None:
                return found
            if function is np.where and others:
                self._check_choice(x, gaps, others)
        result = own(*given, **keywords)
        if gaps is not None and rule is Masks.REARRANGED:
            is_by_nan = (known := self.known(x)) is not None and known.gaps is None
            moved = None if is_by_nan else own(gaps, *others, **keywords)
            return self._noted(result, self.has_mask(x), moved)
        if gaps is not None and (rule is Masks.CONVERTED or _is_class_of_numbers(function)):
            if x.dtype.kind in "fc" and getattr(result, "dtype", x.dtype).kind in "biu":
                self.end_as_missing(gaps.any())
            if not hasattr(result, "dtype") or result is x:
                return result
            return self._entrywise(function, result, [x])
        if gaps is not None and rule is Masks.ENTRYWISE:
            return self._entrywise(function, result, given)
        for each in result if isinstance(result, tuple | list) else [result]:
            self._noted(each, rule is Masks.KEPT and any(map(self.has_mask, given)))
        return result

    def _noted(self, result: Any, has_mask: bool, gaps: Any = None) -> Any:
        if hasattr(result, "dtype"):
            self.note(result, Gapped(has_mask, gaps))
        return result

    def _entrywise(self, function: Any, result: Any, given: Sequence[Any]) -> Any:
        found = [gaps for gaps in map(self.gaps_of, given) if gaps is not None]
        is_test_for_nan = function in _COMPARISONS and given[0] is given[1]
        if not found or is_test_for_nan:
            return result
        gaps, has_mask = functools.reduce(operator.or_, found), any(map(self.has_mask, given))
        has_domain = record_of(function).masks is Masks.WIDENED
        if function in _ORS and result.dtype.kind == "b":
            # A gap leaves the answer open only where the other side does not settle it.
            result = functools.reduce(operator.or_, map(self._is_surely_true, given))
            gaps = gaps & ~result
        elif function in _ANDS and result.dtype.kind == "b":
            for x in given:
                own, is_true = self.gaps_of(x), np.not_equal(x, 0)
                gaps = gaps & (is_true if own is None else is_true | own)
        elif has_domain and has_mask and result.ndim and result.dtype.kind == "f":
            gaps = gaps | ~np.isfinite(result)
            result = np.where(gaps, math.nan, result)
        if result.dtype.kind == "b":
            result = result & ~gaps
        elif result.dtype.kind in "fc" and any(self._cannot_hold_nan(x) for x in given):
            result = np.where(gaps, math.nan, result)
        if gaps.ndim != result.ndim or len(given) > 1:
            gaps = gaps | np.zeros_like(result, bool)
        return self._noted(result, has_mask, gaps)

    def _is_surely_true(self, x: Any) -> Any:
        gaps = self.gaps_of(x)
        return np.not_equal(x, 0) if gaps is None else (x != 0) & ~gaps

    def _cannot_hold_nan(self, x: Any) -> bool:
        return self.gaps_of(x) is not None and x.dtype.kind in "biu"

    def _check_choice(self, condition: Any, gaps: Any, choices: Sequence[Any]) -> None:
        """Choosing entries by a test of the data is a way to leave the gaps out."""
        if not (condition.ndim and any(getattr(y, "ndim", 0) for y in choices)):
            self.end_as_missing(gaps.any())

    def _passing_over(
        self, function: Any, x: Any, gaps: Any, others: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        """A reduction of the entries that are no gaps. None for any other function."""
        place = int(function in (np.percentile, np.quantile))
        axis = others[place] if len(others) > place else keywords.get("axis")
        along = {"axis": axis, "keepdims": keywords.get("keepdims", False)}
        is_floating = x.dtype.kind in "fc"
        if function in (np.all, np.any):
            is_empty = gaps.all(**along)
            found = function(np.where(gaps, function is np.all, x != 0), *others, **keywords)
            return self._noted(found & ~is_empty, self.has_mask(x), is_empty)
        if function in _LOSERS:
            self.end_as_missing(gaps.all(**along).any())
            return function(np.where(gaps, _LOSERS[function], x), *others, **keywords)
        if not x.ndim or (is_floating and not self.has_mask(x)):
            return None
        if function in _NEUTRAL_TERMS:
            found = function(_filled(x, gaps, _NEUTRAL_TERMS[function]), *others, **keywords)
            gaps = gaps.ravel() if axis is None else gaps
            found = np.where(gaps, math.nan, found) if is_floating else found
            return self._noted(found, self.has_mask(x), gaps)
        if function in (np.sum, np.prod) and not is_floating:
            return function(_filled(x, gaps, int(function is np.prod)), *others, **keywords)
        is_weighted = keywords.get("weights") is not None or (function is np.average and others[1:])
        skipping = record_of(function).skipping_nan
        if skipping is None or is_weighted:
            return None
        if not is_floating and function in (np.max, np.amax, np.min, np.amin, np.ptp):
            return None
        least = keywords.get("ddof", 0)
        # NumPy would warn of a line without enough entries.
        is_short = (~gaps).sum(axis, keepdims=True) <= least
        lines = np.where(is_short, 0, np.where(gaps, math.nan, x))
        is_empty = (~gaps).sum(**along) <= least
        is_lost = is_empty | (np.isnan(x) & ~gaps).any(**along)
        found = np.where(is_lost, math.nan, skipping(lines, *others, **keywords))[()]
        return self._noted(found, self.has_mask(x), is_empty | np.zeros_like(found, bool))


def _is_class_of_numbers(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, int | float | complex | np.generic)


def _filled(x: Any, gaps: Any, filling: int) -> Any:
    return np.where(gaps, x.dtype.type(filling), x)
