"""A vectorized function whose signature names dimensions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from dasklinalg._api.call import Policy
from dasklinalg._api.datasets import merged
from dasklinalg._api.lazy.coordinates import labelling
from dasklinalg._api.results import Result, unpacked, with_arrays
from dasklinalg._api.vectorize import MAX_ITERATIONS, Vectorized, check_mask_dtype
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import check_one_order, labels_of
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._runtime.names import output_names
from dasklinalg.xarray._alignment import (
    Cores,
    Operands,
    aligned,
    batch_dimensions,
    index_along,
    merged_labels,
)
from dasklinalg.xarray._arrays import inherited_attributes, unlabelled, with_labels
from dasklinalg.xarray._failures import flags, labels_along
from dasklinalg.xarray._naming import check_not_repeated
from dasklinalg.xarray._projections import with_projection


def vectorize(
    pyfunc: Callable[..., Any] | None = None,
    *,
    signature: str,
    max_iterations: int = MAX_ITERATIONS,
) -> Any:
    """`dasklinalg.vectorize` for DataArrays, whose core dimensions may lie anywhere.

    Parameters
    ----------
    pyfunc : callable
        It gets plain arrays, with their axes in the order of the signature.
    signature : str
        The core dimensions of the operands and outputs by name, as in ``"(time)->(),(term)"``. A
        name may hold anything but commas and parentheses. An output dimension that no operand has
        is new, and takes its length from the function.
    max_iterations : int, default 10000
        As in `dasklinalg.vectorize`.

    Returns
    -------
    callable
        It takes DataArrays, whose other dimensions are the batch and broadcast by name. A number,
        or a plain array with only its core axes, is shared by the whole batch. The keywords are
        those of `dasklinalg.vectorize`, and ``where`` is a DataArray.

        Results are lazy, have the batch dimensions first, and keep their coordinates. A function
        that returns a named tuple or a dictionary gives a Dataset.

    Examples
    --------
    >>> import numpy as np, xarray as xr, dasklinalg.xarray as dlx
    >>> @dlx.vectorize(signature="(time)->()")
    ... def swing(series):
    ...     return series.max() - series.min()
    >>> swing(xr.DataArray([[1.0, 5.0], [3.0, 4.0]], dims=("time", "site"))).compute()
    <xarray.DataArray 'swing' (site: 2)> Size: 16B
    array([2., 1.])
    Dimensions without coordinates: site
    """
    return LabelledVectorized.decorating(pyfunc, signature, max_iterations)


vectorize.__module__ = "dasklinalg.xarray"


class LabelledVectorized(Vectorized):
    _AXIS = r".+"

    @classmethod
    def _parsed(cls, signature: str) -> list[list[tuple[str, ...]]]:
        inputs, outputs = super()._parsed(signature)
        for number, axes in enumerate(outputs, 1):
            _check_names("vectorize", f"output {number}", axes)
        return [inputs, outputs]

    def _call(
        self, values: Sequence[Any], where: Any, keywords: Mapping[str, Any], policy: Policy
    ) -> Any:
        name = self.__name__
        arguments = dict(zip(self._operand_names, values, strict=True))
        cores: Cores = dict(zip(arguments, map(list, self._inputs), strict=True))
        if where is not None:
            arguments["where"], cores["where"] = where, []
        with collecting_units() as units:
            for key, value in arguments.items():
                self._check_operand(key, value, cores[key])
            given = {key: x for key, x in arguments.items() if isinstance(x, xr.DataArray)}
            arrays = _joined(name, given, cores)
            batch = batch_dimensions(arrays, cores)
            arguments |= {key: unlabelled(x, batch, cores[key]) for key, x in arrays.items()}
            mask = arguments.pop("where", None)
            labels = merged_labels(list(arrays.values()))
            with labelling(labels_along(batch, labels, arrays.values())):
                result = super()._call(list(arguments.values()), mask, keywords, policy)
        check_arithmetic(name, units)
        sources = [array for key, array in given.items() if key != "where"]
        return self._labelled(result, policy.return_info, batch, labels, sources)

    def _check_operand(self, key: str, value: Any, core: list[Any]) -> None:
        name = self.__name__
        if not isinstance(value, xr.DataArray):
            is_labelled = isinstance(value, xr.Dataset | xr.Variable) or labels_of(value)
            if is_labelled or as_array(value).ndim > len(core):
                raise TypeError(
                    f"{name}: {key} must be a DataArray, not {type(value).__name__}. Only what the "
                    f"whole batch shares may be plain, with just the axes ({', '.join(core)})."
                )
            return
        _check_names(name, key, core)
        if not set(core) <= set(value.dims):
            raise ValueError(f"{name}: {key} needs dimensions {core}, but has {value.dims}")
        named = {axis for axes in (*self._inputs, *self._outputs) for axis in axes}
        check_not_repeated(name, key, value)
        for dim in value.dims:
            if dim in named and dim not in core:
                raise ValueError(
                    f"{name}: {key} has {dim!r} as a batch dimension, but the signature has it as "
                    "a core dimension of another operand or of an output. Reduce or rename it."
                )
        # The function may well take row i and column i for the same variable.
        for pair in itertools.combinations(core, 2):
            check_one_order(name, key, *(index_along(value, dim) for dim in pair))

    def _labelled(
        self,
        result: Any,
        has_info: bool,
        batch: list[Hashable],
        labels: xr.Dataset,
        sources: list[xr.DataArray],
    ) -> Any:
        outputs = result.result if has_info else result
        is_lone = not isinstance(outputs, Result)
        keys = (self.__name__,) if is_lone else tuple(outputs._asdict())
        dims = {*batch, *itertools.chain(*self._outputs)}
        taken = dims | {key for key, x in labels.coords.items() if set(x.dims) <= dims}

        def labelled(key: Any, data: Any, core: Sequence[str], others: Sequence[Any]) -> Any:
            # A Dataset cannot hold a variable with the name of a coordinate, such as a raster's x.
            while key in taken or key in others:
                key = f"{self.__name__}_{key}"
            return with_projection(with_labels(key, data, [*batch, *core], labels), sources)

        attributes, arrays = inherited_attributes(sources), []
        for key, data, core in zip(keys, unpacked(outputs), self._outputs, strict=True):
            others = [other for other in keys if other != key]
            arrays.append(labelled(key, data, core, others).assign_attrs(attributes))
        if not is_lone and keys != output_names(len(keys)):
            outputs = merged({array.name: array for array in arrays}, {})
        else:
            outputs = with_arrays(outputs, iter(arrays))
        if not has_info:
            return outputs
        info = labelled("info", result.info, (), keys).assign_attrs(flags(result.causes))
        return result._make([outputs, info])


def _check_names(function: str, holder: str, axes: Sequence[str]) -> None:
    for axis in axes:
        if axis.isdecimal():
            raise ValueError(
                f"{function}: the signature gives {holder} the length {axis}, but a DataArray "
                "needs the name of a dimension there. The length follows by itself."
            )
        if axes.count(axis) > 1:
            raise ValueError(
                f"{function}: the signature gives {holder} the dimension {axis!r} twice, which a "
                f"DataArray cannot have. Name each axis, as in ({axis},{axis}_2)."
            )


def _joined(function: str, arrays: Operands, cores: Cores) -> Operands:
    if "where" in arrays:
        check_mask_dtype(function, arrays["where"].dtype)
    # Nothing says that a user's function is indifferent to the order of a series, or to gaps in it.
    joined = aligned(function, arrays, cores, is_order_free=False)
    if "where" in joined and joined["where"].dtype != bool:
        # A label that the mask lacks has got NaN, and lies outside it.
        joined["where"] = joined["where"] == 1
    return joined
