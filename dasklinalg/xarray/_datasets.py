"""Datasets as the data of a fit."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import xarray as xr

from dasklinalg._api.datasets import merged
from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg.xarray._projections import projections_as_coordinates


def for_each_variable(
    function: str, data: xr.Dataset, rows: Hashable, fit: Callable[[xr.DataArray], Any]
) -> Any:
    """A result whose fields are Datasets. As in ``polyfit``, variables without rows are skipped."""
    fits = {}
    for name, variable in projections_as_coordinates(data).data_vars.items():
        if rows not in variable.dims:
            continue
        try:
            fits[name] = fit(variable)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is about the variable {name!r} of the Dataset.")
            raise
    if not fits:
        raise ValueError(f"{function}: no variable of the data has the dimension {rows!r}")
    attributes = data.attrs if xr.get_options()["keep_attrs"] is True else {}
    fields = zip(*map(unpacked, fits.values()), strict=True)
    datasets = (merged(dict(zip(fits, arrays, strict=True)), attributes) for arrays in fields)
    return with_arrays(next(iter(fits.values())), datasets)
