"""The numbers in pandas objects, of which `np.asarray` would often make Python objects."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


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
    """The values in their columns' common dtype, with NaN for ``pd.NA``."""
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
