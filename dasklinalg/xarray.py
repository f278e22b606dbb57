"""The functions of `dasklinalg` on DataArrays, with named matrix dimensions in any position.

Each function takes the arguments of its namesake, and these keywords:

dims : (str, str)
    The row and the column dimension of the matrices. All others are batch dimensions, and
    broadcast by name.
rhs_dim : str, optional
    The column dimension of ``b``, in solvers and `matmul`. Without it, ``b`` holds vectors.
new_dim : str, default "mode"
    The dimension that counts singular values, eigenvalues and pivots.

Examples
--------
>>> import numpy as np, xarray as xr, dasklinalg.xarray as dlx
>>> a = xr.DataArray(np.ones((3, 5, 2)), dims=("i", "time", "j"))
>>> U, S, Vh = dlx.svd(a, full_matrices=False, dims=("i", "j"))
>>> U.dims, S.dims, Vh.dims
(('time', 'i', 'mode'), ('time', 'mode'), ('time', 'mode', 'j'))
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

import dasklinalg as dl
from dasklinalg._api.common import pair
from dasklinalg._api.results import packed, unpacked
from dasklinalg._graph import as_array
from dasklinalg._operations import OPERATIONS, Field, Operation

#: A record gives axes of equal length one letter, but dimensions that mean different things need
#: different names. Here m is the rows and n the columns, also of a square matrix, p and q count
#: the vectors of a factor that may be full, and s is the rows once they are swapped.
_ROLES = {
    ("U", "mm"): "mp",
    ("Q", "mm"): "mp",
    ("Vh", "nn"): "qn",
    ("R", "mn"): "pn",
    ("P", "mm"): "ms",
    ("L", "mk"): "sk",
    ("piv", "n"): "k",
    ("inverse", "nn"): "nm",
    ("eigenvalues", "n"): "k",
    ("eigenvectors", "nn"): "mk",
}
#: The operands that arguments of another name hold.
_PAIRS = {"lu_and_piv": ("lu", "piv"), "c_and_lower": ("c", "lower")}
_ALIASES = {"rcond": "rtol"}

#: Labelled operands by the name of their argument.
_Operands = dict[str, tuple[Field, xr.DataArray]]


class _Naming:
    """The names of the core dimensions in one call."""

    def __init__(
        self, operation: Operation, dims: Any, rhs_dim: Hashable, new_dim: str, transposed: bool
    ) -> None:
        if not isinstance(dims, tuple | list) or len(dims) != 2:
            raise ValueError(f"{operation.name}: dims must name rows and columns, not {dims!r}")
        rows, columns = dims
        self._names = {"m": rows, "n": columns, "k": new_dim, "r": rhs_dim, "s": f"{rows}_permuted"}
        self._full = f"{new_dim}_full"
        self._roles = dict(_ROLES)
        if operation.operands[0].axes == "nn":
            known, unknown = ("nr", "mr") if transposed else ("mr", "nr")
            self._roles |= {("b", "nr"): known, ("x", "nr"): unknown}

    def roles(self, field: Field) -> str:
        return self._roles.get((field.name, field.axes), field.axes.replace("nn", "mn"))

    def of_operand(self, field: Field, array: xr.DataArray) -> list[Hashable]:
        return self._named(field, is_full=self._full in array.dims)

    def of_output(self, field: Field, shape: tuple[int, ...], k: int) -> list[Hashable]:
        lengths = zip(reversed(self.roles(field)), reversed(shape), strict=False)
        return self._named(field, is_full=any(role in "pq" and n != k for role, n in lengths))

    def _named(self, field: Field, is_full: bool) -> list[Hashable]:
        vectors = self._full if is_full else self._names["k"]
        names = (self._names.get(role, vectors) for role in self.roles(field))
        return [name for name in names if name is not None]


def _call(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    dims: Any,
    rhs_dim: Hashable = None,
    new_dim: str = "mode",
) -> Any:
    name = function.__name__
    operation = OPERATIONS[name if arguments.get("compute_uv", True) else "svdvals"]
    naming = _Naming(operation, dims, rhs_dim, new_dim, arguments.get("trans", 0) not in (0, "N"))
    pairs = {key: _PAIRS[key] for key in arguments if key in _PAIRS}
    for key, parts in pairs.items():
        arguments.update(zip(parts, pair(name, str(parts), arguments.pop(key)), strict=True))

    operands = _aligned_operands(name, operation, arguments)
    batch = _unlabel_operands(name, operands, naming, arguments)
    for key, parts in pairs.items():
        arguments[key] = tuple(arguments.pop(part) for part in parts)
    results = unpacked(function(**arguments))

    arrays = [array for _, array in operands.values()]
    labels = xr.merge([a.coords.to_dataset() for a in arrays], compat="override", join="exact")
    k = min(array.sizes[dim] for array in arrays for dim in dims if dim in array.dims)
    # An option of the record that the function does not offer is off.
    fields = (*operation.outputs(defaultdict(bool, arguments)), Field("info", ""))
    outputs = {}
    for field, data in zip(fields, results, strict=False):
        core = naming.of_output(field, data.shape, k)
        if arguments.get("keepdims") and field.name != "info":
            core = list(dims)
        _check_distinct(name, field.name, batch + core)
        outputs[field.name] = _labelled(field.name, data, batch + core, labels)
    return packed(outputs)


def _unlabel_operands(
    function: str, operands: _Operands, naming: _Naming, arguments: dict[str, Any]
) -> list[Hashable]:
    """Put the operands' data into the arguments, and return the batch dimensions."""
    cores = {key: naming.of_operand(field, array) for key, (field, array) in operands.items()}
    others = (d for key, (_, a) in operands.items() for d in a.dims if d not in cores[key])
    batch = list(dict.fromkeys(others))
    for key, (field, array) in operands.items():
        core = cores[key]
        _check_distinct(function, key, batch + core)
        if not set(core) <= set(array.dims):
            raise ValueError(f"{function}: {key} needs dimensions {core}, but has {array.dims}")
        arguments[key] = _unlabelled(array, batch, core)
        if len(core) < len(field.axes):
            if "vector" in arguments:
                arguments["vector"] = True
            else:
                arguments[key] = arguments[key][..., np.newaxis]
    return batch


def _aligned_operands(
    function: str, operation: Operation, arguments: Mapping[str, Any]
) -> _Operands:
    """The arguments that are labelled operands, joined as in xarray's arithmetic."""
    declared = {field.name: field for field in operation.operands}
    fields = {}
    for key, value in arguments.items():
        field = declared.get(_ALIASES.get(key, key))
        if field is None:
            continue
        if isinstance(value, xr.DataArray):
            fields[key] = field
        elif value is not None and (field.axes or as_array(value).ndim):
            raise TypeError(f"{function}: {key} must be a DataArray, not {type(value).__name__}")
    keys = sorted(fields, key=lambda key: operation.operands.index(fields[key]))
    join = xr.get_options()["arithmetic_join"]
    aligned = xr.align(*(arguments[key] for key in keys), join=join, copy=False)
    return {key: (fields[key], array) for key, array in zip(keys, aligned, strict=True)}


def _check_distinct(function: str, name: str, dims: list[Hashable]) -> None:
    if len(set(dims)) < len(dims):
        raise ValueError(
            f"{function}: {name} would have a dimension twice among {dims}. "
            "Rename one, or choose another new_dim."
        )


def _unlabelled(array: xr.DataArray, batch: list[Hashable], core: list[Hashable]) -> Any:
    """The data with every batch axis in order, and then the core axes."""
    data = as_array(array.variable.transpose(*batch, *core, missing_dims="ignore"))
    if isinstance(data, xr.Variable):
        # It is still in its file, and only dask can add axes to it without reading it.
        data = data.chunk({dim: "auto" for dim in batch if dim in data.dims}).data
    return data[(*(slice(None) if dim in array.dims else np.newaxis for dim in batch), ...)]


def _labelled(name: str, data: Any, dims: list[Hashable], labels: xr.Dataset) -> xr.DataArray:
    if data.ndim > len(dims):
        data = data[..., 0]  # The unit axis that stands for a vector's one column.
    sizes = dict(zip(dims, data.shape, strict=True))
    unfit = [dim for dim, length in labels.sizes.items() if sizes.get(dim) != length]
    # A scalar coordinate cannot keep the name of a new dimension.
    clashing = [dim for dim in dims if dim in labels.coords and dim not in labels.dims]
    coords = labels.drop_vars(clashing).drop_dims(unfit).coords
    return xr.DataArray(data, dims=dims, coords=coords, name=name)


def _on_data_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    name = function.__name__
    plain = inspect.signature(function)
    keywords = dict(inspect.signature(_call).parameters)
    names = ["dims", "new_dim"]
    if any("r" in field.axes for field in OPERATIONS[name].operands):
        names.append("rhs_dim")
    signature = plain.replace(
        parameters=[
            *(parameter for parameter in plain.parameters.values() if parameter.name != "vector"),
            *(keywords[key].replace(kind=inspect.Parameter.KEYWORD_ONLY) for key in names),
        ]
    )

    def labelled(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        naming = {key: given.pop(key) for key in names if key in given}
        defaults = {key: parameter.default for key, parameter in plain.parameters.items()}
        return _call(function, defaults | given, **naming)

    labelled.__name__ = labelled.__qualname__ = name
    labelled.__signature__ = signature  # type: ignore[attr-defined]
    labelled.__doc__ = f"`dasklinalg.{name}` on DataArrays. See `dasklinalg.xarray` for ``dims``."
    return labelled


cho_solve = _on_data_arrays(dl.cho_solve)
cholesky = _on_data_arrays(dl.cholesky)
cond = _on_data_arrays(dl.cond)
det = _on_data_arrays(dl.det)
eig = _on_data_arrays(dl.eig)
eigh = _on_data_arrays(dl.eigh)
eigvals = _on_data_arrays(dl.eigvals)
eigvalsh = _on_data_arrays(dl.eigvalsh)
inv = _on_data_arrays(dl.inv)
lstsq = _on_data_arrays(dl.lstsq)
lu = _on_data_arrays(dl.lu)
lu_factor = _on_data_arrays(dl.lu_factor)
lu_solve = _on_data_arrays(dl.lu_solve)
lu_unpack = _on_data_arrays(dl.lu_unpack)
matmul = _on_data_arrays(dl.matmul)
matrix_norm = _on_data_arrays(dl.matrix_norm)
matrix_power = _on_data_arrays(dl.matrix_power)
matrix_rank = _on_data_arrays(dl.matrix_rank)
pinv = _on_data_arrays(dl.pinv)
qr = _on_data_arrays(dl.qr)
slogdet = _on_data_arrays(dl.slogdet)
solve = _on_data_arrays(dl.solve)
solve_triangular = _on_data_arrays(dl.solve_triangular)
svd = _on_data_arrays(dl.svd)
svd_vjp = _on_data_arrays(dl.svd_vjp)
svdvals = _on_data_arrays(dl.svdvals)
