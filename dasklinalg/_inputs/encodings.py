"""Fill values, packing and valid ranges, as attributes declare them by the CF conventions."""

from __future__ import annotations

import base64
import functools
import math
import warnings
from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np

from dasklinalg._common.dtypes import common_dtype
from dasklinalg._common.parcels import Parcel
from dasklinalg._inputs.wrappers import plain_block

FILLS = ("_FillValue", "missing_value")
PACKING = ("scale_factor", "add_offset", "_Unsigned")
RANGES = ("valid_range", "valid_min", "valid_max")
ENCODINGS = FILLS + PACKING + RANGES

_NEUTRAL = {"scale_factor": 1, "add_offset": 0}


def in_effect(attributes: Mapping[Any, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these attributes that change the numbers, in the forms that xarray knows."""
    found: dict[str, Any] = {}
    for name in (name for name in names if name in attributes):
        values = np.ravel(attributes[name])
        if name == "_Unsigned":
            found |= {name: "true"} if values.astype(str)[0].lower() == "true" else {}
            continue
        if values.dtype.kind not in "iufc":
            values = np.array([_number(text) for text in values.astype(str)])
        if name in _NEUTRAL and values.size and values[0] != _NEUTRAL[name]:
            # In single precision, a large offset would take all the digits.
            found[name] = np.float64(values[0])
        elif name not in _NEUTRAL and not np.isnan(values).all():
            found[name] = values
    return found


def _number(text: str) -> float:
    if len(text) == 12 and text.endswith("="):
        # This is how xarray writes a fill value to zarr, whose JSON could not hold NaN.
        return float(np.frombuffer(base64.b64decode(text), "<f8")[0])
    try:
        return float(text)
    except ValueError:
        return math.nan


def decoded(raw: Any, attributes: Mapping[Any, Any]) -> Any:
    """A dask array as its attributes describe it. xarray does all but the valid range."""
    values = _by_xarray(raw, in_effect(attributes, FILLS + PACKING))
    if (bounds := _bounds(attributes, attributes, raw.dtype)) is None:
        return values
    return da.ma.masked_outside(values, *bounds)


def _by_xarray(raw: Any, attributes: dict[str, Any]) -> Any:
    if not attributes:
        return raw
    try:
        import xarray as xr
    except ImportError as error:
        raise ImportError(
            f"an array with the attributes {list(attributes)} is decoded by xarray. Install it."
        ) from error
    with np.errstate(over="ignore", invalid="ignore"):
        for name in attributes.keys() & FILLS:
            # An attribute may have more precision than the variable, or another sign.
            is_cast = raw.dtype.kind == "f" or "_Unsigned" in attributes
            attributes[name] = attributes[name].astype(raw.dtype) if is_cast else attributes[name]
    if "_FillValue" in attributes:
        attributes["_FillValue"] = attributes["_FillValue"][0]
    dataset = xr.Dataset({"x": ([f"axis{i}" for i in range(raw.ndim)], raw, attributes)})
    # It warns that it masks each of several fill values.
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        values = xr.decode_cf(dataset, decode_times=False)["x"].data
    return values.astype(np.result_type(values.dtype, common_dtype(raw)))


def _bounds(
    attributes: Mapping[Any, Any], encoding: Mapping[Any, Any], stored: np.dtype[Any]
) -> tuple[float, float] | None:
    """The valid range of the decoded numbers."""
    found = in_effect(attributes, RANGES)
    if not found or stored.kind not in "iuf":
        return None
    given = found.get("valid_range", [None])
    ends = [found.get("valid_min", given)[0], found.get("valid_max", given)[-1]]
    packing = in_effect(encoding, PACKING)
    # Many files give the range of packed integers as floats, in the units of the unpacked ones.
    if stored.kind != "f" and any(x.dtype.kind == "f" for x in found.values()):
        packing = {}
    scale, offset = packing.get("scale_factor", 1), packing.get("add_offset", 0)

    def unpacked(end: Any, outwards: int) -> float:
        if end is None:
            return outwards * math.inf * scale
        if stored.kind == "f":
            with np.errstate(over="ignore"):
                return float(stored.type(end)) * scale + offset
        end = int(end) % 256**stored.itemsize if "_Unsigned" in packing else float(end)
        # Half a step outwards, so that the rounding of the unpacking decides nothing.
        return (end + outwards / 2 * bool(packing)) * scale + offset

    low, high = sorted(map(unpacked, ends, (-1, 1)))
    return float(low), float(high)


def needs_decoding(variable: Any) -> bool:
    """For an xarray object. Its attributes outlive arithmetic, so packing is not taken on trust."""
    if packing := in_effect(variable.attrs, PACKING):
        raise ValueError(
            f"an operand still has the attributes {list(packing)}, so its numbers may be packed. "
            "Open its file by xarray.open_dataset or xarray.open_zarr with mask_and_scale=True, or "
            "apply xarray.decode_cf to its Dataset. If they are decoded already, use .drop_attrs()."
        )
    spelling = variable.encoding.get("_Unsigned", "true")
    if spelling != "true" and in_effect(variable.encoding, ("_Unsigned",)):
        raise ValueError(
            f"xarray has read an operand as signed, because its _Unsigned is {spelling!r} and not "
            "'true'. Open it with mask_and_scale=False, set attrs['_Unsigned'] = 'true', and apply "
            "xarray.decode_cf."
        )
    return bool(in_effect(variable.attrs, FILLS + RANGES))


def decoded_variable(data: Any, variable: Any) -> Any:
    """The data of an xarray object, which must lie within a valid range that it declares.

    xarray applies no such range, and keeps it through arithmetic. So a value outside it may be a
    flag, or a good anomaly.
    """
    data = _by_xarray(data, in_effect(variable.attrs, FILLS))
    encoding = variable.encoding
    dtypes = [x.dtype for x in in_effect(variable.attrs, RANGES).values()]
    is_packed = any(dtype.kind in "iu" and dtype.itemsize < 8 for dtype in dtypes)
    if is_packed and variable.dtype.kind == "f" and "dtype" not in encoding:
        return data  # The range is of integers in a file, and arithmetic has lost their packing.
    bounds = _bounds(variable.attrs, encoding, np.dtype(encoding.get("dtype", variable.dtype)))
    if bounds is None:
        return data
    check = Parcel(functools.partial(_within, bounds))
    return data.map_blocks(check, meta=data._meta) if isinstance(data, da.Array) else check(data)


def _within(bounds: tuple[float, float], block: Any) -> Any:
    (low, high), values = bounds, plain_block(block)
    if ((values < low) | (values > high)).any():
        raise ValueError(
            "an operand has values outside the valid range that its attributes declare. If those "
            f"are flags, pass x.where((x >= {low}) & (x <= {high})).drop_attrs(). If the range no "
            "longer holds, as for anomalies, pass x.drop_attrs()."
        )
    return block
