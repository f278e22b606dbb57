"""The derivatives of the Lyapunov and Riccati equations. Each solves a Lyapunov equation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from dasklinalg._frontend.derivatives.rules import CALL_RULES, or_zero, outputs_of, total
from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._ir.operations import Options
from dasklinalg._linalg.operations.doubling import hermitian_part
from dasklinalg._linalg.operations.riccati import from_standard_form, standard_form
from dasklinalg._linalg.operations.stabilizing import defect_of


def _balancing(is_discrete: bool, a: Any, excess: Any) -> Any:
    """The change of the solution that makes up for an excess beside the terms with ``a``."""
    name = "solve_discrete_lyapunov" if is_discrete else "solve_continuous_lyapunov"
    return outputs_of(name, {"is_single": False}, a=a, q=excess if is_discrete else -excess)[0]


def _lyapunov(
    is_discrete: bool, options: Options, outputs: Sequence[Any], *given: Any
) -> list[Any]:
    (x,), (a, _, da, dq) = outputs, given
    excess = dq if is_discrete or dq is None else -dq
    if da is not None:
        left, right = (a @ x, x @ adjoint(a)) if is_discrete else (x, x)
        excess = total(excess, da @ right + left @ adjoint(da))
    return [_balancing(is_discrete, a, excess)]


def _riccati(is_discrete: bool, options: Options, outputs: Sequence[Any], *given: Any) -> list[Any]:
    """The gain is optimal, so its own change has no effect. ``cross`` is half of a sum."""
    names, (x,) = "abqr" + "e" * options["has_e"] + "s", outputs
    values, tangents = given[: len(given) // 2], given[len(given) // 2 :]
    a, b, q, r = values[:4]
    e, s = map(dict(zip(names, values, strict=False)).get, "es")
    slopes = dict(zip(names, map(or_zero, tangents, values), strict=False))
    mass = identity(len(a), len(a), a.dtype) if e is None else e
    defect = defect_of(standard_form(is_discrete, a, b, q, r, e, s), adjoint(mass) @ x @ mass)
    gain, closed = defect.gain, a - b @ defect.gain
    cross = adjoint(slopes["a"] - slopes["b"] @ gain) @ x @ (closed if is_discrete else mass)
    if e is not None:
        cross = cross + adjoint(slopes["e"]) @ x @ (-e if is_discrete else closed)
    if s is not None:
        cross = cross - slopes["s"] @ gain
    excess = hermitian_part(2 * cross + slopes["q"] + adjoint(gain) @ slopes["r"] @ gain)
    return [from_standard_form(_balancing(is_discrete, adjoint(defect.closed_loop), excess), e)]


for _time, _is_discrete in ("continuous", False), ("discrete", True):
    CALL_RULES[f"solve_{_time}_lyapunov"] = functools.partial(_lyapunov, _is_discrete)
    CALL_RULES[f"solve_{_time}_are"] = functools.partial(_riccati, _is_discrete)
