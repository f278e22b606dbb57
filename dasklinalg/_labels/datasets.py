"""Datasets as the data of a fit, and as the form of a result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import xarray as xr

from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg._labels.projections import projections_as_coordinates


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
        raise ValueError(f"{function}: no variable of b has the dimension {rows!r}")
    attributes = data.attrs if xr.get_options()["keep_attrs"] is True else {}
    fields = zip(*map(unpacked, fits.values()), strict=True)
    datasets = (_merged(dict(zip(fits, arrays, strict=True)), attributes) for arrays in fields)
    return with_arrays(next(iter(fits.values())), datasets)


def as_dataset(fields: Mapping[str, Any]) -> xr.Dataset:
    variables: dict[Hashable, xr.DataArray] = {}
    attributes = {}
    for name, field in fields.items():
        if isinstance(field, xr.Dataset):
            variables |= {f"{key}_{name}": array for key, array in field.data_vars.items()}
            attributes = field.attrs
        elif isinstance(field, xr.DataArray):
            variables[field.name] = field
        else:
            raise TypeError(
                "to_dataset needs named dimensions: call the function of dasklinalg.xarray"
            )
    return _merged(variables, attributes)


def _merged(
    variables: Mapping[Hashable, xr.DataArray], attributes: Mapping[Any, Any]
) -> xr.Dataset:
    # All have their coordinates from the same operands, and comparing lazy ones would compute them.
    named = [array.rename(name) for name, array in variables.items()]
    merged = xr.merge(named, compat="override", join="outer", combine_attrs="override")
    merged.attrs = dict(attributes)
    return merged
