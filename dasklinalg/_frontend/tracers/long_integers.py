"""Python's integers beyond int64, such as ``2**k`` and ``k!``, of which the float can be used."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import converted, lifted, literal
from dasklinalg._frontend.tracers.execution_masks import within
from dasklinalg._frontend.tracers.integers import (
    INT64,
    bounds_of,
    check_fits,
    is_floating,
    is_whole_or_not_finite,
    unchecked,
)
from dasklinalg._frontend.tracers.status import fail_where, the_status
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value

_GROWING = (np.multiply, np.power, np.left_shift)
_COMPARISONS = (np.less, np.less_equal, np.equal, np.not_equal)
#: The floats of a sum that has lost more than this factor to cancellation are not trusted.
_MOST_CANCELLED = 16
#: Floats that differ by less than this share may do so by their rounding alone.
_CLOSE = 2.0**-40


class Long(Value):
    """A use that needs all its digits fails the items for which it is beyond int64."""

    is_python = True
    #: Whether it comes of a power or a factorial. Mere products are common in loops over digits,
    #: and those are faster if the next sum takes them back to int64.
    is_likely_large = False

    def __init__(self, low: Value, beyond: Value) -> None:
        super().__init__(the_trace(), low.number, (), INT64)
        #: Its last 64 bits, and its float if those are not all of it, or else zero.
        self.low, self.beyond = low.copy(), beyond.copy()
        self._checked_for: tuple[Any, Any] = None, None

    @property
    def number(self) -> int:
        number, trace, failure = super().number, self._trace, the_status().failure
        execution_mask, status = self._checked_for
        is_checked = status is failure and execution_mask.includes(trace.execution_mask)
        if not is_checked and trace.nodes[self.beyond.number].scope.is_open:
            check_fits(self.beyond != 0, INT64)
            before, self._checked_for = self._checked_for, (trace.execution_mask, failure)
            trace.changes.append((None, lambda: setattr(self, "_checked_for", before)))
        return number

    def as_python(self, where: Any = True) -> Value:
        return self if where is True else super().as_python(where)

    def astype(self, dtype: Any, *others: Any, **options: Any) -> Any:
        exact = self.as_float() if np.dtype(dtype).kind in "fc" else self.copy()
        return exact.astype(dtype, *others, **options)

    def as_float(self) -> Any:
        fail_where(np.isinf(self.beyond), OverflowError, "int too large to convert to float")
        return _estimate(self).as_python()


def is_long(x: Any) -> bool:
    return isinstance(x, Long) or (type(x) is int and not -(2**63) <= x < 2**63)


def is_python_integer(x: Any) -> bool:
    return type(x) is int or (isinstance(x, Value) and x.is_python is True and x.dtype == INT64)


def pieces_of(x: Any) -> tuple[Any, Any]:
    """Of any of Python's integers, as a `Long` has them."""
    if isinstance(x, Long):
        return x.low, x.beyond
    if not is_long(x):
        return x, 0.0
    return (x + 2**63) % 2**64 - 2**63, float(x) if abs(x) < 2**1023 else math.inf * (
        1 if x > 0 else -1
    )


def long_of(low: Any, estimate: Any, is_likely_large: bool = True) -> Long:
    """Wrapping moves a number by 2**64 at least, which no rounding does."""
    trace = the_trace()
    is_beyond = within(trace.execution_mask, abs(estimate - converted(low, np.float64)) > 2.0**62)
    # Paths that meet may ask for the digits on behalf of items that were never here.
    with trace.for_all_items():
        result = Long(low, np.where(is_beyond, estimate, literal(0, np.float64)))
    result.is_likely_large = is_likely_large
    return result


def _estimate(x: Any) -> Any:
    low, beyond = pieces_of(x)
    if isinstance(x, Long):
        return np.where(beyond != 0, beyond, converted(low, np.float64))
    return lifted(beyond or low, np.float64).copy()


def _is_beyond(x: Any) -> Any:
    return pieces_of(x)[1] != 0


def _may_overflow(ufunc: np.ufunc, first: Any, second: Any) -> bool:
    largest, (least, most) = max(map(abs, bounds_of(first))), bounds_of(second)
    if ufunc is np.multiply:
        return largest * max(-least, most) >= 2**63
    factor = largest ** min(most, 64) if ufunc is np.power else largest << min(max(most, 0), 64)
    return least >= 0 and factor >= 2**63


