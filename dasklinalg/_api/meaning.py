"""Checks that a call's numbers still mean the same once their units and labels are taken off."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from dasklinalg._api.call import Call
from dasklinalg._inputs.forms import units_of
from dasklinalg._inputs.labels import check_pairing
from dasklinalg._inputs.units import check_operands
from dasklinalg._ir.operations import Operation

#: The operands that arguments of another name hold.
PAIRS = {"lu_and_piv": ("lu", "piv"), "c_and_lower": ("c", "lower"), "c_or_cr": ("c", "r")}

#: Of the functions of square matrices, these give the same by label in any order of the columns, or
#: take factors whose order has been settled.
_ANY_ORDER = ("solve", "inv", "lu_solve", "cho_solve", "solve_triangular")


def reads_a_part(arguments: Mapping[str, Any]) -> bool:
    """Whether an option has it read only some entries, which their places choose."""
    has_structure = arguments.get("assume_a") not in (None, "general", "gen", "banded")
    return has_structure or bool(arguments.get("hermitian"))


def pairs_rows_with_columns(
    function: str, operation: Operation[Any], arguments: Mapping[str, Any]
) -> bool:
    is_square = operation.operands[0].axes == "nn"
    return reads_a_part(arguments) or (is_square and function not in _ANY_ORDER)


def as_pair(key: str, value: Any) -> Any:
    """The column of a Toeplitz matrix may come alone."""
    return (value, None) if key == "c_or_cr" and not isinstance(value, tuple) else value


def named_arguments(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    arguments = inspect.signature(function).bind(*args, **kwargs).arguments
    for key in arguments.keys() & PAIRS:
        arguments.update(zip(PAIRS[key], as_pair(key, arguments.pop(key)), strict=True))
    return arguments


def check_units(function: str, arguments: Mapping[str, Any]) -> None:
    check_operands(function, {name: units_of(value) for name, value in arguments.items()})


def check_labels(function: str, call: Call, arguments: Mapping[str, Any]) -> None:
    is_symmetric = pairs_rows_with_columns(function, call.operation, arguments)
    has_rows_of_square = call.operands[0].axes == "nn" and not call.options.get("trans")
    operands = []
    for field, _, visible in call.operands:
        axes = "".join(visible)
        if is_symmetric:
            axes = axes.replace("m", "n")
        elif axes == "nn" or (field.name == "b" and has_rows_of_square):
            axes = axes.replace("n", "m", 1)
        if not field.holds_pivots:
            operands.append((field.name, arguments.get(field.name), axes))
    check_pairing(function, operands)
