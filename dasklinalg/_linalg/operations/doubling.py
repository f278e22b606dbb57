"""The doubling algorithm, which the Lyapunov and the Riccati equations share.

It solves ``x = h + a.H @ x @ inv(I + g @ x) @ a``. Each step doubles the horizon of that recursion,
with products and one small system, so all lanes do the same. Without ``g`` it is Smith's squared
iteration, and with it the structure-preserving one of Chu, Fan, Lin and Wang.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.elementwise import over_real, times_real
from dasklinalg._frontend.tracers.loops import iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.costs import AMONG_MANY
from dasklinalg._linalg.operations.conditioning import UNCHECKED
from dasklinalg._linalg.operations.solvers import INV, SOLVE

#: Of a correction, beside the solution: one that leaves nothing to correct, and the largest that
#: may be put down to the equation's condition.
NEGLIGIBLE, TOLERABLE = 2.0**-30, 2.0**-13
#: Poles on the boundary make the powers grow like a polynomial, which stays below this.
_DIVERGED = 2.0**200
_OPTIONS = {**UNCHECKED, **AMONG_MANY}


def in_double(x: Any) -> Any:
    return None if x is None else lifted(x, np.promote_types(x.dtype, np.float64))


def hermitian_part(a: Any) -> Any:
    half = times_real(a, 0.5)
    return half + adjoint(half)


def inverse(a: Any) -> Any:
    """NaN for a zero pivot."""
    return call(INV, _OPTIONS, "settled", a=a)[0]


def solved(a: Any, *sides: Any) -> list[Any]:
    """For each right side, with one factorization. NaN for a zero pivot."""
    x = call(SOLVE, _OPTIONS, "settled", a=a, b=np.concatenate(sides, axis=1))[0]
    return np.split(x, len(sides), axis=1)


def cayley(a: Any, g: Any, h: Any, shift: Any) -> tuple[Any, Any, Any]:
    """The discrete form of ``a.H @ x + x @ a - x @ g @ x + h = 0``, with the same solution.

    A pole ``p`` becomes ``(p + shift) / (p - shift)``, so a positive shift keeps it stable.
    """
    unit = identity(len(a), len(a), a.dtype)
    a, h = over_real(a, shift) - unit, over_real(h, shift)
    first = second = inverse(a)
    if g is not None:
        reach = first @ over_real(g, shift)
        second = inverse(a + adjoint(h @ reach))
        g = times_real(reach @ adjoint(second), 2)
    return unit + times_real(second, 2), g, times_real(adjoint(second) @ h @ first, 2)


class Doubled(NamedTuple):
    x: Any
    #: Whether the powers of the closed loop vanish, which shows that it is stable.
    is_stable: Any
    #: Whether they do not grow exponentially, which shows that no pole is beyond the boundary.
    is_bounded: Any


def doubled(a: Any, g: Any, h: Any, tolerance: float, most_steps: int) -> Doubled:
    """What is left out of ``x`` goes with the square of the ``tolerance``."""

    def step(size: Any, a: Any, h: Any, g: Any = None) -> list[Any]:
        if g is None:
            state = [a @ a, h + adjoint(a) @ (h @ a)]
        else:
            closed, reach = solved(identity(len(a), len(a), a.dtype) + g @ h, a, g)
            state = [
                a @ closed,
                hermitian_part(h + adjoint(a) @ (h @ closed)),
                hermitian_part(g + a @ reach @ adjoint(a)),
            ]
        size = largest_part(state[0])
        return [(size > tolerance) & (size < _DIVERGED), size, *state]

    state = [largest_part(a), a, h] + ([] if g is None else [g])
    size, _, x, *_ = iterate(most_steps, step, state)
    return Doubled(x, size <= tolerance, size < _DIVERGED)
