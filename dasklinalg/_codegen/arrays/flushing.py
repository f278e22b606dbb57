"""Finding the items that a library may get wrong if it flushes subnormal singles to zero.

Between 2**-63 and 2**63, a product or quotient of two numbers is normal. So it is enough to find
the values that leave that range, and the zeros of the few steps that can leap over it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import components, from_parts, is_complex, with_ndim
from dasklinalg._common.devices import Array, array_module
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS
from dasklinalg._ir.program import Program

_LEAST, _MOST, _INFINITY = np.array([2.0**-63, 2.0**63, np.inf], np.float32).view(np.int32).tolist()
_MAGNITUDE, _MANTISSA = 2**31 - 1, 2**23 - 1


def _rows(mask: Array) -> Array:
    return mask.reshape(len(mask), -1).any(axis=1)


def _is_extreme(x: Array) -> Array:
    """By the bits, since a comparison would flush."""
    bits = components(x).view(np.int32) & _MAGNITUDE
    return ((bits > 0) & (bits < _LEAST) | (bits > _MOST) & (bits < _INFINITY)).any(axis=1)


def is_scaled(program: Program) -> bool:
    """Whether all its arithmetic is that of a definition, which scales its intermediate values."""
    return program.as_traced.sole_call is not None


def doubts(
    graph: Graph, step: Step, inputs: Sequence[Any], value: Array, is_scaled: bool
) -> list[Array]:
    """Masks of the items in doubt after a step. Of a program that `is_scaled`, few need a look."""
    rounding = KINDS[step.kind].rounding
    if step.dtype.char not in "fF" or rounding == "moved" or not step.size:
        return []
    is_given = step.kind in ("operand", "constant")
    masks = [_is_extreme(value)] if is_given or not is_scaled or step.kind == "matmul" else []
    if rounding == "leaping" and value is not inputs[0]:
        first = with_ndim(inputs[0], value.ndim - 1)
        masks.append(_rows((value == 0) & (first != 0) & array_module(first).isfinite(first)))
    elif step.kind in ("prod", "cumprod"):
        masks.append(_rows(value == 0))
    elif step.kind == "pick" and getattr(graph.steps[step.inputs[0]].detail, "name", "") == "det":
        masks.append((value == 0) & (inputs[0][-1] == 0))
    return masks


def exactly_in_double(x: Array) -> Array:
    if is_complex(x):
        return from_parts(exactly_in_double(x.real), exactly_in_double(x.imag))
    xp = array_module(x)
    bits = xp.ascontiguousarray(x).view(np.int32).reshape(x.shape)
    small = (bits & _MANTISSA) * xp.where(bits < 0, -(2.0**-149), 2.0**-149)
    return xp.where(bits & _MAGNITUDE <= _MANTISSA, small, x.astype(np.float64))
