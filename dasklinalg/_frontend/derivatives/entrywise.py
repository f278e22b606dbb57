"""The derivatives of the steps that work entry by entry.

At a kink, such as that of ``abs`` or ``maximum``, the derivative is the one from the right.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import STEP_RULES, entered, or_zero, order, total
from dasklinalg._frontend.tracers.elementwise import from_parts
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._ir.graph import Step


def _steep(slope: Any, tangent: Any) -> Any:
    """An entry that does not move has no derivative to lose, as in ``sqrt(k * x)`` at x = 0."""
    # That root is zero too, but a further derivative of it is lost if the entry does move.
    zero = np.sqrt(abs(tangent)) if order() else 0
    return np.where((tangent == 0) & ~np.isfinite(slope), zero, slope * tangent)


def _signed(x: Any, tangent: Any) -> Any:
    return np.where(x < 0, -tangent, tangent)


def _absolute(z: Any, y: Any, d: Any) -> Any:
    if z.dtype.kind != "c":
        return _signed(z, d)
    return _steep(z.real / y, d.real) + _steep(z.imag / y, d.imag)


def _sign(z: Any, y: Any, d: Any) -> Any:
    return (d - y * (y.conj() * d).real) / abs(z) if z.dtype.kind == "c" else None


def _by_divisor(x: Any, z: Any, y: Any, d: Any) -> Any:
    """A divisor that has overflowed, as in the tail of a logistic curve, leaves no slope."""
    inverse = 1 / z
    return y * np.where(inverse == 0, 0, -d * inverse)


def _tanh(x: Any, y: Any, d: Any) -> Any:
    if x.dtype.kind == "c":
        return (1 - y) * (1 + y) * d
    small = np.exp(-2 * abs(x))  # 1 - y * y would lose the tails.
    return 4 * small / np.square(1 + small) * d


def _power_by_base(x: Any, p: Any, y: Any, d: Any) -> Any:
    if order() or x.dtype.kind == "c":
        return _steep(p * x ** np.where((p == 0) & (x == 0), 1, p - 1), d)
    # A quotient takes far less time than another power.
    at_zero = np.where(p == 1, p, np.where((p > 1) | (p == 0), 0, p * math.inf))
    return _steep(np.where(x == 0, at_zero, p * y / x), d)


def _power_by_exponent(x: Any, p: Any, y: Any, d: Any) -> Any:
    return _steep(y * np.log(np.where(x == 0, 1, x)), d)


def _over_squared_radius(numerator: Any, x: Any, y: Any) -> Any:
    radius = np.hypot(x, y)
    return numerator / radius / radius


def _arcsin(x: Any, y: Any, d: Any) -> Any:
    return _steep(1 / (np.sqrt(1 - x) * np.sqrt(1 + x)), d)


#: For each input, what its tangent ``d`` adds. The inputs come first, and then the result.
_PARTS: dict[str, Sequence[Callable[..., Any]]] = {
    "add": [lambda x, z, y, d: d] * 2,
    "subtract": [lambda x, z, y, d: d, lambda x, z, y, d: -d],
    **{
        kind: [lambda x, z, y, d: d * z, lambda x, z, y, d: x * d] for kind in ("multiply", "scale")
    },
    **{kind: [lambda x, z, y, d: d * (1 / z), _by_divisor] for kind in ("divide", "unscale")},
    "remainder": [lambda x, z, y, d: d, lambda x, z, y, d: -(x // z) * d],
    "copysign": [lambda x, z, y, d: _signed(z, _signed(x, d)), lambda x, z, y, d: None],
    "absolute": [_absolute],
    "sign": [_sign],
    "hypot": [lambda x, z, y, d: _steep(x / y, d), lambda x, z, y, d: _steep(z / y, d)],
    "sqrt": [lambda x, y, d: _steep(1 / (2 * y), d)],
    "power": [_power_by_base, _power_by_exponent],
    "exp": [lambda x, y, d: y * d],
    "expm1": [lambda x, y, d: np.exp(x) * d],
    "log": [lambda x, y, d: _steep(1 / x, d)],
    "log2": [lambda x, y, d: _steep(1 / (x * math.log(2)), d)],
    "log10": [lambda x, y, d: _steep(1 / (x * math.log(10)), d)],
    "log1p": [lambda x, y, d: _steep(1 / (1 + x), d)],
    "sin": [lambda x, y, d: np.cos(x) * d],
    "cos": [lambda x, y, d: -np.sin(x) * d],
    "tan": [lambda x, y, d: (1 + y * y) * d],
    "tanh": [_tanh],
    "arcsin": [_arcsin],
    "arccos": [lambda x, y, d: -_arcsin(x, y, d)],
    "arctan": [lambda x, y, d: 1 / (1 + x * x) * d],
    "arctan2": [
        lambda x, z, y, d: _steep(_over_squared_radius(z, x, z), d),
        lambda x, z, y, d: _steep(_over_squared_radius(-x, x, z), d),
    ],
}


@entered(STEP_RULES, *_PARTS)
def _by_parts(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    pairs = zip(_PARTS[step.kind], tangents, strict=True)
    return total(*(part(*inputs, result, d) for part, d in pairs if d is not None))


@entered(STEP_RULES, "floor", "rint", "floor_divide", "exponent")
def _stepwise(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> None:
    return None


@entered(STEP_RULES, "detached")
def _detached(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> None:
    if step.detail:
        refuse(f"A derivative of what {step.detail} has found", "Take differences of two fits.")


@entered(STEP_RULES, "maximum", "minimum")
def _extreme(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    first, second = map(or_zero, tangents, inputs)
    choices = (second, first) if step.kind == "maximum" else (first, second)
    return np.where(np.isnan(result), result, np.where(inputs[0] < inputs[1], *choices))


@entered(STEP_RULES, "where", "blank")
def _where(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    chosen = inputs[1] if step.kind == "blank" else tangents[1]
    return np.where(inputs[0], *(0 if d is None else d for d in (chosen, tangents[2])))


@entered(STEP_RULES, "complex")
def _complex(step: Step, inputs: Sequence[Any], tangents: Sequence[Any], result: Any) -> Any:
    return from_parts(*map(or_zero, tangents, inputs))
