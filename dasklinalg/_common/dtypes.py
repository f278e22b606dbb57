"""Which dtypes are accepted, and which one a call computes in."""

from __future__ import annotations

from typing import Any

import numpy as np

# Where longdouble equals float64, as on Windows, `np.finfo` answers for both in the type that it
# was asked about first. Limits in longdouble would spread that type through every computation.
if np.finfo(np.float64).dtype.char != "d":
    getattr(np.finfo, "_finfo_cache", {}).clear()

SINGLE_EPS, DOUBLE_EPS = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)

_FLOATING = "efdFD"
_ACCEPTED = {
    "working": ("biufc", "float16, float32, float64, complex64, complex128, integer or bool"),
    "real": ("biuf", "float16, float32, float64, integer or bool"),
    "weight": ("biuf", "float16, float32, float64, integer or bool"),
    "index": ("iu", "integer"),
}
#: By the kind of the dtype that is refused.
_REMEDIES = {
    "M": "Count the times from an origin in a unit, as by (t - t.min()) / np.timedelta64(1, 'D').",
    "m": "Count the durations in a unit, as by t / np.timedelta64(1, 'D').",
    "O": "Pass an array of numbers, with NaN for what is missing, as astype(float) makes it. Count "
    "dates of cftime in a unit, as by (t - t.min()).astype('m8[us]') / np.timedelta64(1, 'D').",
    "V": "Make an axis of its fields, as by numpy.lib.recfunctions.structured_to_unstructured.",
}


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or dtype.char in _FLOATING


def check_dtype(function: str, name: str, kind: str, dtype: np.dtype[Any]) -> None:
    kinds, description = _ACCEPTED[kind]
    if dtype.kind not in kinds or not is_supported(dtype):
        mistake = f"{function}: {name} has dtype {dtype}, but must be {description}"
        raise TypeError(f"{mistake}. {_REMEDIES.get(dtype.kind, 'Convert it with astype.')}")


def common_dtype(*arrays: Any) -> np.dtype[Any]:
    """The floating dtype, float16 included, in which the results come back."""
    return np.result_type(*(a.dtype.char if a.dtype.char in _FLOATING else "d" for a in arrays))


def working_dtype(*arrays: Any) -> np.dtype[Any]:
    return np.promote_types(common_dtype(*arrays), np.float32)


def is_single(array: Any) -> bool:
    """Whether the numbers were rounded to single precision or less, whatever a call computes in."""
    return working_dtype(array).char in "fF"


def given_epsilon(was_single: bool) -> float:
    """How well an operand is known, by what `is_single` said of it at the call."""
    return SINGLE_EPS if was_single else DOUBLE_EPS


def epsilon(*arrays: Any) -> float:
    """The machine epsilon of a call on these operands."""
    return float(np.finfo(working_dtype(*arrays)).eps)
