"""A vectorized function whose signature names dimensions."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr

from dasklinalg._api.call import Policy
from dasklinalg._api.datasets import merged
from dasklinalg._api.lazy.coordinates import labelling
from dasklinalg._api.results import Result, unpacked, with_arrays
from dasklinalg._api.vectorize import MAX_ITERATIONS, Vectorized, check_mask_dtype, task_of
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import check_one_order, labels_of
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._runtime import BlockTask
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
from dasklinalg.xarray._datasets import for_each_variable, variable_of
from dasklinalg.xarray._failures import flags, labels_along
from dasklinalg.xarray._naming import check_not_repeated
from dasklinalg.xarray._projections import with_projection


def vectorize(
    pyfunc: Callable[..., Any] | None = None,
    *,
    signature: str,
    max_iterations: int = MAX_ITERATIONS,
    fill_value: int | None = None,
) -> Any:
    """`dasklinalg.vectorize` for DataArrays and Datasets, whose core dimensions may lie anywhere.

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
    fill_value : int, optional
        What integer and boolean outputs hold for an item that has no result. It is saved as their
        ``_FillValue``, so such items are read back as gaps. Booleans become integers, a dtype that
        cannot hold the value is widened, and an item that returns the value fails.

        By default they hold -1 or false. Then -1 is saved as the ``_FillValue`` only of outputs
        that cannot be negative otherwise, such as indices and counts.

    Returns
    -------
    callable
        It takes DataArrays, whose other dimensions are the batch and broadcast by name. A number,
        or a plain array with only its core axes, is shared by the whole batch. The keywords are
        those of `dasklinalg.vectorize`, and ``where`` is a DataArray.

        Results are lazy, have the batch dimensions first, and keep their coordinates. A function
        that returns a named tuple, a dataclass, a dictionary or a result of SciPy's gives a
        Dataset.

        An operand may be a Dataset. The function then runs on each variable that has the core
        dimensions, and each output is a Dataset of those variables. Several Datasets are paired by
        the names of their variables.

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
    if fill_value is not None:
        if isinstance(fill_value, bool) or not isinstance(fill_value, numbers.Integral):
            raise TypeError(f"vectorize: fill_value must be an integer, not {fill_value!r}")
        if not -(2**63) <= (fill_value := int(fill_value)) < 2**63:
            raise ValueError(f"vectorize: fill_value must fit int64, but is {fill_value}")
    return LabelledVectorized.decorating(pyfunc, signature, max_iterations, fill_value=fill_value)


vectorize.__module__ = "dasklinalg.xarray"


class LabelledVectorized(Vectorized):
    _AXIS = r".+"

    def __init__(self, *arguments: Any, fill_value: int | None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._fill_value = fill_value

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
        datasets = {key: x for key, x in arguments.items() if isinstance(x, xr.Dataset)}
        if not datasets:
            result = self._on_data_arrays(arguments, cores, keywords, policy)
            if policy.return_info:
                return result._make([self._gathered(result.result), result.info])
            return self._gathered(result)

        def on_variable(variable: xr.DataArray) -> Any:
            own = {key: variable_of(name, key, x, variable.name) for key, x in datasets.items()}
            return self._on_data_arrays(arguments | own, cores, keywords, policy)

        # One without core dimensions holds settings or masks, and does not say which are the data.
        first = next((key for key in datasets if cores[key]), next(iter(datasets)))
        return for_each_variable(name, datasets[first], cores[first], on_variable)

    @staticmethod
    def _gathered(outputs: Any) -> Any:
        """Outputs that the function has named are the variables of a Dataset."""
        is_lone = isinstance(outputs, xr.DataArray)
        keys = () if is_lone else tuple(outputs._asdict())
        if keys == output_names(len(keys)):
            return outputs
        return merged({array.name: array for array in unpacked(outputs)}, {})

    def _on_data_arrays(
        self, arguments: dict[str, Any], cores: Cores, keywords: Mapping[str, Any], policy: Policy
    ) -> Any:
        name, encodings = self.__name__, [dict[str, int]() for _ in self._outputs]

        def lazy_task(call: VectorizedCall, units: Sequence[Any]) -> BlockTask:
            function = replace(call.function, fill_value=self._fill_value)
            task, _ = task_of(replace(call, function=function), units)
            for encoding, x in zip(encodings, task.outputs, strict=True):
                # With a fill value, integers are read back as floats. So it is set only at need.
                is_wanted = x.may_be_filled or call.mask or self._fill_value is not None
                if is_wanted and x.gap_marker is not None:
                    encoding["_FillValue"] = x.gap_marker
            return task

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
                values = list(arguments.values())
                result = self._call_on_arrays(values, mask, keywords, policy, lazy_task)
        check_arithmetic(name, units)
        sources = [array for key, array in given.items() if key != "where"]
        result = self._labelled(result, policy.return_info, batch, labels, sources)
        for array, encoding in zip(unpacked(result), encodings, strict=False):
            array.encoding.update(encoding)
        return result

    def _check_operand(self, key: str, value: Any, core: list[Any]) -> None:
        name = self.__name__
        if not isinstance(value, xr.DataArray):
            is_labelled = isinstance(value, xr.Variable) or labels_of(value)
            if is_labelled or as_array(value).ndim > len(core):
                raise TypeError(
                    f"{name}: {key} must be a DataArray or a Dataset, not {type(value).__name__}. "
                    "Only what the whole batch shares may be plain, with just the axes "
                    f"({', '.join(core)})."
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
