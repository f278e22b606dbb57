"""Exact integers: a user's arithmetic is in int64, and an item fails where that overflows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.bounds import Bounds, range_of
from dasklinalg._frontend.tracers.constants import converted, literal
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Array, Value, emit

INT64 = np.dtype(np.int64)
_KEEPING_WHOLE = ("add", "subtract", "multiply", "negative", "floor_divide", "remainder")


def bounds_of(x: Any) -> Bounds:
    if not isinstance(x, Value):
        return (int(np.min(x)), int(np.max(x))) if np.size(x) else (0, 0)
    return the_trace().integers.of(x.number, x.dtype)


def assume(x: Value, least: int, most: int) -> Any:
    """Note bounds that hold by the way in which this very step was made."""
    low, high = bounds_of(x)
    the_trace().integers.bounds[x.number] = max(low, least), min(high, most)
    return x


def unchecked(kind: str, *terms: Any) -> Any:
    """Arithmetic on indices and counts, which is known not to overflow where it matters."""
    inputs = [converted(x, INT64) if isinstance(x, Value) else literal(x, INT64) for x in terms]
    return emit(kind, inputs, np.broadcast_shapes(*(x.shape for x in inputs)), INT64)


def stepped(start: Any, step: Any, iteration: Any) -> Any:
    """``start + step * iteration``, as one of Python's integers."""
    if not any(isinstance(x, Value) for x in (start, step, iteration)):
        return start + step * iteration
    is_unit = isinstance(step, int) and step == 1
    offset = iteration if is_unit else unchecked("multiply", iteration, step)
    is_zero = isinstance(start, int) and not start and isinstance(offset, Value)
    return (offset if is_zero else unchecked("add", start, offset)).as_python()


def distance(low: Any, high: Any) -> Any:
    return high if isinstance(low, int) and not low else unchecked("subtract", high, low)


def at_least_zero(count: Any) -> Any:
    return count if bounds_of(count)[0] >= 0 else unchecked("maximum", count, 0)


def _is_integer(item: Any) -> bool:
    return hasattr(item, "dtype") and item.dtype.kind in "iu"


def is_floating(item: Any) -> bool:
    has_dtype = isinstance(item, Array | np.ndarray | np.generic)
    return item.dtype.kind in "fc" if has_dtype else isinstance(item, float | complex)


def check_fits(is_outside: Any, dtype: np.dtype[Any]) -> None:
    """The plain loop would go on, with more digits or with a number that has wrapped around."""
    give_up_where(is_outside, f"OverflowError: an integer does not fit in {dtype}")


def widened(items: Sequence[Any], is_closed: bool = False) -> Any:
    """The operands of an operation, with int64 for integers that meet no floating array.

    A closed operation needs that only for a number which their dtype cannot hold.
    """
    if any(hasattr(type(x), "as_float") for x in items) and any(map(is_floating, items)):
        return [x.as_float() if hasattr(type(x), "as_float") else x for x in items]
    integers = [x for x in items if _is_integer(x) and x.dtype != INT64]
    if not integers or not the_trace().is_users:
        return items
    is_python = [getattr(x, "is_python", not hasattr(x, "dtype")) is True for x in items]
    if any(not weak and x.dtype.kind in "fc" for x, weak in zip(items, is_python, strict=True)):
        return items
    if is_closed:
        least, most = range_of(np.result_type(*(x.dtype for x in integers)))
        numbers = (x for x, weak in zip(items, is_python, strict=True) if weak)
        bounds = [bounds_of(x) for x in numbers if type(x) is int or _is_integer(x)]
        if all(least <= low and high <= most for low, high in bounds):
            return items
    return [exactly_as(x, INT64) if _is_integer(x) else x for x in items]


def exactly_as(x: Any, dtype: np.dtype[Any]) -> Any:
    """Integers in another integer dtype."""
    (low, high), (least, most) = bounds_of(x), range_of(dtype)
    if low < least or high > most:
        is_outside = np.any((x < max(low, least)) | (x > min(high, most)))
        if getattr(x, "is_python", False) is True:
            fail_where(is_outside, OverflowError, f"an integer does not fit in {dtype}")
        else:
            check_fits(is_outside, dtype)
    return converted(x, dtype) if isinstance(x, Value) else x.astype(dtype)


def check_fits_a_float(x: Any, where: Any) -> None:
    """For an integer that shares a variable with floats, as a time may with a start of Inf."""
    # A counter has no known bound either, but never gets that far.
    if max(map(abs, bounds_of(x))) > 2**53 and the_trace().integers.are_given:
        is_rounded = (abs(x.astype(np.float64)) > 2.0**53).any()
        cause = "an integer beyond 2**53 would lose digits in a variable that also holds floats"
        give_up_where(is_rounded if where is None else is_rounded & where, cause)


def as_index(x: Any, error_class: type[Exception], counts: Any = True) -> Any:
    """An integer, for what is one unless it is NaN or Inf. All else stays as it is."""
    if not is_whole_or_not_finite(x):
        return x
    is_float = np.any(x - np.floor(x) != 0, where=counts)
    fail_where(is_float, error_class, "a float is used in place of an integer")
    finite: Any = np.where(np.isfinite(x), x, 0)
    whole = converted(finite, INT64)
    return whole if x.shape else whole.as_python(x.is_python)


def is_whole_or_not_finite(x: Any) -> bool:
    """Whether it comes, by arithmetic that keeps integers, of a variable such as a place that is
    NaN where there is none."""
    if not (isinstance(x, Value) and x.dtype.kind == "f"):
        return False
    trace, waiting, seen = the_trace(), [x.number], set[int]()
    marked = trace.integers.whole_or_not_finite
    while marked and waiting:
        if (number := waiting.pop()) in marked:
            return True
        if number not in seen and (step := trace.nodes[number].step).kind in _KEEPING_WHOLE:
            seen.add(number)
            waiting += step.inputs
    return False


def is_far_from_floats(result: Any, function: Any, inputs: Sequence[Any], **keywords: Any) -> Any:
    """Wrapping moves a result by 2**64 at least, which no rounding does."""
    function = (lambda x, y: x * 2.0**y) if function is np.left_shift else function
    floats = (x.astype(np.float64) if _is_integer(x) or isinstance(x, Value) else x for x in inputs)
    return abs(function(*floats, **keywords) - result.astype(np.float64)) > 2.0**62


def checked(result: Value, function: Callable[..., Any], inputs: Sequence[Value]) -> Any:
    """The result of a function of integers, which fails the item if it has wrapped around."""
    if result.dtype != INT64 or result.number not in the_trace().integers.may_overflow:
        return result
    x, y = inputs[0], inputs[-1]
    if function is np.add:
        has_wrapped = (x ^ result) & (y ^ result) < 0
    elif function is np.subtract:
        has_wrapped = (x ^ y) & (x ^ result) < 0
    elif function is np.floor_divide:
        has_wrapped = (x == range_of(INT64)[0]) & (y == -1)
    elif function in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.sign):
        return result
    else:
        has_wrapped = is_far_from_floats(result, function, inputs)
    check_fits(has_wrapped.any(), INT64)
    return result


def is_one_integer(first: Any, second: Any) -> bool:
    """Whether two of Python's integers are known to be equal, as the lengths of a selection are."""
    if type(first) is int and type(second) is int:
        return first == second
    are_counts = all(
        type(x) is Value and x.is_python is True and x.dtype.kind == "i" for x in (first, second)
    )
    return are_counts and first.number == second.number
