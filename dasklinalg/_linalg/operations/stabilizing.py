"""The stabilizing solution of a Riccati equation, by doubling with defect correction.

What any ``x`` lacks of the solution solves a Riccati equation too, of the closed loop and the
residual at ``x``. So one loop finds the solution, refines it, and estimates its error by the last
correction. From zero, doubling misses an unstable mode that ``q`` does not see, and cannot begin
if ``r`` is singular. From a definite start it does neither, so that comes next.

Where continuous control is very cheap, the rounding errors of ``b @ inv(r) @ b.H`` swamp the states
that no input acts on. So both starts are tried again in a basis where that has exact zeros there.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, literal, positions
from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp, times_real
from dasklinalg._frontend.tracers.loops import branch, iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.costs import AMONG_MANY
from dasklinalg._linalg.operations.conditioning import one_norm
from dasklinalg._linalg.operations.decompositions import QR
from dasklinalg._linalg.operations.doubling import (
    NEGLIGIBLE,
    TOLERABLE,
    Doubled,
    cayley,
    doubled,
    hermitian_part,
    solved,
)

#: After more, rounding errors alone would move a pole from the boundary to one side of it.
_MOST_DOUBLINGS = 50
#: Each solution is corrected, so it needs only two thirds of its digits.
_SMALL_POWER = 2.0**-18
_MOST_CORRECTIONS, _MOST_BALANCING_STEPS = 8, 40
#: Beside the terms of the equation that are not linear in x.
_SMALL_RESIDUAL, _ROUNDING = 2.0**-36, 2.0**-42
#: It keeps a shift from the poles, and a start from cancelling a round entry of an indefinite r.
_MARGIN = 2**0.25


class Equation(NamedTuple):
    """In double precision, without ``e``. ``q`` and ``r`` are Hermitian, and ``s`` may be None."""

    a: Any
    b: Any
    q: Any
    r: Any
    s: Any
    is_discrete: bool


class Defect(NamedTuple):
    """The equation of the correction at some ``x``."""

    gain: Any
    closed_loop: Any
    reach: Any
    residual: Any
    #: Of the terms that are not linear in x. A huge x that solves nothing does not inflate it.
    scale: Any


def defect_of(equation: Equation, x: Any) -> Defect:
    a, b, q, r, s, is_discrete = equation
    coupling, weight = adjoint(b) @ x, r
    if is_discrete:
        coupling, weight = coupling @ a, r + coupling @ b
    coupling = coupling if s is None else coupling + adjoint(s)
    gain, weighted = solved(weight, coupling, adjoint(b))
    closed = a - b @ gain
    if is_discrete:
        # In terms of the closed loop. Those of an unstable a are far larger than x, and cancel.
        linear, cost = adjoint(closed) @ (x @ closed) - x, adjoint(gain) @ r
        cost = (cost if s is None else cost - times_real(s, 2)) @ gain
    else:
        linear, cost = times_real(x @ a, 2), -adjoint(coupling) @ gain
    residual, scale = hermitian_part(linear + cost + q), largest_part(q) + largest_part(cost)
    return Defect(gain, closed, b @ weighted, residual, scale)


def _correction(equation: Equation, defect: Defect, basis: Any, is_turned: Any) -> Doubled:
    """If it ``is_turned``, it is found in the basis, whose first vectors span the inputs."""

    def turned() -> list[Any]:
        a, g, h = (adjoint(basis) @ x @ basis for x in terms)
        is_reached = positions(len(a)) < constant(len(equation.r), np.int32)
        return [a, np.where(is_reached[:, None] & is_reached, g, 0), h]

    terms = [defect.closed_loop, defect.reach, defect.residual]
    a, g, h = terms if basis is None else branch(is_turned, turned, terms)
    if not equation.is_discrete:
        size = one_norm(a) + np.sqrt(largest_part(g)) * np.sqrt(largest_part(h))
        a, g, h = cayley(a, g, h, np.where(size > 0, size * _MARGIN, 1))
    found = doubled(a, g, h, _SMALL_POWER, _MOST_DOUBLINGS)
    if basis is None:
        return found
    (x,) = branch(is_turned, lambda: [hermitian_part(basis @ found.x @ adjoint(basis))], [found.x])
    return found._replace(x=x)


def _refined(equation: Equation, start: Any, basis: Any, is_turned: Any) -> list[Any]:
    """The last ``x``, and whether it is the solution."""
    least_change = largest_part(equation.q) * _ROUNDING

    def corrected(x: Any, defect: Defect, last: Any) -> list[Any]:
        found = _correction(equation, defect, basis, is_turned)
        change = largest_part(found.x)
        return [x + found.x, change, change * 2 >= last, found.is_stable, found.is_bounded]

    def step(count: Any, is_solved: Any, *state: Any) -> list[Any]:
        x, change, has_stalled, is_stable, is_bounded = state
        defect, size = defect_of(equation, x), largest_part(x)
        # Where s cancels q, the solution is zero, and x is all rounding.
        rate = 1 if equation.is_discrete else largest_part(defect.closed_loop)
        is_near = (change <= size * TOLERABLE) | (change * rate <= least_change)
        # With a pole on the boundary, doubling has no end, and the residual must tell.
        is_exact = largest_part(defect.residual) <= defect.scale * _SMALL_RESIDUAL
        is_good = is_near & (is_stable | (is_bounded & is_exact))
        has_ended = has_stalled | (change <= size * NEGLIGIBLE) | (count == _MOST_CORRECTIONS)
        is_solved = is_good & has_ended & np.isfinite(size)
        has_hope = is_bounded & (is_stable | is_near | (count < 2))
        goes_on = ~is_solved & has_hope & (count < _MOST_CORRECTIONS)
        found = branch(goes_on, lambda: corrected(x, defect, change), state)
        return [goes_on, count + 1, is_solved, *found]

    no, unknown = literal(False, bool), literal(math.inf, np.float64)
    state = [literal(0, np.float64), no, start, unknown, no, no, ~no]
    _, is_solved, x, *_ = iterate(_MOST_CORRECTIONS + 1, step, state)
    return [x, is_solved]


def _input_exponents(equation: Equation) -> Any:
    """Of the units in which each input costs about 1."""
    costs = abs(equation.r).max(axis=0)
    costs = np.where(equation.r.diagonal() != 0, abs(equation.r.diagonal()), costs)
    if equation.is_discrete:
        costs = costs + (abs(equation.b) * (abs(equation.q) @ abs(equation.b))).sum(axis=0)
    return np.where(costs > 0, np.floor(exponent_of(costs) / 2), 0)


def _state_exponents(a: Any, b: Any, q: Any) -> Any:
    """Of the units that balance the Hamiltonian matrix and keep its structure, after Benner.

    It is Osborne's iteration on these magnitudes, with half steps, as all states move at once.
    """

    def step(exponents: Any, a: Any, b: Any, q: Any) -> list[Any]:
        rows, columns = a.sum(axis=1) + b @ b.sum(axis=0), a.sum(axis=0) + q.sum(axis=0)
        change = np.trunc((exponent_of(rows) - exponent_of(columns)) / 4)
        change = np.where((rows > 0) & (columns > 0), change, 0)
        down = change[:, None]
        scaled = ldexp(a, change - down), ldexp(b, -down), ldexp(q, change + down)
        return [(change != 0).any(), exponents + change, *scaled]

    return iterate(_MOST_BALANCING_STEPS, step, [np.zeros_like(a[0]), a, b, q])[0]


def _likely_size(equation: Equation) -> Any:
    """Of the solution, from the scalar equation of the norms, with inputs that cost 1."""
    a, b, q = map(largest_part, equation[:3])
    b = np.where(b > 0, b, 1)
    return q + 1 / b / b if equation.is_discrete else (a / b + np.sqrt(q)) / b


def stabilizing_solution(equation: Equation, balances: bool) -> tuple[Any, Any]:
    """The solution, and whether there is one."""
    a, b, q, r, s, is_discrete = equation
    inputs, states = _input_exponents(equation), np.zeros_like(a[0].real)
    if balances:
        states = _state_exponents(abs(a), ldexp(abs(b), -inputs), abs(q))
    down = states[:, None]
    equation = Equation(
        *(ldexp(a, states - down), ldexp(b, -down - inputs), ldexp(q, down + states)),
        ldexp(r, -inputs[:, None] - inputs),
        None if s is None else ldexp(s, down - inputs),
        is_discrete,
    )

    size, basis = _likely_size(equation) * _MARGIN, None
    if not is_discrete and len(r) < len(a):
        basis = call(QR, {"mode": "complete", **AMONG_MANY}, a=equation.b)[0]

    def attempt(number: Any, x: Any, is_solved: Any) -> list[Any]:
        start = times_real(identity(len(a), len(a), a.dtype), size * (number % 2))
        x, is_solved = _refined(equation, start, basis, number >= 2)
        return [~is_solved, number + 1, x, is_solved]

    state = [literal(0, np.float64), np.zeros_like(a), literal(False, bool)]
    _, x, is_solved = iterate(2 if basis is None else 4, attempt, state, np.isfinite(size))
    return ldexp(x, -down - states), is_solved
