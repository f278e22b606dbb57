"""Joining the operands' labels."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any

import dask.array as da
import xarray as xr

from dasklinalg._api.lazy.at_hand import blocks_at_hand
from dasklinalg._inputs.dask_arrays import from_foreign, is_foreign
from dasklinalg.xarray._arrays import decoded

#: Labelled operands by the name of their argument.
Operands = dict[str, xr.DataArray]
#: Likewise their core dimensions.
Cores = dict[str, list[Hashable]]


def aligned(
    function: str,
    operands: Operands,
    cores: Cores,
    is_order_free: bool = False,
    pivots: Collection[str] = (),
) -> Operands:
    """The operands joined as in xarray's arithmetic, but with their items intact."""
    operands = {key: _native(array) for key, array in operands.items()}
    if len(operands) <= 1:
        return operands
    join, arrays = xr.get_options()["arithmetic_join"], list(operands.values())
    if join in ("outer", "left", "right") and not _have_the_same_labels(arrays):
        # The NaN for an absent label goes in by np.where, which drops masks.
        arrays = [x if key in pivots else decoded(x) for key, x in operands.items()]
    if join not in ("exact", "override"):
        for dim in dict.fromkeys(dim for core in cores.values() for dim in core):
            arrays = _with_core_aligned(function, arrays, dim, join, is_order_free)
    arrays = list(xr.align(*arrays, join=join, copy=False))

    for number, (key, given) in enumerate(operands.items()):
        if key in pivots and arrays[number].dtype != given.dtype:
            # Pivots cannot be NaN, so their factor says that they are absent.
            arrays[0] = arrays[0].where(arrays[number].notnull().all(cores[key]))
            arrays[number] = arrays[number].fillna(0).astype(given.dtype)
    return dict(zip(operands, map(_native, arrays), strict=True))


def _native(array: xr.DataArray) -> xr.DataArray:
    """With dask's own arrays, for coordinates too: xarray cannot compute a mix of two kinds."""
    if is_foreign(array.variable._data):
        array = array.copy(deep=False, data=from_foreign(array.data))
    lazy = {name: x for name, x in array.coords.variables.items() if is_foreign(x._data)}
    converted = {name: x.copy(deep=False, data=from_foreign(x.data)) for name, x in lazy.items()}
    return array.assign_coords(converted) if converted else array


def _have_the_same_labels(arrays: list[xr.DataArray]) -> bool:
    try:
        xr.align(*arrays, join="exact", copy=False)
    except ValueError:
        return False
    return True


def _with_core_aligned(
    function: str, arrays: list[xr.DataArray], dim: Hashable, join: str, is_order_free: bool
) -> list[xr.DataArray]:
    """Where order matters, the arrays with the first labels that any has along a matrix axis."""
    holders = [array for array in arrays if dim in array.dims]
    indexes = [index for array in holders if (index := index_along(array, dim)) is not None]
    if all(index.equals(indexes[0]) for index in indexes[1:]):
        return arrays
    first, *others = indexes
    if join == "inner" and not all(first.isin(index).any() for index in others):
        raise ValueError(
            f"{function}: the operands have no label of {dim!r} in common. Give them the same "
            f"labels, or match them by position: drop_vars({dim!r}) on all but one."
        )
    # An operand without labels cannot follow the others into a new order.
    if is_order_free and len(indexes) == len(holders):
        return arrays
    would_cut = join in ("inner", "right") and not all(first.isin(i).all() for i in others)
    would_grow = join in ("outer", "right") and not all(i.isin(first).all() for i in others)
    if would_cut or would_grow:
        raise ValueError(
            f"{function}: the operands have different labels along {dim!r}, and the {join} join "
            f"would {'cut' if would_cut else 'pad'} the matrices. Give the other operands the "
            "labels of the first, as by reindex_like, or select the same labels of all beforehand."
        )
    rest = {other for array in arrays for other in array.dims} - {dim}
    return list(xr.align(*arrays, join="left", exclude=rest, copy=False))


def batch_dimensions(arrays: Operands, cores: Cores) -> list[Hashable]:
    return [*dict.fromkeys(d for key, x in arrays.items() for d in x.dims if d not in cores[key])]


def index_along(array: xr.DataArray, dim: Hashable) -> Any:
    """The pandas index by which xarray aligns a dimension, or None."""
    names = [name for name in array.xindexes if array[name].dims == (dim,)]
    return array[dim if dim in names else names[0]].to_index() if names else None


def merged_labels(arrays: list[xr.DataArray]) -> xr.Dataset:
    """The coordinates of aligned operands, without those on which they disagree."""
    dims = {dim for array in arrays for dim in array.dims}
    seen: dict[Hashable, xr.Variable] = {}
    conflicting, deferred = set(), {}
    for array in arrays:
        for name, variable in array.coords.variables.items():
            first = seen.setdefault(name, variable)
            if first is variable or name in dims or _have_one_graph(first, variable):
                continue
            if _is_at_hand(first) and _is_at_hand(variable):
                pair = (x.to_base_variable().compute(scheduler="sync") for x in (first, variable))
                conflicting |= set() if xr.Variable.broadcast_equals(*pair) else {name}
            else:
                seen[name] = deferred[name] = _agreed(name, first, variable)
    datasets = []
    for array in arrays:
        # A scalar coordinate gives way to another operand's dimension or index.
        dropped = (conflicting | dims - set(array.dims)) - set(array.xindexes)
        datasets.append(array.coords.to_dataset().drop_vars(dropped, errors="ignore"))
    merged = xr.merge(datasets, compat="override", join="exact")
    return merged.assign_coords({k: x for k, x in deferred.items() if k not in conflicting})


def _have_one_graph(first: xr.Variable, second: xr.Variable) -> bool:
    if first.chunks is None or second.chunks is None:
        return False
    return first.dims == second.dims and first.data.name == second.data.name


def _is_at_hand(variable: xr.Variable) -> bool:
    data = None if variable.chunks is None else variable.data
    return not isinstance(data, da.Array) or blocks_at_hand([data]) is not None


def _agreed(name: Hashable, first: xr.Variable, second: xr.Variable) -> xr.Variable:
    """To compare lazy coordinates would be to compute them, so that is left until they are."""

    def checked(x: Any, y: Any) -> Any:
        if ((x != y) & ((x == x) | (y == y))).any():
            raise ValueError(
                f"the operands disagree on the coordinate {name!r}. Call drop_vars({name!r}) on "
                "the result, or on the operands whose values you do not want."
            )
        return x

    sizes = {**first.sizes, **second.sizes}
    x, y = (da.asarray(variable.set_dims(sizes).data) for variable in (first, second))
    agreed = da.map_blocks(checked, x, y.rechunk(x.chunks), meta=x._meta)
    return xr.Variable(list(sizes), agreed, first.attrs, first.encoding)
