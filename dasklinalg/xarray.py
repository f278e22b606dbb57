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
from dasklinalg._inputs.forms import as_array, nan_filled
from dasklinalg._inputs.losses import warning_of_losses
from dasklinalg._language.operations import OPERATIONS, Field, Operation

#: The operands that arguments of another name hold.
_PAIRS = {"lu_and_piv": ("lu", "piv"), "c_and_lower": ("c", "lower")}
_ALIASES = {"rcond": "rtol"}
#: Their answer holds by label, whichever rows are chosen and in whatever order. The others read a
#: triangle, pivots or whole factors, which mean something only as they are.
_ORDER_FREE = ("lstsq", "matmul", "solve")

#: Labelled operands by the name of their argument.
_Operands = dict[str, tuple[Field, xr.DataArray]]


class _Naming:
    """The names of the core dimensions in one call."""

    def __init__(
        self,
        operation: Operation[Any],
        dims: Any,
        rhs_dim: Hashable,
        new_dim: str,
        transposed: bool,
    ) -> None:
        if not isinstance(dims, tuple | list) or len(dims) != 2:
            raise ValueError(f"{operation.name}: dims must name rows and columns, not {dims!r}")
        rows, columns = dims
        if rows == columns:
            raise ValueError(
                f"{operation.name}: dims names {rows!r} twice. {_renaming(rows, (rows, columns))}"
            )
        self.dims = rows, columns
        self._names = {"m": rows, "n": columns, "k": new_dim, "r": rhs_dim, "s": f"{rows}_permuted"}
        self._full = f"{new_dim}_full"
        self._roles: dict[tuple[str, str], str] = {}
        if operation.operands[0].axes == "nn":
            known, unknown = ("nr", "mr") if transposed else ("mr", "nr")
            self._roles |= {("b", "nr"): known, ("x", "nr"): unknown}

    def roles(self, field: Field) -> str:
        usual = field.roles or field.axes.replace("nn", "mn")
        return self._roles.get((field.name, field.axes), usual)

    def of_operand(self, field: Field, array: xr.DataArray) -> list[Hashable]:
        return self._named(field, is_full=self._full in array.dims)

    def of_output(self, field: Field, shape: tuple[int, ...], k: int) -> list[Hashable]:
        lengths = zip(reversed(self.roles(field)), reversed(shape), strict=False)
        return self._named(field, is_full=any(role in "pq" and n != k for role, n in lengths))

    def borrowed(self, field: Field, core: list[Hashable]) -> list[Hashable]:
        """An output's new dimensions that have the name of an operand's rows or columns."""
        own = {self._names[role] for role in self.roles(field) if role in "mnr"}
        return [dim for dim in core if dim not in own and dim in (*self.dims, self._names["r"])]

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

    operands = _labelled_operands(name, operation, arguments)
    _check_dimensions(name, operands, naming)
    operands = _aligned(name, operands, naming)
    batch = _unlabel_operands(name, operands, naming, arguments)
    for key, parts in pairs.items():
        arguments[key] = tuple(arguments.pop(part) for part in parts)
    results = unpacked(function(**arguments))

    arrays = [array for _, array in operands.values()]
    labels = _merged_labels(arrays)
    k = min(array.sizes[dim] for array in arrays for dim in dims if dim in array.dims)
    # An option of the record that the function does not offer is off.
    fields = (*operation.outputs_for(defaultdict(bool, arguments)), Field("info", ""))
    outputs = {}
    for field, data in zip(fields, results, strict=False):
        core = naming.of_output(field, data.shape, k)
        kept = labels.drop_dims(naming.borrowed(field, core), errors="ignore")
        if arguments.get("keepdims") and field.name != "info":
            core = list(dims)
        _check_distinct(name, field.name, batch + core)
        # A Dataset cannot hold a variable with the name of a coordinate, such as a raster's x.
        is_taken = any(field.name in (*array.coords, *array.dims) for array in arrays)
        title = f"{name}_{field.name}" if is_taken else field.name
        outputs[field.name] = _labelled(title, data, batch + core, kept)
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


def _labelled_operands(
    function: str, operation: Operation[Any], arguments: Mapping[str, Any]
) -> _Operands:
    """The arguments that are labelled operands, in the order of the record."""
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
    return {key: (fields[key], arguments[key]) for key in keys}


def _check_dimensions(function: str, operands: _Operands, naming: _Naming) -> None:
    for key, (field, array) in operands.items():
        for dim in array.dims:
            if array.dims.count(dim) > 1:
                raise ValueError(
                    f"{function}: {key} has the dimension {dim!r} twice. "
                    + _renaming(dim, array.dims)
                )
        if "r" not in field.axes:
            continue
        shared = naming.of_operand(field, array)[0]
        (other,) = (dim for dim in naming.dims if dim != shared)
        if other in array.dims:
            new = f"{naming.dims[1]}_2"
            # In a product, the rows of b meet the columns of a.
            names = {other: shared, shared: new} if function == "matmul" else {other: new}
            names = {old: name for old, name in names.items() if old in array.dims}
            columns = f" and rhs_dim={new!r}" if new in names.values() else ""
            raise ValueError(
                f"{function}: the result would have the dimension {other!r} twice, because {key} "
                f"may share only {shared!r} with the matrices. Pass {key}.rename({names}){columns}."
            )


