"""Fill values and packing, as the attributes of a variable declare them by the CF conventions."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._inputs.losses import note_loss

FILLS = ("_FillValue", "missing_value")
PACKING = ("scale_factor", "add_offset")


@dataclass(frozen=True)
class Encoding:
    fills: tuple[float, ...] = ()
    scale_factor: float = 1.0
    add_offset: float = 0.0

    @classmethod
    def of(cls, attributes: Mapping[str, Any], names: tuple[str, ...]) -> Encoding:
        """What the attributes of these names declare."""
        found = _in_effect(attributes, names)
        fills = tuple(fill for name in FILLS for fill in found.get(name, ()))
        return cls(fills, **{name: found[name][0] for name in PACKING if name in found})

    @property
    def is_packed(self) -> bool:
        return (self.scale_factor, self.add_offset) != (1, 0)

    def decoded(self, raw: Any) -> Any:
        values = raw
        if self.is_packed:
            values = raw.astype(np.float64) * self.scale_factor + self.add_offset
        if not self.fills:
            return values
        # A float32 variable may have a float64 attribute, and then holds its rounded value.
        with np.errstate(over="ignore"):
            fills = np.array(self.fills, raw.dtype if raw.dtype.kind == "f" else None)
        return np.ma.array(values, mask=np.isin(raw, fills))


def note_unapplied(attributes: Mapping[str, Any], names: tuple[str, ...]) -> None:
    """Have the call warn of those of these attributes that would change the numbers."""
    for name, numbers in _in_effect(attributes, names).items():
        note_loss(
            "the numbers are taken as they are, in spite of the attribute {}. If they are still "
            "encoded, decode them, as xarray.open_dataset and xarray.decode_cf do",
            f"{name}={numbers[0]}",
        )


def _in_effect(attributes: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, list[float]]:
    found = {}
    for name in names:
        if name in attributes:
            neutral = {"scale_factor": 1, "add_offset": 0}.get(name)
            numbers = map(_number, np.ravel(attributes[name]).tolist())
            found[name] = [n for n in numbers if not np.isnan(n) and n != neutral]
    return {name: numbers for name, numbers in found.items() if numbers}


def _number(value: Any) -> Any:
    """The number that an attribute stands for, or NaN."""
    if isinstance(value, int | float | complex):
        return value
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9+/]{11}=", value):
        # This is how xarray writes a fill value to zarr, whose JSON could not hold NaN.
        return float(np.frombuffer(base64.b64decode(value), "<f8")[0])
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan
