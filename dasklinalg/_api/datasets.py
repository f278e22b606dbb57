"""The fields of a labelled result as one Dataset. This needs xarray, which is optional."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import xarray as xr


def as_dataset(fields: Iterable[tuple[str, Any]]) -> xr.Dataset:
    """The names of the fields that lie beside ``info`` begin with ``result.``."""
    variables: dict[Hashable, xr.DataArray] = {}
    attributes = {}
    for name, field in fields:
        if isinstance(field, xr.Dataset):
            for key, array in field.data_vars.items():
                # The only result beside info needs no suffix.
                title = key if name == "result" else f"{key}_{name.removeprefix('result.')}"
                while title in variables:
                    title = f"{title}_"
                variables[title] = array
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