def _renaming(repeated: Hashable, dims: tuple[Hashable, ...]) -> str:
    last = max(axis for axis, dim in enumerate(dims) if dim == repeated)
    distinct = (*dims[:last], f"{repeated}_2", *dims[last + 1 :])
    return f"Give each axis its own name, as in xr.DataArray(array.data, dims={distinct})."


def _aligned(function: str, operands: _Operands, naming: _Naming) -> _Operands:
    """The operands joined as in xarray's arithmetic, but with their matrices intact."""
    if len(operands) == 1:
        return operands
    join = xr.get_options()["arithmetic_join"]
    fields, given = zip(*operands.values(), strict=True)
    arrays = list(given)
    if join in ("outer", "left", "right"):
        # The NaN for an absent label goes in by np.where, which drops masks.
        arrays = [a if f.kind == "index" else _fillable(a) for f, a in operands.values()]
    cores = dict.fromkeys(d for f, a in operands.values() for d in naming.of_operand(f, a))
    if join not in ("exact", "override"):
        for dim in cores:
            arrays = _with_core_aligned(function, arrays, dim, join)
    arrays = list(xr.align(*arrays, join=join, copy=False))

    for number, field in enumerate(fields):
        if field.kind == "index" and arrays[number].dtype != given[number].dtype:
            # Pivots cannot be NaN, so their factor says that they are absent.
            pivots = arrays[number]
            present = pivots.notnull().all(naming.of_operand(field, pivots))
            arrays[0] = arrays[0].where(present)
            arrays[number] = pivots.fillna(0).astype(given[number].dtype)
    return dict(zip(operands, zip(fields, arrays, strict=True), strict=True))


def _fillable(array: xr.DataArray) -> xr.DataArray:
    data = as_array(array)
    return array if isinstance(data, xr.Variable) else array.copy(deep=False, data=nan_filled(data))


def _with_core_aligned(
    function: str, arrays: list[xr.DataArray], dim: Hashable, join: str
) -> list[xr.DataArray]:
    """Where order matters, the arrays with the first labels that any has along a matrix axis."""
    holders = [array for array in arrays if dim in array.dims]
    indexes = [index for array in holders if (index := _index_along(array, dim)) is not None]
    if all(index.equals(indexes[0]) for index in indexes[1:]):
        return arrays
    first, *others = indexes
    if join == "inner" and not all(first.isin(index).any() for index in others):
        raise ValueError(
            f"{function}: the operands have no label of {dim!r} in common. Give them the same "
            f"labels, or match them by position: drop_vars({dim!r}) on all but one."
        )
    # An operand without labels cannot follow the others into a new order.
    if function in _ORDER_FREE and len(indexes) == len(holders):
        return arrays
    would_cut = join in ("inner", "right") and not all(first.isin(i).all() for i in others)
    would_grow = join in ("outer", "right") and not all(i.isin(first).all() for i in others)
    if would_cut or would_grow:
        raise ValueError(
            f"{function}: the operands have different labels along {dim!r}, and the {join} join "
            f"would {'cut' if would_cut else 'pad'} the matrices. Give the other operands the "
            "labels of the first, as by reindex_like, or select before you factorize."
        )
    rest = {other for array in arrays for other in array.dims} - {dim}
    return list(xr.align(*arrays, join="left", exclude=rest, copy=False))


def _index_along(array: xr.DataArray, dim: Hashable) -> Any:
    """The pandas index by which xarray aligns a dimension, or None."""
    names = [name for name in array.xindexes if array[name].dims == (dim,)]
    return array[dim if dim in names else names[0]].to_index() if names else None


def _merged_labels(arrays: list[xr.DataArray]) -> xr.Dataset:
    """The coordinates of aligned operands, without those on which they disagree."""
    dims = {dim for array in arrays for dim in array.dims}
    seen: dict[Hashable, xr.Variable] = {}
    conflicting = set()
    for array in arrays:
        for name, variable in array.coords.variables.items():
            first = seen.setdefault(name, variable)
            # To compare lazy coordinates would be to compute them.
            is_lazy = first.chunks is not None or variable.chunks is not None
            if not (
                first is variable or name in dims or is_lazy or first.broadcast_equals(variable)
            ):
                conflicting.add(name)
    datasets = []
    for array in arrays:
        # A scalar coordinate gives way to another operand's dimension or index.
        dropped = (conflicting | dims - set(array.dims)) - set(array.xindexes)
        datasets.append(array.coords.to_dataset().drop_vars(dropped, errors="ignore"))
    return xr.merge(datasets, compat="override", join="exact")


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
    return warning_of_losses(labelled)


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
