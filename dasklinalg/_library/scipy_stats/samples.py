"""What SciPy's statistics do around their work on vectors: `axis`, `nan_policy` and `keepdims`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.masked import mask_of
from dasklinalg._frontend.tracers.ragged import aligned, matched, ragged
from dasklinalg._frontend.tracers.status import missing_where, the_status
from dasklinalg._library.common import check_lengths, number_or_array, with_ndim


class Test(NamedTuple):
    """A statistic or a test, as a function of vectors that gives a sequence of numbers."""

    function: Callable[..., Sequence[Any]]
    #: How many numbers it gives.
    outputs: int
    #: Of the list of vectors. If it holds, all the numbers are NaN.
    is_undefined: Callable[[Any], Any]
    #: Whether the entries of the vectors belong together, and so are omitted together.
    is_paired: bool
    #: Whether a NaN that is not omitted makes all the numbers NaN.
    propagates: bool = True


def check_nan_policy(nan_policy: Any, samples: Sequence[Any]) -> None:
    if nan_policy not in ("propagate", "omit", "raise"):
        raise ValueError("nan_policy must be 'propagate', 'omit' or 'raise'")
    if nan_policy == "raise":
        missing_where(has_nan(samples), ValueError, "The input contains nan values")


def has_nan(samples: Sequence[Any]) -> Any:
    found = (np.isnan(x).any() for x in samples if x.dtype.kind in "fc")
    return functools.reduce(operator.or_, found, False)


def along_axis(
    test: Test, samples: Sequence[Any], axis: Any, nan_policy: str, keepdims: bool
) -> list[Any]:
    """Each of the test's numbers, for all lines of the samples."""
    samples, nan_policy = _with_gaps_as_nan(list(map(number_or_array, samples)), nan_policy)
    dtype = common_type(*samples)
    samples = [with_ndim(any_length(x, dtype), 1) for x in samples]
    ndim = max(x.ndim for x in samples)
    if axis is None:
        axes, lines = tuple(range(ndim)), [x.ravel() for x in samples]
    else:
        axes = normalize_axis_tuple(axis, ndim)
        samples = _broadcast(samples) if test.is_paired else samples
        lines = [_with_one_last_axis(with_ndim(x, ndim), axes) for x in samples]
    if lines[0].ndim == 1:
        found = _of_vectors(test, lines, nan_policy)
    else:
        leading = sum(np.zeros_like(x, int).sum(-1, keepdims=True) for x in lines)
        lines = [_broadcast([x, leading])[0] for x in lines]
        found = np.moveaxis(_of_each_line(test, lines, nan_policy), -1, 0)
    return [np.expand_dims(any_length(x), axes) if keepdims else x for x in found]


def _with_gaps_as_nan(samples: list[Any], nan_policy: str) -> tuple[list[Any], str]:
    """SciPy omits the gaps of a masked array under any policy, which is for the other NaNs."""
    masks = {i: mask for i, x in enumerate(samples) if (mask := mask_of(x)) is not None}
    present = [np.where(masks[i], 0, x) if i in masks else x for i, x in enumerate(samples)]
    check_nan_policy(nan_policy, present := list(map(any_length, present)))
    if masks and nan_policy == "propagate":
        the_status().mark_missing(lifted(has_nan(present), bool))
    samples = [np.where(masks[i], math.nan, x) if i in masks else x for i, x in enumerate(samples)]
    return samples, "omit" if masks else nan_policy


def paired(x: Any, y: Any) -> list[Any]:
    """Two vectors of one length, with their entries in the same places."""
    check_lengths(x.shape, y.shape, "x and y differ in length")
    return matched([x, y], [0, 0])


def _broadcast(arrays: Sequence[Any]) -> list[Any]:
    data, extents = aligned(arrays)
    return [ragged(x, extents) for x in np.broadcast_arrays(*data)]


def _with_one_last_axis(x: Any, axes: Sequence[int]) -> Any:
    x = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = x.shape[: x.ndim - len(axes)]
    return x if len(axes) == 1 else x.reshape(*kept, math.prod(x.shape[len(kept) :]))


@like_a_users
def _of_each_line(test: Test, lines: Sequence[Any], nan_policy: str) -> Any:
    """The numbers lie along the last axis."""
    if lines[0].ndim == 1:
        return np.array(_of_vectors(test, lines, nan_policy))
    places = range(len(lines[0]))
    return np.array([_of_each_line(test, [x[i] for x in lines], nan_policy) for i in places])


def _of_vectors(test: Test, vectors: Sequence[Any], nan_policy: str) -> Any:
    dtype = common_type(*vectors, 1.0)
    if nan_policy == "omit" and vectors[0].dtype.kind in "fc":
        gaps = [np.isnan(x) for x in vectors]
        gaps = [functools.reduce(operator.or_, gaps)] * len(gaps) if test.is_paired else gaps
        vectors = [x[~own] for x, own in zip(vectors, gaps, strict=True)]
    is_spoiled = nan_policy == "propagate" and test.propagates and has_nan(vectors)
    return _where_defined(test, vectors, is_spoiled, dtype.type(math.nan))


@like_a_users
def _where_defined(test: Test, vectors: Sequence[Any], is_spoiled: Any, nan: Any) -> Any:
    if test.is_undefined(vectors) or is_spoiled:
        return (nan,) * test.outputs
    return tuple(test.function(*vectors))


def p_value(cdf: Callable[[Any], Any], statistic: Any, alternative: str) -> Any:
    """For a distribution that is symmetric about zero."""
    check_alternative(alternative)
    if alternative == "two-sided":
        return 2 * cdf(-abs(statistic))
    return cdf(statistic if alternative == "less" else -statistic)


def check_alternative(alternative: str) -> None:
    if alternative not in ("two-sided", "less", "greater"):
        raise ValueError("alternative must be 'two-sided', 'less' or 'greater'")
