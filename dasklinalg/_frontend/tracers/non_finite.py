"""Telling from an exception that Python, NumPy or SciPy has turned down NaN."""

from __future__ import annotations

import itertools
import math
import traceback
from collections.abc import Iterator
from types import FrameType

import numpy as np

from dasklinalg._common.authors import Author, author_of
from dasklinalg._common.errors import BatchError

try:
    int(math.nan)
except ValueError as _error:
    #: Python's conversion has no class of its own, and leaves no frame that holds the number.
    _OF_A_CONVERSION = _error.args

#: What a function of a library calls if it looks for NaN.
NAN_TESTS = frozenset({"isfinite", "isnan", "_replace_nan"})
#: In these, NumPy and SciPy hold the status that LAPACK has given, and a solver's bounds.
_STATUS, _BOUNDS = frozenset({"flag", "info"}), ("lb", "ub")


def turns_down_nan(error: BaseException) -> bool:
    """Whether a library's check of its numbers has raised it, and these were not finite.

    An error of the user's own never counts, and nor does one about a shape or an option.
    """
    inside_out = reversed([frame for frame, _ in traceback.walk_tb(error.__traceback__)])
    frames = list(itertools.takewhile(_is_a_librarys, inside_out))
    if frames and isinstance(error, TypeError | ValueError) and _lacks_points(frames[0]):
        return True
    if not isinstance(error, ValueError) or isinstance(error, BatchError | np.exceptions.AxisError):
        return False
    # The text of a traced function's error may hold data, and refuse to be compared.
    if all(type(x) is str for x in error.args) and error.args == _OF_A_CONVERSION:
        return True
    if not frames:
        return False
    code, variables = frames[0].f_code, frames[0].f_locals
    is_lapacks = isinstance(error, np.linalg.LinAlgError) and not _STATUS.isdisjoint(variables)
    if not (
        is_lapacks or NAN_TESTS.intersection(code.co_names) or code.co_filename.endswith(".pyx")
    ):
        return False
    # Inf is often meant, so it counts only where it was tested. Cython shows no variables.
    tester = next((frame for frame in frames if frame.f_locals), frames[0])
    has_inf = any(np.isinf(x).any() for x in _data_in(tester))
    return has_inf or any(np.isnan(x).any() for frame in frames for x in _data_in(frame))


def _is_a_librarys(frame: FrameType) -> bool:
    return author_of(frame.f_code.co_filename) is Author.LIBRARY


def _data_in(frame: FrameType) -> Iterator[np.ndarray]:
    """Its floating variables, but for options: a limit or a filling is Inf or NaN by default."""
    for name, x in list(frame.f_locals.items()):
        is_numpys = isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc"
        is_computed = type(x) is float and x is not np.nan and not math.isinf(x)
        if (is_numpys or is_computed) and name not in _BOUNDS:
            yield np.asarray(x)


def _lacks_points(frame: FrameType) -> bool:
    """Whether SciPy's `curve_fit` has been left too few points, as it is by a series of gaps."""
    if frame.f_globals.get("__name__") != "scipy.optimize._minpack_py":
        return False
    variables = frame.f_locals
    points = np.size(variables["ydata"]) if "ydata" in variables else variables.get("m", math.inf)
    return bool(points < variables.get("n", 1))
