"""The link from a raster to its map projection, which is no less true of a result."""

from __future__ import annotations

from collections.abc import Iterable

import xarray as xr

_LINK = "grid_mapping"


def with_projection(result: xr.DataArray, sources: Iterable[xr.DataArray]) -> xr.DataArray:
    """Changes the result. The link is an attribute or, once decoded, part of the encoding."""
    for source in sources:
        for place in "attrs", "encoding":
            if _LINK in getattr(source, place):
                getattr(result, place)[_LINK] = getattr(source, place)[_LINK]
                return result
    return result


def projections_as_coordinates(data: xr.Dataset) -> xr.Dataset:
    """So that each variable takes its own along."""
    links = (x.attrs.get(_LINK, x.encoding.get(_LINK, "")) for x in data.data_vars.values())
    # The long form is "crs: x y other_crs: lat lon".
    names = {word.rstrip(":") for link in links for word in str(link).split()}
    return data.set_coords([name for name in data.data_vars if name in names])
