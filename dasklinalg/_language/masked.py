"""Masked operands, whose gaps have become NaN.

Arithmetic carries a NaN along, but a comparison or an index would make an ordinary value of it.
Those steps give the answer of a masked array where it has one, and else the matrix is missing.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._language.constants import lifted
from dasklinalg._language.status import the_status
from dasklinalg._language.values import Value

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_REARRANGING = (np.reshape, np.ravel, np.transpose, np.swapaxes, np.flip, np.diagonal, "getitem")


class Gaps:
    def __init__(self) -> None:
        self.are_followed = False
        #: For truth values, by their step: which are unknown. Those are false.
        self._unknown: dict[int, Any] = {}

    def follow(self) -> None:
        self.are_followed = True

    @contextlib.contextmanager
    def ignored(self) -> Iterator[None]:
        """For code that knows what to do with NaN."""
        before, self.are_followed = self.are_followed, False
        try:
            yield
        finally:
            self.are_followed = before

    def conclude(self, outputs: Sequence[Value]) -> Any:
        """Which matrices are missing. None if none can be."""
        self.are_followed = False
        for gap in (self._of(x) for x in outputs if x.dtype.kind == "b"):
            self._mark(None if gap is None else gap.all())
        return the_status().is_missing

    def _mark(self, is_missing: Any) -> None:
        if is_missing is not None:
            the_status().mark_missing(is_missing.any())

    def _of(self, x: Any) -> Any:
        if not isinstance(x, Value):
            return None
        return np.isnan(x) if x.dtype.kind in "fc" else self._unknown.get(x.number)

    def _noted(self, result: Any, gap: Any) -> Any:
        result = result & ~gap
        self._unknown[result.number] = np.broadcast_to(gap, result.shape).copy()
        return result

    def applied(
        self,
        function: Any,
        own: Callable[..., Any],
        given: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """What the vocabulary's functions do inside is no concern of this."""
        with self.ignored():
            found = self._on_gaps(function, own, given, keywords)
            return own(*given, **keywords) if found is None else found

    def _on_gaps(
        self,
        function: Any,
        own: Callable[..., Any],
        given: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """None where NaN does the right thing."""
        if not given:
            return None
        x, *others = given
        is_logic = function in (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
        if is_logic or function in (
            *_COMPARISONS,
            np.bitwise_and,
            np.bitwise_or,
            np.bitwise_xor,
            np.invert,
        ):
            return self._truth(function, own, given)
        if function is np.where and others and (gap := self._of(x)) is not None:
            # Choosing among the data by a test of the data is a way to leave the gaps out.
            is_selection = x.ndim and any(isinstance(y, Value) and y.ndim for y in others)
            self._mark(None if is_selection else gap)
        if (
            function in (np.argmax, np.argmin, np.all, np.any, np.mean, np.count_nonzero)
            and (gap := self._of(x)) is not None
        ):
            return self._reduced(function, x, gap, others, keywords)
        if function is np.astype and np.dtype(others[0]).kind in "biu":
            self._mark(self._of(x))
        if isinstance(x, Value) and x.dtype.kind == "b" and (gap := self._of(x)) is not None:
            result = own(*given, **keywords)
            if function in _REARRANGING and isinstance(result, Value):
                self._unknown[result.number] = own(gap, *others, **keywords).copy()
            elif function in (np.astype, np.multiply) and result.dtype.kind in "fc":
                return np.where(gap, math.nan, result)
            return result
        return None

    def _truth(self, function: Any, own: Callable[..., Any], given: Sequence[Any]) -> Any:
        gaps = [gap for gap in map(self._of, given) if gap is not None]
        is_test_for_nan = function in _COMPARISONS and given[0] is given[1]
        if not gaps or is_test_for_nan:
            return None
        result, gap = own(*given), functools.reduce(operator.or_, gaps)
        if function in (np.logical_or, np.bitwise_or):
            gap = gap & ~result
        elif function in (np.logical_and, np.bitwise_and):
            for x in given:
                gap = gap & (
                    lifted(x, bool) if self._of(x) is None else lifted(x, bool) | self._of(x)
                )
        return self._noted(result, gap)

    def _reduced(
        self, function: Any, x: Any, gap: Any, others: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        if function is np.mean:
            return (
                np.nanmean(np.where(gap, math.nan, x), *others, **keywords)
                if x.dtype.kind == "b"
                else None
            )
        is_empty = np.all(gap, *others, **keywords)
        if function in (np.all, np.any):
            known = np.where(gap, function is np.all, lifted(x, bool))
            return self._noted(function(known, *others, **keywords), is_empty)
        self._mark(is_empty)
        filling = {np.argmax: -math.inf, np.argmin: math.inf}.get(function, 0)
        return function(np.where(gap, filling, x), *others, **keywords)
