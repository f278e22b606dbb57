"""Telling from an exception that Python, NumPy or SciPy has turned down NaN."""

from __future__ import annotations

import itertools
import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dasklinalg._common.authors import is_users
from dasklinalg._common.errors import BatchError

_OF_PYTHON = "cannot convert float NaN to integer"


def turns_down_nan(error: ValueError) -> bool:
    """An error of the user's own never does, whatever it says."""
    if isinstance(error, BatchError):
        return False
    text = str(error)
    if text == _OF_PYTHON:
        return True
    if re.search(r"\binfs\b|\b(not|non-?) ?finite", text, re.IGNORECASE):
        return _has_met(error, lambda x: ~np.isfinite(x))
    has_broken_down = isinstance(error, np.linalg.LinAlgError) and "converge" in text
    if has_broken_down or re.search(r"\bnans?\b", text, re.IGNORECASE):
        return _has_met(error, np.isnan)
    return False


def lacks_points(error: BaseException) -> bool:
    """Whether SciPy's `curve_fit` has been left too few points, as it is by a series of gaps."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_scipys = (
        bool(frames) and frames[-1].f_globals.get("__name__") == "scipy.optimize._minpack_py"
    )
    return is_scipys and bool(re.search("must not (exceed|be empty)", str(error)))


def _has_met(error: Exception, test: Callable[[Any], Any]) -> bool:
    return any(np.any(test(np.asarray(x))) for x in _numbers_in_library(error))


def _numbers_in_library(error: Exception) -> Iterator[Any]:
    """The floating variables of the library's code that ran since the user's last line."""
    frames = reversed([frame for frame, _ in traceback.walk_tb(error.__traceback__)])
    for frame in itertools.takewhile(lambda x: not is_users(x.f_code.co_filename), frames):
        for x in list(frame.f_locals.values()):
            if isinstance(x, np.ndarray | np.generic | float) and np.result_type(x).kind in "fc":
                yield x