def with_long_as_floats(ufunc: np.ufunc, items: tuple[Any, ...]) -> tuple[Any, ...]:
    """The operands of an operator. A long integer that meets a float becomes one."""
    if ufunc in (np.remainder, np.floor_divide):
        _check_digits(items[0])
    if not any(isinstance(x, Long) for x in items) or all(map(is_python_integer, items)):
        return items
    meets_float = any(map(is_floating, items)) or ufunc is np.divide
    return tuple(x.as_float() if meets_float and isinstance(x, Long) else x for x in items)


def on_long_integers(ufunc: np.ufunc, *items: Any) -> Any:
    """The result of an operator. None if int64 is all that it takes."""
    if not all(map(is_python_integer, items)):
        return None
    has_long = any(map(is_long, items))
    if ufunc in (np.left_shift, np.right_shift) and not is_long(count := items[1]):
        items = items[0], _checked_shift(count)
    if ufunc is np.power and not is_long(items[1]) and bounds_of(items[1])[0] < 0:
        return _to_any_power(*items)
    if not has_long and not (ufunc in _GROWING and _may_overflow(ufunc, *items)):
        return None
    if ufunc in (np.power, np.left_shift):
        return _raised(ufunc, *items)
    if ufunc not in (np.multiply, np.add, np.subtract, np.negative, np.divide, *_COMPARISONS):
        return None
    is_large = any(is_long(x) and getattr(x, "is_likely_large", True) for x in items)
    if ufunc in (np.add, np.subtract) and not is_large:
        return None
    lows, floats = [pieces_of(x)[0] for x in items], list(map(_estimate, items))
    if ufunc is np.divide:
        check_fits(np.isinf(floats[0]) | np.isinf(floats[1]), INT64)
        return floats[0].as_python() / floats[1].as_python()
    if ufunc in _COMPARISONS:
        is_rough = _is_beyond(items[0]) | _is_beyond(items[1])
        is_close = ~(abs(floats[0] / floats[1] - 1) > _CLOSE)
        # The last 64 bits give a difference that is small.
        check_fits(is_rough & is_close & ~(abs(floats[0]) * _CLOSE < 2.0**62), INT64)
        by_difference = ufunc(unchecked("subtract", *lows), 0)
        exact = ufunc(*(lifted(x, INT64) for x in lows))
        rough = np.where(is_close, by_difference, ufunc(*floats))
        return np.where(is_rough, rough, exact).as_python()
    estimate = ufunc(*floats)
    if ufunc in (np.add, np.subtract):
        is_kept = abs(estimate) * _MOST_CANCELLED >= abs(floats[0])
        check_fits((_is_beyond(items[0]) | _is_beyond(items[1])) & ~is_kept, INT64)
    return long_of(unchecked(ufunc.__name__, *lows), estimate, is_large)


def _checked_shift(count: Any) -> Any:
    if bounds_of(count)[0] >= 0:
        return count
    fail_where(count < 0, ValueError, "negative shift count")
    return np.maximum(count, 0).as_python()


def _to_any_power(base: Any, exponent: Any) -> Any:
    """A negative power of an integer is a float, so one that may be negative is one too."""
    result = _estimate(base).as_python() ** exponent
    if bounds_of(exponent)[1] >= 0:
        the_trace().integers.whole_or_not_finite.add(result.number)
    return result


def _check_digits(x: Any) -> None:
    """For a float that stands for an integer."""
    if is_whole_or_not_finite(x):
        size = np.abs(x)
        is_power_of_two = np.exp2(np.rint(np.log2(size))) == size
        check_fits((size > 2.0**53) & np.isfinite(size) & ~is_power_of_two, INT64)


def _raised(ufunc: np.ufunc, base: Any, exponent: Any) -> Any:
    if is_long(exponent) or bounds_of(exponent)[0] < 0:
        return None
    low, size, times = pieces_of(base)[0], _estimate(base), _estimate(exponent)
    if ufunc is np.left_shift:
        return long_of(unchecked("left_shift", low, exponent), size * 2.0**times)
    if type(exponent) is int and exponent == 2:
        return base * base
    return long_of(unchecked("power", low, exponent), size**times)
