"""Taking the labels off one operand, and putting them on one result."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from dasklinalg._inputs.encodings import ENCODINGS
from dasklinalg._inputs.forms import as_array, nan_filled


def unlabelled(array: xr.DataArray, batch: list[Hashable], core: list[Hashable]) -> Any:
    """The data with every batch axis in order, and then the core axes."""
    data = as_array(array.variable.transpose(*batch, *core, missing_dims="ignore"))
    if isinstance(data, xr.Variable):
        # It is still in its file, and only dask can add axes to it without reading it.
        data = as_array(data.chunk({dim: "auto" for dim in batch if dim in data.dims}).data)
    return data[(*(slice(None) if dim in array.dims else np.newaxis for dim in batch), ...)]


def decoded(array: xr.DataArray) -> xr.DataArray:
    """Ready for xarray's own arithmetic, which would drop a mask and overlook an encoding."""
    values = as_array(array)
    if isinstance(values, xr.Variable):
        return array
    return array.copy(deep=False, data=nan_filled(values)).drop_attrs(deep=False)


def with_labels(name: str, data: Any, dims: list[Hashable], labels: xr.Dataset) -> xr.DataArray:
    if data.ndim > len(dims):
        data = data[..., 0]  # The residuals of a vector keep a unit axis.
    data = data.copy()  # A plain dask array: xarray refuses to mix one with a subclass.
    sizes = dict(zip(dims, data.shape, strict=True))
    unfit = [dim for dim, length in labels.sizes.items() if sizes.get(dim) != length]
    # A scalar coordinate cannot keep the name of a new dimension.
    clashing = [dim for dim in dims if dim in labels.coords and dim not in labels.dims]
    coords = labels.drop_vars(clashing).drop_dims(unfit).coords
    return xr.DataArray(data, dims=dims, coords=coords, name=name)


def inherited_attributes(sources: list[xr.DataArray]) -> Mapping[Any, Any]:
    if xr.get_options()["keep_attrs"] is not True:
        return {}
    attributes: Mapping[Any, Any] = next((array.attrs for array in sources if array.attrs), {})
    # A reader would apply these to the results.
    return {name: value for name, value in attributes.items() if name not in ENCODINGS}
