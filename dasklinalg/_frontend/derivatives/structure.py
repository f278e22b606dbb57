"""The derivatives of the steps that move, reduce or multiply whole arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import STEP_RULES, entered, or_zero, total
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.graph import Reach, Step


def _again(step: Step, inputs: Sequence[Any]) -> Any:
    return emit(step.kind, inputs, step.shape, step.dtype, step.detail)


@entered(STEP_RULES, "negative", "conjugate", "real", "imag", "astype", "ldexp", "alike")
@entered(STEP_RULES, "slice", "transpose", "broadcast", "diagonal", "reshape", "take")
@entered(STEP_RULES, "sum", "cumsum", "fill_forward", "scatter_add")
def _linear(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    """In the first input. The others are whole numbers or truth values."""
    return None if tangents[0] is None else _again(step, [tangents[0], *inputs[1:]])


@entered(STEP_RULES, "concatenate", "put")
def _joined(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    count = 2 if step.kind == "put" else len(inputs)
    return _again(step, [*map(or_zero, tangents[:count], inputs), *inputs[count:]])


@entered(STEP_RULES, "matmul")
def _product(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    # A tangent need not have the zeros and ones of its factor.
    (a, b), (da, db), step = inputs, tangents, step._replace(detail=None)
    return total(*(_again(step, x) for x in ([da, b], [a, db]) if all(y is not None for y in x)))


def _lines(x: Any, step: Step) -> Any:
    """With the axes that the step reduces as one."""
    return x.reshape(*step.shape, -1)


def _along_lines(x: Any, places: Any) -> Any:
    reaches = (*(Reach(0, 1, axis) for axis in range(x.ndim - 1)), Reach(0))
    return Part(places.shape, reaches, (*[None] * (x.ndim - 1), places)).taken_from(x)


@entered(STEP_RULES, "max", "min", "largest")
def _extreme(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    x, d = _lines(inputs[0], step), _lines(tangents[0], step)
    if step.kind == "largest":
        if x.dtype.kind == "c":
            x, d = (np.concatenate([z.real, z.imag], axis=-1) for z in (x, d))
        x, d = abs(x), np.where(x < 0, -d, d)
    found = _along_lines(d, x.argmin(-1) if step.kind == "min" else x.argmax(-1))
    return np.where(np.isnan(result), result, found)


@entered(STEP_RULES, "sort")
def _sort(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    ordered = _along_lines(tangents[0], inputs[0].argsort())
    # A partition has the entries in an order of its own.
    return _along_lines(ordered, result.argsort().argsort()) if step.detail else ordered


@entered(STEP_RULES, "ranked")
def _ranked(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    if tangents[0] is None:
        return None
    x, shares = inputs
    last = result[..., 2:].astype(np.int64) - 1
    ranks = np.minimum((shares[..., None] * last).astype(np.int64) + np.arange(3), last)
    places = _along_lines(x.argsort(), ranks.reshape(*x.shape[:-1], -1))
    return np.where(np.arange(3) < 2, _along_lines(tangents[0], places).reshape(step.shape), 0)


def _running_product(x: Any, d: Any) -> Any:
    """By the product rule over runs of doubling length, since a quotient would fail at a zero."""
    reach = 1
    while reach < x.shape[-1]:
        early, late = (..., slice(-reach)), (..., slice(reach, None))
        d = np.concatenate([d[..., :reach], d[early] * x[late] + x[early] * d[late]], axis=-1)
        x = np.concatenate([x[..., :reach], x[early] * x[late]], axis=-1)
        reach *= 2
    return d


@entered(STEP_RULES, "prod", "cumprod")
def _products(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    if step.kind == "cumprod":
        return _running_product(inputs[0], tangents[0])
    return _running_product(_lines(inputs[0], step), _lines(tangents[0], step))[..., -1]
