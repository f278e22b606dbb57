"""Awkward operands for the `cases` of the library, all in one batch."""

import functools

import numpy as np
import pytest

import dasklinalg as dl
from tests.frontend.expressions import traced
from tests.frontend.oracle import draw


def _with(*changes):
    def changed(x):
        for place, value in changes:
            x[place] = value
        return x

    return changed


def _sorted(x):
    return np.sort(x, 0)


def _scaled(share):
    """By that share of the dtype's range of exponents."""
    return lambda x: x * 2.0 ** round(share * np.finfo(x.dtype).maxexp)


#: Each changes a series along its first axis.
SHAPES = {
    "unsorted": lambda x: x,
    "rising": _sorted,
    "falling": lambda x: _sorted(x)[::-1],
    "one inversion": lambda x: _sorted(x)[np.r_[1 % len(x), 0, 2 : len(x)][-len(x) :]],
    "ties": lambda x: np.sign(x.real).astype(x.dtype),
    "constant": lambda x: np.full_like(x, 2),
    "zeros": np.zeros_like,
}
GAPS = {
    "NaN first": lambda x: _with((slice(2), np.nan))(_sorted(x)),
    "NaN last": lambda x: _with((slice(-2, None), np.nan))(_sorted(x)),
    "NaN at both ends": _with((0, np.nan), (-1, np.nan)),
    "all NaN": _with((..., np.nan)),
    "Inf first": _with((0, np.inf)),
    "-Inf last": _with((-1, -np.inf)),
    "Inf at both ends": lambda x: _with((0, -np.inf), (-1, np.inf))(_sorted(x)),
    "all Inf": _with((..., np.inf)),
}
MAGNITUDES = {
    "large": _scaled(0.2),
    "small": _scaled(-0.2),
    "huge": _scaled(0.9),
    "tiny": _scaled(-0.9),
}
KINDS = SHAPES | GAPS | MAGNITUDES
#: For LAPACK, which may never return from NaN or Inf.
FINITE_KINDS = (*SHAPES, "large", "small")

_SHAPES_OF_OPERANDS = {
    "x": "n",
    "y": "n",
    "a": "n3",
    "b": "n3",
    "t": "2n3",
    "q": "33",
    "s": "",
    "u": "",
}
#: Which operands are awkward together.
_GROUPS = ("xatqs", "ybu", "xyabtqsu")


def _items(dtype, kinds):
    kinds = [kind for kind in kinds if kind in SHAPES or np.dtype(dtype).kind != "i"]
    return tuple((kind, group) for group in _GROUPS for kind in kinds)


def _operand(name, length, dtype, seed, change):
    shape = [length if axis == "n" else int(axis) for axis in _SHAPES_OF_OPERANDS[name]]
    x = draw(shape or [1], np.result_type(dtype, "f4"), seed)
    x = np.rint(4 * x).astype(dtype) if np.dtype(dtype).kind == "i" else x
    axis = int(name == "t")
    return change(x.swapaxes(0, axis)).swapaxes(0, axis).reshape(shape)


@functools.cache
def _operands(items, length, dtype, is_finite, fewest):
    operands = {
        name: np.stack(
            [
                _operand(
                    name,
                    length,
                    dtype,
                    [i, ord(name)],
                    KINDS[kind if name in group else "unsorted"],
                )
                for i, (kind, group) in enumerate(items)
            ]
        )
        for name in _SHAPES_OF_OPERANDS
    }
    rng, shape = np.random.default_rng(1), (len(items), length)
    mask = np.ones(shape, bool)
    mask[np.arange(len(items)), rng.integers(length, size=len(items))] = False
    mask[0] = True
    counts = rng.integers(min(fewest, 4) or 1, length + 1, len(items))
    return operands | {"m": mask, "i": counts, "k": rng.integers(3, size=shape)}


def _is_close(ours, theirs, tolerance, is_scaled):
    """With a row for each item."""
    if ours.dtype.kind not in "fc":
        return ours == theirs
    # An entry may have cancelled, so its error goes by the size of the others.
    size = np.where(np.isfinite(theirs), abs(theirs), 0).max(1, keepdims=True)
    size = np.where(is_scaled, size, np.maximum(size, 1))
    is_close = np.isclose(ours, theirs, tolerance, tolerance * size, equal_nan=True)
    # The order of a sum decides whether products that overflow give Inf or NaN.
    return is_close | is_scaled & ~np.isfinite(ours) & ~np.isfinite(theirs)


def differences(cases, dtype, kinds, backend="lapack", roundings=300, **options):
    """For each item that does not come out as in the plain loop, a line of text."""
    items = _items(dtype, kinds)
    function, operands, expected = traced(
        cases, dtype, make_operands=functools.partial(_operands, items), **options
    )
    names = [f"{kind} in {group}" for kind, group in items]
    found, info = function(*operands, backend=backend, return_info=True)
    fine = [i for i, outcome in enumerate(expected) if not isinstance(outcome, Exception)]
    is_scaled = np.array([[items[i][0] in MAGNITUDES] for i in fine])
    for number, output in enumerate(found):
        ours = output[fine].reshape(len(fine), -1)
        theirs = np.array([expected[i][number].ravel() for i in fine])
        eps = max(np.finfo(np.result_type(x, 1.0)).eps for x in (np.dtype(dtype), ours.dtype))
        with np.errstate(all="ignore"):
            is_wrong = ~_is_close(ours, theirs, roundings * eps, is_scaled)
        for row in np.flatnonzero(is_wrong.any(1)):
            where = is_wrong[row]
            yield f"{names[fine[row]]}, {number}: {ours[row, where]}, not {theirs[row, where]}"
    by_class = {}
    for i in sorted(set(range(len(items))) - set(fine)):
        if info[i] > 0:
            by_class.setdefault(type(expected[i]).__name__, i)
        elif not (info[i] and items[i][0] in GAPS | MAGNITUDES):
            yield f"{names[i]}: no {expected[i]!r}"
    for name, i in by_class.items():
        with pytest.raises(dl.BatchError) as failure:
            function(*(x[i : i + 1] for x in operands), backend=backend)
        # SciPy's FitDataError is a private subclass.
        right = [name, "ValueError"] if name == "FitDataError" else [name]
        # A step of linear algebra tells its own cause.
        if name != "LinAlgError" and not any(x in str(failure.value) for x in right):
            yield f"{names[i]}: no {name}, but {failure.value}"
