"""Each function's docstring, made from that of its plain namesake."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from dasklinalg._ir.operations import Operation
from dasklinalg.xarray._naming import Naming, needs_rhs_dim, takes_one_dimension
from dasklinalg.xarray._records import RECORDS

_DIMS = """\
dims : (str, str)
    The dimensions of the matrices' rows and columns, which may be anywhere. All others are batch
    dimensions: they broadcast by name, and their labels are joined as in xarray's arithmetic.
new_dim : str, default "mode"
    The dimension that counts singular values, eigenvalues, pivots and the vectors of a factor.
"""
_ONE_DIM = """\
dims : str
    The dimension along which the vectors lie, which may be anywhere. All others are batch
    dimensions: they broadcast by name, and their labels are joined as in xarray's arithmetic.
"""
_RHS_DIM = """\
rhs_dim : str, optional
    The dimension of the columns of ``b``. Without it, ``b`` holds vectors.
"""
_NEEDED_RHS_DIM = """\
rhs_dim : str
    The dimension of the columns of ``b``. A square matrix over it has this name for its rows, and
    the same with ``"_2"`` at its end for its columns.
"""
_DATASET = """\
    It may be a Dataset. Each variable that has the row dimension is then fitted, and each field of
    the result is a Dataset.
"""
_RESULTS = """\
Results are lazy, and have the batch dimensions first. They keep their coordinates, and under
``xarray.set_options(keep_attrs=True)`` the attributes. Several come as a named tuple with
``compute()``, ``persist()`` and ``to_dataset()``.
"""


def _dimensions(operation: Operation[Any], defaults: Mapping[str, Any], has_rhs: bool) -> str:
    dims = "rows" if takes_one_dimension(operation) else ("rows", "columns")
    rhs_dim = "rhs_dim" if needs_rhs_dim(operation) else "[rhs_dim]" if has_rhs else None
    naming = Naming(operation, dims, rhs_dim, "mode", False)
    outputs = operation.outputs_for(defaultdict(bool, defaults))
    operands = [field for field in operation.operands if field.axes]
    lines = [
        f"{label}: " + "; ".join(f"``{f.name} ({', '.join(naming.usual(f))})``" for f in fields)
        for label, fields in (
            (f"With ``dims={dims}``, it takes".replace("'", ""), operands),
            ("It gives", outputs),
        )
    ]
    return textwrap.fill(". ".join(lines) + ".", 96)


def labelled_docstring(function: Callable[..., Any], has_rhs: bool, is_fit: bool) -> str | None:
    if function.__doc__ is None:
        return None
    text = function.__doc__.partition("\nExamples\n")[0]
    text = re.sub(r"vector : bool\n.*\n", "", text)
    text = text.replace(" As in NumPy 2, only a one-dimensional ``b`` is a vector.", "")
    text = re.sub(r" or \(\w,\) array_like", " array_like", text)
    text = re.sub("array_like|dask array", "DataArray", text)
    if is_fit:
        text = re.sub(r"\nb : .*\n.*\n", lambda match: match[0] + _DATASET, text)
    defaults = {key: x.default for key, x in inspect.signature(function).parameters.items()}
    dimensions = _dimensions(RECORDS[function.__name__], defaults, has_rhs)
    text = text.replace("\nParameters\n", f"\n{dimensions}\n\n{_RESULTS}\nParameters\n", 1)
    dims = _ONE_DIM if takes_one_dimension(RECORDS[function.__name__]) else _DIMS
    rhs_dim = _NEEDED_RHS_DIM if needs_rhs_dim(RECORDS[function.__name__]) else _RHS_DIM * has_rhs
    return text.replace("\nReturns\n", f"{dims}{rhs_dim}\nReturns\n", 1)
