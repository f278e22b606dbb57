"""Datasets as operands, which are taken variable by variable."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import xarray as xr

from dasklinalg._api.datasets import merged
from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg.xarray._projections import projections_as_coordinates


def for_each_variable(
    function: str, data: xr.Dataset, core: Sequence[Hashable], call: Callable[[xr.DataArray], Any]
) -> Any:
    """A result whose fields are Datasets.

    As in ``polyfit``, variables that lack a core dimension are skipped.
    """
    results, bounds = {}, _cell_bounds(data)
    for name, variable in projections_as_coordinates(data).data_vars.items():
        if name in bounds or not set(core) <= set(variable.dims):
            continue
        try:
            results[name] = call(variable)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is about the variable {name!r} of the Dataset.")
            raise
    if not results:
        wanted = f"the dimension {core[0]!r}" if len(core) == 1 else f"the dimensions {list(core)}"
        raise ValueError(
            f"{function}: no variable of the data has {wanted}. "
            f"The Dataset has the dimensions {list(data.sizes)}."
        )
    attributes = data.attrs if xr.get_options()["keep_attrs"] is True else {}
    arrays = [unpacked(result) for result in results.values()]
    # A variable with the name of a new dimension would become its coordinate.
    dims = {dim for own in arrays for array in own for dim in array.dims}
    names = list(results)
    for place, name in enumerate(results):
        while name in dims or name in names[:place] + names[place + 1 :]:
            name = names[place] = f"{function}_{name}"
    fields = zip(*arrays, strict=True)
    datasets = (merged(dict(zip(names, field, strict=True)), attributes) for field in fields)
    return with_arrays(next(iter(results.values())), datasets)


def variable_of(function: str, key: str, data: xr.Dataset, name: Hashable) -> xr.DataArray:
    """Of a further Dataset, the partner of a variable of the first."""
    if name not in data.data_vars:
        raise ValueError(
            f"{function}: {key} has no variable {name!r}, and Datasets are paired by the names of "
            "their variables. Select the same variables of each, or pass a DataArray for all."
        )
    return projections_as_coordinates(data)[name]


def _cell_bounds(data: xr.Dataset) -> set[Hashable]:
    """Variables such as ``time_bnds``, which describe a coordinate and are no data."""
    links = (x.attrs.get(key) for x in data.variables.values() for key in ("bounds", "climatology"))
    return {link for link in links if isinstance(link, str)}
