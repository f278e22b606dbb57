"""Getting at the numbers in pandas objects, and in arrays that also carry a mask or a unit."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, on_device
from dasklinalg._inputs.units import is_real_unit


def check_dense(value: Any) -> None:
    kind = type(value)
    if hasattr(kind, "todense") and hasattr(value, "nnz"):
        method = "toarray" if hasattr(kind, "toarray") else "todense"
        raise TypeError(
            f"matrices must be dense, but got a sparse {kind.__name__}. Convert it by .{method}(), "
            f"or the blocks of a dask array by .map_blocks(lambda block: block.{method}())."
        )


def is_wrapper(value: Any) -> bool:
    """Whether this is a subclass of NumPy's array, a pint quantity or astropy's NDData."""
    # Only the type is asked, because netCDF4, pandas and xarray make attributes of users' names.
    kind = type(value)
    if isinstance(value, np.ndarray):
        return kind is not np.ndarray
    forms = ("magnitude", "units"), ("data", "mask", "unit")
    return any(all(hasattr(kind, name) for name in names) for names in forms)


def unwrapped(wrapper: Any) -> tuple[Any, Any, Any]:
    """What a wrapper holds, which may be another one, and its mask and its unit or None."""
    unit = getattr(wrapper, "unit", None)
    if unit is None:
        unit = getattr(wrapper, "units", None)
    if np.ma.isMaskedArray(wrapper):
        # The data of a table's masked column are masked again.
        data = np.ma.MaskedArray.data.fget(wrapper)  # type: ignore[attr-defined]
        return data, None if wrapper.mask is np.ma.nomask else wrapper.mask, unit
    if isinstance(wrapper, np.ndarray):
        if hasattr(wrapper, "unmasked"):
            return wrapper.unmasked, wrapper.mask, unit  # type: ignore[attr-defined]
        return np.asarray(wrapper), None, unit
    if hasattr(type(wrapper), "magnitude"):
        return wrapper.magnitude, None, unit
    return wrapper.data, wrapper.mask, unit


def plain_block(block: Any) -> Array:
    """A NumPy, masked or CuPy array, of a block that may be more than its dask array declared."""
    if type(block) is np.ndarray or on_device(block):
        return block
    check_dense(block)
    if not is_wrapper(block):
        return plain_block(np.asanyarray(block))
    data, mask, unit = unwrapped(block)
    if is_real_unit(unit):
        raise TypeError(
            f"a block is in '{unit}', which its dask array does not declare, so that unit could "
            "not be checked against the others. Give the dask array a meta with that unit, or make "
            "it of the magnitudes."
        )
    return plain_block(data) if mask is None else masked_block(data, mask)


def masked_block(block: Any, mask: Any) -> Array:
    """A view of the block with this mask on top of any that it has."""
    return np.ma.array(plain_block(block), mask=np.broadcast_to(mask, np.shape(block)))


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (
        value is pandas.NA
        or isinstance(
            value,
            pandas.DataFrame | pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray,
        )
    )


def pandas_values(value: Any) -> np.ndarray:
    """In their columns' common dtype, with NaN for ``pd.NA``. `np.asarray` would make objects."""
    if value is sys.modules["pandas"].NA:
        return np.array(np.nan)
    declared = list(value.dtypes) if value.ndim == 2 else [value.dtype]
    # Nullable and Arrow columns name their NumPy counterpart.
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in declared]
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in dtypes):
        common = np.result_type(*dtypes)
        is_nullable = not all(isinstance(dtype, np.dtype) for dtype in declared)
        if is_nullable and np.asarray(value.isna()).any():
            return value.to_numpy(common if common.kind in "fc" else float, na_value=np.nan)
        return value.to_numpy(common)

    array = np.asarray(value)
    if array.dtype == object and value.ndim == 2:
        columns = zip(value.columns, declared, strict=True)
        others = {name: str(dtype) for name, dtype in columns if dtype.kind not in "biufc"}
        raise TypeError(
            f"a DataFrame must hold numbers, but has the columns {others or list(value.columns)}. "
            "Drop them or convert them: times as by (t - t.min()) / pd.Timedelta(days=1), "
            "categories by pd.get_dummies, and numbers by astype(float)."
        )
    return array
