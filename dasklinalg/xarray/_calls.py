"""One call on DataArrays: labels off, the plain function, and labels on."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import xarray as xr

from dasklinalg._api.common import pair
from dasklinalg._api.lazy.coordinates import labelling
from dasklinalg._api.meaning import (
    PAIRS,
    as_pair,
    check_units,
    pairs_rows_with_columns,
    reads_a_part,
)
from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg._frontend.tracers.failure import fill_value
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import check_one_order
from dasklinalg._inputs.units import collecting_units
from dasklinalg._ir.operations import Field, Operation
from dasklinalg.xarray._alignment import aligned, batch_dimensions, index_along, merged_labels
from dasklinalg.xarray._arrays import inherited_attributes, unlabelled, with_labels
from dasklinalg.xarray._datasets import for_each_variable
from dasklinalg.xarray._docstrings import labelled_docstring
from dasklinalg.xarray._failures import flags, labels_along
from dasklinalg.xarray._naming import Naming, check_not_repeated, takes_one_dimension
from dasklinalg.xarray._projections import with_projection
from dasklinalg.xarray._records import RECORDS

#: The operands that have a second name.
_ALIASES = {"rcond": "rtol"}
#: Their data is ``b``, which may be a Dataset.
_FITS = ("lstsq", "nnls", "regress", "robust_regress")
#: Their answer holds by label, whichever rows are chosen and in whatever order. The others read a
#: triangle, pivots or whole factors, which mean something only as they are.
_ORDER_FREE = (*_FITS, "matmul", "solve")


def _call(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    dims: Any,
    rhs_dim: Hashable = None,
    new_dim: str = "mode",
) -> Any:
    name = function.__name__
    if name in _FITS and isinstance(arguments["b"], xr.Dataset):
        return for_each_variable(
            name,
            arguments["b"],
            Naming(RECORDS[name], dims, rhs_dim, new_dim, False).dims[:1],
            lambda b: _call(function, arguments | {"b": b}, dims, rhs_dim, new_dim),
        )
    operation = _operation(name, arguments)
    is_transposed = arguments.get("trans", 0) not in (0, "N") or bool(arguments.get("transposed"))
    naming = Naming(operation, dims, rhs_dim, new_dim, is_transposed)
    pairs = {key: PAIRS[key] for key in arguments if key in PAIRS}
    for key, parts in pairs.items():
        both = pair(name, str(parts), as_pair(key, arguments.pop(key)))
        arguments.update(zip(parts, both, strict=True))

    given, fields = dict(arguments), _labelled_fields(name, operation, arguments)
    for key, field in fields.items():
        _check_dimensions(name, key, field, given[key], naming)
    # In this order the results inherit from them.
    sources = [given[key] for key in (["b", *fields] if name in _FITS else fields)]
    if pairs_rows_with_columns(name, operation, arguments):
        key = next(iter(fields))
        check_one_order(name, key, *(index_along(given[key], dim) for dim in naming.dims))
    with collecting_units() as units:
        cores = {key: naming.of_operand(field, given[key]) for key, field in fields.items()}
        pivots = [key for key, field in fields.items() if field.holds_pivots]
        operands = {key: given[key] for key in fields}
        is_order_free = name in _ORDER_FREE and not reads_a_part(arguments)
        operands = aligned(name, operands, cores, is_order_free, pivots)
        batch = batch_dimensions(operands, cores)
        arguments |= {key: _data(name, key, x, batch, cores[key]) for key, x in operands.items()}
    for key in (key for key, field in fields.items() if field.roles == "ru"):
        # The join may have put its rows in another order, and no operand leads its columns.
        check_one_order(name, key, *(index_along(operands[key], dim) for dim in cores[key]))
    if any(len(cores[key]) < len(field.axes) for key, field in fields.items()):
        arguments["vector"] = True
    if units:
        check_units(name, given)
    for key, parts in pairs.items():
        arguments[key] = tuple(arguments.pop(part) for part in parts)
    arrays = list(operands.values())
    labels = merged_labels(arrays)
    with labelling(labels_along(batch, labels, arrays)):
        result = function(**arguments)

    k = min(array.sizes[dim] for array in arrays for dim in naming.dims if dim in array.dims)
    # An option of the record that the function does not offer is off.
    produced = (*operation.outputs_for(defaultdict(bool, arguments)), Field("info", ""))
    outputs, attributes = [], inherited_attributes(sources)
    for field, data in zip(produced, unpacked(result), strict=False):
        core = naming.of_output(field, data.shape, k)
        kept = labels.drop_dims(naming.borrowed(field, core), errors="ignore")
        if arguments.get("keepdims") and field.name != "info":
            core = list(dims)
        _check_distinct(name, field.name, batch + core)
        # A Dataset cannot hold a variable with the name of a coordinate, such as a raster's x.
        is_taken = any(field.name in (*array.coords, *array.dims) for array in arrays)
        title = f"{name}_{field.name}" if is_taken else field.name
        output = with_labels(title, data, batch + core, kept)
        output = output.assign_attrs(flags(result.causes) if field.name == "info" else attributes)
        if field.kind == "count":
            output.encoding["_FillValue"] = fill_value(output.dtype)
        outputs.append(with_projection(output, sources))
    return with_arrays(result, iter(outputs))


def _operation(name: str, arguments: Mapping[str, Any]) -> Operation[Any]:
    if f"checked_{name}" in RECORDS and arguments["rcond"] is not None:
        return RECORDS[f"checked_{name}"]
    return RECORDS[name if arguments.get("compute_uv", True) else "svdvals"]


def _data(
    function: str, key: str, array: xr.DataArray, batch: list[Hashable], core: list[Hashable]
) -> Any:
    _check_distinct(function, key, batch + core)
    if not set(core) <= set(array.dims):
        raise ValueError(f"{function}: {key} needs dimensions {core}, but has {array.dims}")
    return unlabelled(array, batch, core)


def _labelled_fields(
    function: str, operation: Operation[Any], arguments: Mapping[str, Any]
) -> dict[str, Field]:
    """Of the arguments that are labelled operands, in the order of the record."""
    declared = {field.name: field for field in operation.operands}
    fields = {}
    for key, value in arguments.items():
        field = declared.get(key) or declared.get(_ALIASES.get(key, key))
        if field is None:
            continue
        if isinstance(value, xr.DataArray):
            fields[key] = field
        elif value is not None and (field.axes or as_array(value).ndim):
            raise TypeError(f"{function}: {key} must be a DataArray, not {type(value).__name__}")
    return dict(sorted(fields.items(), key=lambda entry: operation.operands.index(entry[1])))


def _check_dimensions(
    function: str, key: str, field: Field, array: xr.DataArray, naming: Naming
) -> None:
    check_not_repeated(function, key, array)
    if field.roles == "ru" or not ("r" in field.axes or (function in _FITS and key == "b")):
        return
    shared = naming.of_operand(field, array)[0]
    (other,) = (dim for dim in naming.dims if dim != shared)
    if other in array.dims:
        new = f"{naming.dims[1]}_2"
        # In a product, the rows of b meet the columns of a.
        names = {other: shared, shared: new} if function == "matmul" else {other: new}
        names = {old: name for old, name in names.items() if old in array.dims}
        columns = f" and rhs_dim={new!r}" if new in names.values() and "r" in field.axes else ""
        raise ValueError(
            f"{function}: the result would have the dimension {other!r} twice, because {key} "
            f"may share only {shared!r} with the matrices. Pass {key}.rename({names}){columns}."
        )


def _check_distinct(function: str, name: str, dims: list[Hashable]) -> None:
    if len(set(dims)) < len(dims):
        raise ValueError(
            f"{function}: {name} would have a dimension twice among {dims}. "
            "Rename one, or choose another new_dim."
        )


def on_data_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    name = function.__name__
    plain = inspect.signature(function)
    keywords = dict(inspect.signature(_call).parameters)
    names = ["dims"] if takes_one_dimension(RECORDS[name]) else ["dims", "new_dim"]
    if any("r" in (field.roles or field.axes) for field in RECORDS[name].operands):
        names.append("rhs_dim")
    signature = plain.replace(
        parameters=[
            *(parameter for parameter in plain.parameters.values() if parameter.name != "vector"),
            *(keywords[key].replace(kind=inspect.Parameter.KEYWORD_ONLY) for key in names),
        ]
    )

    def labelled(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        naming = {key: given.pop(key) for key in names if key in given}
        defaults = {key: parameter.default for key, parameter in plain.parameters.items()}
        return _call(function, defaults | given, **naming)

    labelled.__name__ = labelled.__qualname__ = name
    labelled.__signature__ = signature  # type: ignore[attr-defined]
    labelled.__module__ = "dasklinalg.xarray"
    labelled.__doc__ = labelled_docstring(function, "rhs_dim" in names, name in _FITS)
    return labelled
