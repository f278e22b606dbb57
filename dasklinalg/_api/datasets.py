"""The fields of a labelled result as one Dataset. This needs xarray, which is optional."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr


def as_dataset(fields: Mapping[str, Any]) -> xr.Dataset:
    variables: dict[Hashable, xr.DataArray] = {}
    attributes = {}
    for name, field in fields.items():
        if isinstance(field, xr.Dataset):
            # The named outputs of a vectorized function lie beside info, and need no suffix.
            variables |= {
                key if name == "result" else f"{key}_{name}": array
                for key, array in field.data_vars.items()
            }
            attributes = field.attrs
        elif isinstance(field, xr.DataArray):
            variables[field.name] = field
        else:
            raise TypeError(
                "to_dataset needs named dimensions: call the function of dasklinalg.xarray"
            )
    return merged(variables, attributes)


def merged(variables: Mapping[Hashable, xr.DataArray], attributes: Mapping[Any, Any]) -> xr.Dataset:
    # All have their coordinates from the same operands, and comparing lazy ones would compute them.
    named = [array.to_dataset(name=name) for name, array in variables.items()]
    dataset = xr.merge(named, compat="override", join="outer", combine_attrs="override")
    dataset.attrs = dict(attributes)
    return dataset
