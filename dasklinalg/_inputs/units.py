"""Dropping the units of quantities, which is safe only while like entries have one scale."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dasklinalg._inputs.losses import note_loss


def drop_units(units: Sequence[Any]) -> None:
    """Account for the units that were taken off the parts of one operand."""
    distinct = list({str(unit): unit for unit in units}.values())
    for number, unit in enumerate(distinct):
        for earlier in distinct[:number]:
            check_one_scale(earlier, unit)
        if str(unit) not in ("", "dimensionless"):
            note_loss(
                "units are dropped, and the results come from the magnitudes in {}", f"'{unit}'"
            )


def check_one_scale(first: Any, second: Any) -> None:
    """Refuse metres beside kilometres. Metres beside seconds are usual, as in a design matrix."""
    # Astropy's name, pint's and unyt's.
    for name in "is_equivalent", "is_compatible_with", "same_dimensions_as":
        if hasattr(first, name) and hasattr(second, name):
            if getattr(first, name)(second) and first != second:
                raise ValueError(
                    f"an operand mixes the units '{first}' and '{second}', so its magnitudes have "
                    f"no common scale. Convert its parts first, as by .to('{first}')."
                )
            return
