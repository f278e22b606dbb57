"""The stabilizing solution of a Riccati equation, by doubling with defect correction.

What any ``x`` lacks of the solution solves a Riccati equation too, of the closed loop and the
residual at ``x``. So one loop finds the solution, refines it, and estimates its error by the last
correction. From zero, doubling misses an unstable mode that ``q`` does not see, and cannot begin
if ``r`` is singular. From a definite start it does neither, so that comes next.

Where continuous control is very cheap, the rounding errors of ``b @ inv(r) @ b.H`` swamp the states
that no input acts on. So both starts are tried again in a basis where that has exact zeros there.

A large discrete ``a`` makes ``x`` far larger in some directions than in others, whose share of the
residual is then lost to rounding. So there the later tries take those directions for their axes.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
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
_MOST_CORRECTIONS, _MOST_BALANCING_STEPS, _MOST_DISCRETE_TRIES = 8, 40, 6
#: Beside the terms of the equation that are not linear in x.
_SMALL_RESIDUAL, _ROUNDING = 2.0**-36, 2.0**-42
#: It keeps a shift from the poles, and a start from cancelling a round entry of an indefinite r.
_MARGIN = 2**0.25
#: Of a discrete solution: no other basis is worth trying.
_SMALL_ERROR = 2.0**-36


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
    """The last finite ``x``, whether it is the solution, and its last correction."""
    least_change = largest_part(equation.q) * _ROUNDING

    def corrected(x: Any, defect: Defect, last: Any) -> list[Any]:
        found = _correction(equation, defect, basis, is_turned)
        change = largest_part(found.x)
        x = np.where(np.isfinite(change), x + found.x, x)
        if equation.is_discrete:
            # A change that is small beside x may still be large in the weight of some input.
            of_weight = abs((defect.reach.T * found.x).sum())
            change = np.maximum(change, of_weight * largest_part(x))
        return [x, change, change * 2 >= last, found.is_stable, found.is_bounded]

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
    _, is_solved, x, change, *_ = iterate(_MOST_CORRECTIONS + 1, step, state)
    return [x, is_solved, change]


def _start(equation: Equation, number: Any) -> Any:
    """Zero and a definite one take turns."""
    n, size = len(equation.a), _likely_size(equation) * _MARGIN
    return times_real(identity(n, n, equation.a.dtype), np.where(number % 2 == 1, size, 0))


def _continuous_solution(equation: Equation) -> list[Any]:
    basis = None
    if len(equation.r) < len(equation.a):
        basis = call(QR, {"mode": "complete", **AMONG_MANY}, a=equation.b)[0]

    def attempt(number: Any, x: Any, is_solved: Any) -> list[Any]:
        x, is_solved, _ = _refined(equation, _start(equation, number), basis, number >= 2)
        return [~is_solved, number + 1, x, is_solved]

    state = [literal(0, np.float64), np.zeros_like(equation.a), literal(False, bool)]
    return iterate(2 if basis is None else 4, attempt, state)[1:]


def _turned(equation: Equation, x: Any) -> list[Any]:
    """A basis in which ``x`` is graded, and the operands in it, with the inputs graded as well."""
    a, b, q, r, s, _ = equation
    n, options = len(a), {"mode": "complete", "pivoting": True, **AMONG_MANY}
    states, inputs = (call(QR, options, a=y)[0] for y in (x, r + adjoint(b) @ x @ b))
    # They share their products, each of which takes long to compile.
    square = np.concatenate([a, q]) @ states
    oblong = np.concatenate([r, b] if s is None else [r, b, s]) @ inputs
    r, oblong = adjoint(inputs) @ oblong[: len(r)], oblong[len(r) :]
    parts = [square[:n], square[n:], oblong[:n]] + ([] if s is None else [oblong[n:]])
    both = adjoint(states) @ np.concatenate(parts, axis=1)
    a, q, b, s = np.split(both, [n, 2 * n, 2 * n + len(r)], axis=1)
    return [states, a, b, q, r] + ([s] if s.size else [])


def _discrete_solution(equation: Equation) -> list[Any]:
    """That of the try with the least error, and whether that is tolerable."""
    a, b, q, r, s, _ = equation
    unit = identity(len(a), len(a), a.dtype)
    given = [unit, a, b, q, r] + ([] if s is None else [s])

    def turned_back(x: Any, basis: Any, last: Any, error: Any) -> list[Any]:
        """Turning rounds the operands, so the last try must confirm that this decides nothing.

        Both may still agree on an input that reaches a mode by rounding alone.
        """
        x = hermitian_part(basis @ x @ adjoint(basis))
        cancellation = (abs(x).max(axis=0) * abs(b).max(axis=1)).max() / largest_part(x @ b)
        doubt = np.fmax(largest_part(x - last) / largest_part(x), cancellation * DOUBLE_EPS)
        return [x, np.maximum(error, doubt)]

    def attempt(number: Any, last: Any, best: Any, least_error: Any) -> list[Any]:
        is_turned = number >= 2
        basis, *terms = branch(is_turned, lambda: _turned(equation, last), given)
        own = equation._replace(**dict(zip("abqrs", terms, strict=False)))
        x, is_solved, change = _refined(own, _start(own, number), None, False)
        found = [x, np.where(change == 0, 0, np.fmin(change / largest_part(x), TOLERABLE))]
        x, error = branch(is_turned, lambda: turned_back(found[0], basis, last, found[1]), found)
        is_better = is_solved & (error <= least_error)
        best, least_error = np.where(is_better, x, best), np.where(is_better, error, least_error)
        return [least_error > _SMALL_ERROR, number + 1, x, best, least_error]

    state = [literal(0, np.float64), unit, unit, literal(math.inf, np.float64)]
    *_, x, error = iterate(_MOST_DISCRETE_TRIES, attempt, state)
    return [x, error <= TOLERABLE]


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

    x, is_solved = (_discrete_solution if is_discrete else _continuous_solution)(equation)
    return ldexp(x, -down - states), is_solved
