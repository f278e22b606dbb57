"""The linear systems that the rules solve. They fail no item."""

from __future__ import annotations

from typing import Any

from dasklinalg._frontend.derivatives.rules import outputs_of
from dasklinalg._linalg.operations.conditioning import UNCHECKED


def substituted(a: Any, b: Any, lower: bool, *passes: int, unit_diagonal: bool = False) -> Any:
    options = {"lower": lower, "unit_diagonal": unit_diagonal, "passes": passes or (0,)}
    return outputs_of("substitute", options, a=a, b=b)[0]


def solved(a: Any, b: Any) -> Any:
    """One factorization serves all the directions of a derivative."""
    lu, piv = outputs_of("lu_factor", {"pivot": True}, a=a)
    return outputs_of("lu_solve", {**UNCHECKED, "trans": 0}, lu=lu, piv=piv, b=b)[0]
