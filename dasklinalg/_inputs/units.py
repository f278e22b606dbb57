"""Quantities. A call computes with their magnitudes, and refuses where that would be wrong."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from dasklinalg._common.contexts import setting

_met: ContextVar[list[Any] | None] = ContextVar("units", default=None)


@contextlib.contextmanager
def collecting_units() -> Iterator[list[Any]]:
    """Those that are taken off arrays meanwhile. An enclosing collection gets them too."""
    units: list[Any] = []
    with setting(_met, units):
        yield units
    if (enclosing := _met.get()) is not None:
        enclosing += units


def is_real_unit(unit: Any) -> bool:
    return unit is not None and str(unit) not in ("", "dimensionless")


def _distinct(units: Iterable[Any]) -> list[Any]:
    return list({str(unit): unit for unit in units}.values())


def drop_units(units: Sequence[Any]) -> None:
    """Account for the units that were taken off the parts of one operand."""
    units = _distinct(units)
    _check_scales(units, "an operand")
    if (met := _met.get()) is not None:
        met += units


def _check_scales(units: Sequence[Any], holder: str) -> None:
    for first, second in itertools.combinations(units, 2):
        check_one_scale(first, second, holder)


def check_one_scale(first: Any, second: Any, holder: str = "an operand") -> None:
    """Refuse metres beside kilometres. Metres beside seconds are usual, as in a design matrix."""
    # Astropy's name, pint's and unyt's.
    for name in "is_equivalent", "is_compatible_with", "same_dimensions_as":
        if hasattr(first, name) and hasattr(second, name):
            if getattr(first, name)(second) and first != second:
                raise ValueError(
                    f"{holder} mixes the units '{first}' and '{second}', so its magnitudes have "
                    f"no common scale. Convert them first, as by .to('{first}')."
                )
            return


def check_operands(function: str, units: Mapping[str, Sequence[Any]]) -> None:
    """For one operation, whose results are then in the units that follow from its operands'."""
    _check_scales(_distinct(itertools.chain(*units.values())), f"the call of {function}")
    for name in ("rcond", "rtol", "t", *["a"] * (function == "expm")):
        for unit in filter(is_real_unit, units.get(name, ())):
            raise ValueError(
                f"{function}: {name} must be a pure number, but is in '{unit}'. Convert it, as by "
                ".to(''), or pass its magnitude."
            )
    of_matrix = [str(unit) for unit in _distinct(units.get("a", ()))]
    for unit in filter(is_real_unit, units.get("tol", ())):
        if of_matrix != [str(unit)]:
            raise ValueError(
                f"{function}: tol is in '{unit}', but a is not. Give both one unit, as by .to(), "
                "or pass their magnitudes."
            )


def _in_base_units(unit: Any) -> tuple[float, str]:
    """The size of a unit, and what it is made of."""
    # Astropy's name, pint's and unyt's.
    for name in "decompose", "to_base_units", "in_mks":
        if hasattr(one := 1 * unit, name):
            base = getattr(one, name)()
            if hasattr(base, "magnitude"):
                return float(base.magnitude), str(base.units)
            return float(base.value), str(getattr(base, "unit", None) or getattr(base, "units", ""))
    return math.nan, str(unit)


def check_arithmetic(function: str, units: Sequence[Any]) -> None:
    """For a user's function, which may add, compare and take sines.

    That is right of magnitudes in base units. It is also right in a lone unit, unless that is a
    multiple of a pure number or of an angle.
    """
    units = _distinct(filter(is_real_unit, units))
    for unit in units:
        size, base = _in_base_units(unit)
        is_alone = len(units) == 1 and is_real_unit(base) and "rad" not in base
        if not (is_alone or math.isclose(size, 1)):
            raise ValueError(
                f"{function} computes with magnitudes, which would be wrong in "
                f"{', '.join(repr(str(unit)) for unit in units)}. Convert its quantities to base "
                "units, by .decompose() with astropy or .to_base_units() with pint, or pass the "
                "magnitudes that it expects."
            )
    _check_scales(units, f"the call of {function}")
