"""``curve_fit`` on DataArrays, with named parameters."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from typing import Any, cast

import numpy as np
import xarray as xr

from dasklinalg._api.lazy.coordinates import labelling
from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg._inputs.forms import as_array, nan_filled
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._linalg.fits import curve_fit as plain
from dasklinalg._linalg.fits.calls import carried_out, real_array
from dasklinalg.xarray._alignment import aligned, batch_dimensions, merged_labels
from dasklinalg.xarray._arrays import decoded, inherited_attributes, unlabelled, with_labels
from dasklinalg.xarray._datasets import for_each_variable
from dasklinalg.xarray._failures import flags, labels_along
from dasklinalg.xarray._projections import with_projection

_PARAM, _PREDICTOR = "param", "curve_fit_predictor"
#: With the dimensions that xarray's own ``curvefit`` has.
_OUTPUTS = {"popt": [_PARAM], "pcov": ["cov_i", "cov_j"], "info": []}

_OUR_KEYWORDS = {"errors": "on_error", "skipna": "nan_policy", "reduce_dims": "dim"}


def curve_fit(
    f: Callable[..., Any],
    x: Any,
    data: xr.DataArray | xr.Dataset,
    dim: Hashable | Sequence[Hashable],
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    bounds: Any = None,
    *,
    param_names: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """`dasklinalg.curve_fit` along a dimension, with the parameters under their names.

    Parameters
    ----------
    f : callable
        The model ``f(x, *params)``, which gets plain arrays.
    x : str, DataArray or array_like, or a list of names and DataArrays
        The predictor, or several, which the model gets as the rows of one array. A name is that of
        a coordinate of ``data``. With batch dimensions, each series has its own.
    data : DataArray or Dataset
        Of a Dataset, each variable that has ``dim`` is fitted, and each result is a Dataset.
    dim : str or list of str
        The dimension to fit along. Several are flattened into one.
    p0 : dict, sequence or DataArray, optional
        Numbers or DataArrays by the names of the parameters, or in their order; or a DataArray
        with the dimension ``"param"``. What is left out is the argument's default in ``f``, or else
        as in `dasklinalg.curve_fit`.
    sigma : DataArray or array_like, optional
        The standard deviations of the data.
    absolute_sigma : bool
        If false, ``pcov`` is scaled by the cost per degree of freedom.
    bounds : dict or pair, optional
        ``(lower, upper)`` by name, or one such pair in the forms of ``p0``.
    param_names : sequence of str, optional
        For a model that takes ``*params``.
    **options
        The keywords of `dasklinalg.curve_fit`.

    Returns
    -------
    popt : DataArray
        Lazy, with the batch dimensions and ``"param"``.
    pcov : DataArray
        With the batch dimensions, ``"cov_i"`` and ``"cov_j"``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, dasklinalg.xarray as dlx
    >>> def decay(t, height, rate):
    ...     return height * np.exp(-rate * t)
    >>> data = xr.DataArray([[8, 27], [4, 9], [2, 3]], {"t": [0, 1, 2]}, ("t", "site"))
    >>> dlx.curve_fit(decay, "t", data, "t", p0={"height": 10}).popt.sel(param="height").values
    array([ 8., 27.])
    """
    dims: list[Hashable] = list(dim) if isinstance(dim, list | tuple) else [dim]
    if isinstance(data, xr.Dataset):

        def fit(variable: xr.DataArray) -> Any:
            given = (_of_variable(y, variable.name) for y in (p0, sigma, absolute_sigma, bounds))
            return curve_fit(f, x, variable, dim, *given, param_names=param_names, **options)

        return for_each_variable("curve_fit", data, dims[:1], fit)
    if not isinstance(data, xr.DataArray):
        raise TypeError(f"curve_fit: data must be a DataArray, not {type(data).__name__}")
    if not set(dims) <= set(data.dims):
        raise ValueError(f"curve_fit: data needs dimensions {dims}, but has {data.dims}")

    for theirs in options.keys() & _OUR_KEYWORDS:
        raise TypeError(f"curve_fit: in place of xarray's {theirs}, use {_OUR_KEYWORDS[theirs]}")

    names = _names(f, p0, param_names)
    with collecting_units() as units:
        series = {"data": data, "x": _predictors(x, data, dims)}
        if sigma is not None:
            series["sigma"] = _along(sigma, data, dims, "sigma")
        given = series | _parameters(f, names, p0, bounds)
        for key in given.keys() - series.keys():
            if own := set(dims).intersection(given[key].dims):
                raise ValueError(f"curve_fit: p0 and bounds cannot vary along {own.pop()!r}")
        cores: Any = {key: dims if key in series else [_PARAM] for key in given}
        arrays = aligned("curve_fit", given, cores)
        batch = batch_dimensions(arrays, {key: [*dims, _PARAM, _PREDICTOR] for key in arrays})
        if clashing := {*batch, *data.dims} & {_PARAM, *_OUTPUTS["pcov"]}:
            raise ValueError(f"curve_fit: the results need the dimension {clashing.pop()!r}")
        labels = merged_labels([arrays[key] for key in arrays if key != "x"])
        with labelling(labels_along(batch, labels, arrays.values())):
            result = _unlabelled_fit(
                f, arrays, batch, dims, absolute_sigma=absolute_sigma, **options
            )
    check_arithmetic("curve_fit", units)

    labels = labels.drop_vars(_PARAM, errors="ignore").drop_dims(dims, errors="ignore")
    outputs = []
    for (name, core), values in zip(_OUTPUTS.items(), unpacked(result), strict=False):
        output = with_labels(name, values, [*batch, *core], labels)
        output = output.assign_coords(dict.fromkeys(core, names))
        output = output.assign_attrs(inherited_attributes([data]) if core else flags(result.causes))
        outputs.append(with_projection(output, [data]))
    return with_arrays(result, iter(outputs))


curve_fit.__module__ = "dasklinalg.xarray"


def _of_variable(value: Any, name: Hashable) -> Any:
    """A Dataset among the other arguments has a part for each variable."""
    if isinstance(value, xr.Dataset):
        return value[name]
    if isinstance(value, Mapping):
        return {key: _of_variable(part, name) for key, part in value.items()}
    return [_of_variable(x, name) for x in value] if isinstance(value, list | tuple) else value


def _unlabelled_fit(
    f: Any, arrays: Mapping[str, xr.DataArray], batch: list[Any], dims: list[Any], **options: Any
) -> Any:
    def taken(key: str, core: list[Any]) -> Any:
        if key not in arrays:
            return None
        own = batch if set(batch) & set(arrays[key].dims) else []
        values = unlabelled(arrays[key], own, core)
        is_flat = core == [_PARAM] or len(dims) == 1
        return values if is_flat else values.reshape(*values.shape[: -len(dims)], -1)

    rows = [_PREDICTOR] * (_PREDICTOR in arrays["x"].dims)
    x, bounds = taken("x", rows + dims), (taken("lower", [_PARAM]), taken("upper", [_PARAM]))
    is_shared = x.ndim == len(rows) + 1
    fit = inspect.unwrap(plain.curve_fit)(
        f,
        x if is_shared else np.empty(0, x.dtype),
        taken("data", dims),
        taken("p0", [_PARAM]),
        taken("sigma", dims),
        bounds=bounds,
        **options,
    )
    if not is_shared:
        del fit.options["xdata"]
        fit.operands["xdata"] = x, "km"[-len(rows) - 1 :]
    return carried_out("curve_fit", fit, is_eager=False)


def _along(value: Any, data: xr.DataArray, dims: list[Any], name: str) -> xr.DataArray:
    """With all of the dimensions."""
    if isinstance(value, str):
        if value not in (*data.coords, *data.dims):
            raise ValueError(f"curve_fit: {name} is {value!r}, but data has no such coordinate")
        value = data[value]
    if not isinstance(value, xr.DataArray):
        array = real_array("curve_fit", name, value)
        own = [_PREDICTOR, *dims][len(dims) + 1 - array.ndim :]
        if array.ndim not in (0, len(dims), len(dims) + (name == "x")):
            raise TypeError(f"curve_fit: {name} must be a DataArray, or have just the axes {dims}")
        value = xr.DataArray(nan_filled(array), dims=own)
    real_array("curve_fit", name, value)
    lacking = {dim: data.sizes[dim] for dim in dims if dim not in value.dims}
    return decoded(value).expand_dims(lacking) if lacking else value


def _joined(arrays: Sequence[xr.DataArray], dim: str) -> xr.DataArray:
    join = xr.get_options()["arithmetic_join"]
    bare = (decoded(x).reset_coords(drop=True) for x in arrays)
    return xr.concat(xr.broadcast(*xr.align(*bare, join=join)), dim)


def _predictors(x: Any, data: xr.DataArray, dims: list[Any]) -> xr.DataArray:
    is_list = isinstance(x, list | tuple) and any(isinstance(y, str | xr.DataArray) for y in x)
    found = [_along(y, data, dims, "x") for y in (x if is_list else [x])]
    return found[0] if len(found) == 1 else _joined(found, _PREDICTOR)


def _names(f: Callable[..., Any], p0: Any, given: Sequence[str] | None) -> list[Any]:
    plain.check_model(f)
    names = plain.parameter_names(f) if given is None else list(given)
    if isinstance(p0, xr.DataArray) and _PARAM in p0.coords:
        return names or list(p0[_PARAM].values)
    if isinstance(p0, Mapping):
        return names or list(p0)
    if p0 is not None and given is None:
        count = p0.sizes.get(_PARAM, 1) if isinstance(p0, xr.DataArray) else len(p0)
        return names[:count] if names else [f"p{i}" for i in range(count)]
    if not names:
        raise ValueError("curve_fit: the signature of f names no parameters. Give param_names.")
    return names


def _by_name(key: str, value: Any, names: list[Any]) -> dict[Any, Any]:
    if isinstance(value, xr.DataArray) and _PARAM in value.dims:
        parts = [value.isel({_PARAM: i}, drop=True) for i in range(value.sizes[_PARAM])]
        is_named = _PARAM in value.coords
        value = dict(zip(value[_PARAM].values.tolist(), parts, strict=True)) if is_named else parts
    if isinstance(value, Mapping):
        if unknown := [name for name in value if name not in names]:
            raise ValueError(f"curve_fit: {key} has {unknown}, but the parameters are {names}")
        return dict(value)
    if (
        isinstance(value, xr.DataArray)
        or not isinstance(value, Sized)
        or getattr(value, "ndim", 1) == 0
    ):
        return {} if value is None else dict.fromkeys(names, value)
    if len(value) != len(names):
        raise ValueError(f"curve_fit: {key} has {len(value)} entries for the parameters {names}")
    return dict(zip(names, cast(Any, value), strict=True))


def _parameters(f: Any, names: list[Any], p0: Any, bounds: Any) -> dict[str, xr.DataArray]:
    """The first guess and the bounds, along the dimension of the parameters."""

    def stacked(key: str, values: Mapping[Any, Any], default: float) -> xr.DataArray:
        parts = [default if values.get(name) is None else values[name] for name in names]
        if not all(
            isinstance(x, xr.DataArray) or np.isscalar(x) or np.shape(x) == () for x in parts
        ):
            raise TypeError(f"curve_fit: each entry of {key} must be a number or a DataArray")
        arrays = [x if isinstance(x, xr.DataArray) else xr.DataArray(as_array(x)) for x in parts]
        return _joined(arrays, _PARAM).transpose(..., _PARAM)

    if isinstance(bounds, Mapping):
        if wrong := [k for k, x in bounds.items() if not isinstance(x, Sized) or len(x) != 2]:
            raise ValueError(
                f"curve_fit: the bounds of {wrong[0]!r} must be the pair (lower, upper)"
            )
        bounds = [{name: pair[side] for name, pair in bounds.items()} for side in (0, 1)]
    lower, upper = (
        stacked("bounds", _by_name("bounds", ends, names), default)
        for ends, default in zip(
            plain.pair_of_bounds("curve_fit", bounds),
            (-math.inf, math.inf),
            strict=True,
        )
    )
    given = _by_name("p0", p0, names)
    guess = stacked("p0", given, 1)
    if len(given) < len(names):
        arguments = inspect.signature(f).parameters.values()
        defaults = {x.name: x.default for x in arguments if isinstance(x.default, int | float)}
        own = stacked("p0", defaults, math.nan)
        inside = xr.apply_ufunc(
            lambda *ends: plain.first_guess(len(names), *ends),
            *(x.transpose(..., _PARAM) for x in xr.broadcast(lower, upper)),
            dask="allowed",
        )
        is_given = xr.DataArray([name in given for name in names], dims=_PARAM)
        guess = guess.where(is_given, own.where((lower <= own) & (own <= upper), inside))
    return {"p0": guess, "lower": lower, "upper": upper}
