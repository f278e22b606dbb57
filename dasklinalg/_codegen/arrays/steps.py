"""The steps that are not calls or loops. No result depends on strides or on the batch length."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays import arithmetic, indexed, sorting
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array
from dasklinalg._ir.graph import Step
from dasklinalg._ir.kinds import KINDS


def evaluate(library: Library, step: Step, inputs: list[Array]) -> Array:
    if step.kind in _ON_WHOLE_ARRAYS:
        return _ON_WHOLE_ARRAYS[step.kind](library, step, *inputs)
    aligned = [arithmetic.with_ndim(x, len(step.shape)) for x in inputs]
    return _spread(library, step, _elementwise(library.xp, step, *aligned))


def _spread(library: Library, step: Step, x: Array) -> Array:
    if x.shape[1:] == step.shape:
        return x
    return library.xp.broadcast_to(arithmetic.with_ndim(x, len(step.shape)), (len(x), *step.shape))


def _elementwise(xp: Any, step: Step, *inputs: Array) -> Array:
    x, last = inputs[0], inputs[-1]
    match step.kind:
        case "where" | "blank":
            is_cheap_to_ask = x.size < last.size or step.kind == "blank"
            return last if is_cheap_to_ask and not x.any() else xp.where(*inputs)
        case "astype":
            return x.astype(step.dtype)
        case "real" | "imag":
            return getattr(x, step.kind)
        case "complex":
            shape = np.broadcast_shapes(x.shape, last.shape)
            return arithmetic.from_parts(xp.broadcast_to(x, shape), last)
        case "multiply" | "scale":
            return arithmetic.multiply(x, last)
        case "unscale":
            return arithmetic.divide(x, last)
        case "ldexp":
            return arithmetic.partwise(xp.ldexp, x, last.astype(np.int32)) if last.any() else x
        case "exponent":
            return (xp.frexp(x)[1] - 1).astype(step.dtype)
        case "hypot" if xp is not np:
            return arithmetic.hypot_to_the_limit(x, last)
        case "absolute" if xp is not np and arithmetic.is_complex(x):
            return arithmetic.hypot_to_the_limit(x.real, x.imag)
        case "absolute":
            return arithmetic.magnitude(x)
        case "floor_divide" if xp is not np and step.dtype.kind == "f":
            return arithmetic.quotient_and_remainder(x, last)[0]
        case "remainder" if xp is not np and step.dtype.kind == "f":
            return arithmetic.quotient_and_remainder(x, last)[1]
        case "detached" | "tangent_error":
            return x
        case "alike":
            return x[:1] if len(x) > 1 and (x == x[:1]).all() else x
        case kind if KINDS[kind].rounding in ("moved", "exact"):
            return getattr(xp, kind)(*inputs)
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    return getattr(xp, step.kind)(
        *(xp.ascontiguousarray(xp.broadcast_to(x, shape)) for x in inputs)
    )


def _slice(library: Library, step: Step, x: Array) -> Array:
    key: list[Any] = [slice(None)]
    lengths = iter(step.shape)
    for start, stride in step.detail:
        stop = start + stride * next(lengths) if stride else 0
        key.append(slice(start, stop if stop >= 0 else None, stride) if stride else start)
    return x[tuple(key)]


def _concatenate(library: Library, step: Step, *parts: Array) -> Array:
    xp, count = library.xp, max(map(len, parts))
    return xp.concatenate(
        [xp.broadcast_to(x, (count, *x.shape[1:])) for x in parts], step.detail + 1
    )


def _lines(library: Library, step: Step, x: Array) -> Array:
    """With the reduced axes as one, side by side in memory."""
    length = math.prod(x.shape[x.ndim - step.detail :])
    return library.xp.ascontiguousarray(x).reshape(len(x), *step.shape, length)


def _reduce(library: Library, step: Step, x: Array) -> Array:
    lines = _lines(library, step, x)
    if step.kind == "prod" and arithmetic.is_complex(x):
        product = lines[..., 0]
        for i in range(1, lines.shape[-1]):
            product = arithmetic.multiply(product, lines[..., i])
        return product
    if step.kind in ("argmax", "argmin") and library.xp is not np and arithmetic.is_complex(x):
        # CuPy gives any of several complex NaNs, and NumPy the first.
        gaps, place = library.xp.isnan(lines), getattr(lines, step.kind)(axis=-1)
        return library.xp.where(gaps.any(axis=-1), gaps.argmax(axis=-1), place).astype(step.dtype)
    on_booleans = {"sum": "any", "prod": "all"} if step.dtype.kind == "b" else {}
    result = getattr(lines, on_booleans.get(step.kind, step.kind))(axis=-1)
    return result if result.dtype == step.dtype else result.astype(step.dtype)


def _cumprod(library: Library, step: Step, x: Array) -> Array:
    if not arithmetic.is_complex(x):
        return x.cumprod(axis=-1, dtype=step.dtype)
    products = x.copy()
    for i in range(1, x.shape[-1]):
        products[..., i] = arithmetic.multiply(products[..., i - 1], x[..., i])
    return products


def _fill_forward(library: Library, step: Step, x: Array, mask: Array) -> Array:
    xp, shape = library.xp, np.broadcast_shapes(x.shape, mask.shape)
    x, is_kept = (xp.broadcast_to(y, shape) for y in (x, mask | (xp.arange(shape[-1]) == 0)))
    return x[is_kept][is_kept.cumsum() - 1].reshape(shape)


def _largest(library: Library, step: Step, x: Array) -> Array:
    lines = _lines(library, step, x)
    return library.largest_part(lines.reshape(-1, lines.shape[-1])).reshape(len(x), *step.shape)


def _matmul(library: Library, step: Step, a: Array, b: Array, out: Array = None) -> Array:
    xp, count = library.xp, max(len(a), len(b))
    if a.ndim == 3:
        return library.matmul(a, b, out if out is not None and len(out) == count else None)
    a, b = (xp.broadcast_to(x, (count, *x.shape[1:])).reshape(-1, *x.shape[-2:]) for x in (a, b))
    return library.matmul(a, b).reshape(count, *step.shape)


_ON_WHOLE_ARRAYS: dict[str, Callable[..., Array]] = {
    "positions": lambda library, step: library.xp.arange(step.size, dtype=step.dtype)[None],
    "literal": lambda library, step: library.xp.asarray(np.frombuffer(step.detail, step.dtype)),
    "slice": _slice,
    "reshape": lambda library, step, x: x.reshape(len(x), *step.shape),
    "broadcast": _spread,
    "transpose": lambda library, step, x: x.transpose(0, *(axis + 1 for axis in step.detail)),
    "diagonal": lambda library, step, x: x.diagonal(0, x.ndim - 2, x.ndim - 1),
    "take": indexed.take,
    "scatter_add": indexed.scatter_add,
    "concatenate": _concatenate,
    **dict.fromkeys(("sum", "prod", "max", "min", "argmax", "argmin"), _reduce),
    "largest": _largest,
    "cumsum": lambda library, step, x: x.cumsum(axis=-1, dtype=step.dtype),
    "cumprod": _cumprod,
    "fill_forward": _fill_forward,
    "sort": lambda library, step, x: sorting.ordered(library.xp, step, x),
    "argsort": lambda library, step, x: sorting.ordered(library.xp, step, x),
    "ranked": lambda library, step, x, shares: sorting.ranked(library.xp, step, x, shares),
    "matmul": _matmul,
}
