"""The named tuples in which several outputs come back."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import dask

from dasklinalg._api.tables import html_table
from dasklinalg._dask import InPlacePlan

_TYPES_BY_FIELDS: dict[tuple[str, ...], Any] = {}


class Result:
    """What a named tuple of lazy arrays can do as a whole."""

    _plan: InPlacePlan | None = None

    def __init_subclass__(cls) -> None:
        _TYPES_BY_FIELDS[cls._fields] = cls  # type: ignore[attr-defined]

    def compute(self, **kwargs: Any) -> Self:
        """Compute all fields together, so that each block is factorized once."""
        values = self._plan.compute(unpacked(self), kwargs) if self._plan else None
        return with_arrays(self, iter(values)) if values else dask.compute(self, **kwargs)[0]

    def persist(self, **kwargs: Any) -> Self:
        """Persist all fields together, so that each block is factorized once."""
        arrays = self._plan.persist(unpacked(self), kwargs) if self._plan else None
        return with_arrays(self, iter(arrays)) if arrays else dask.persist(self, **kwargs)[0]

    def to_dataset(self) -> Any:
        """The fields of a result of `dasklinalg.xarray`, as the variables of one Dataset."""
        from dasklinalg._labels.datasets import as_dataset  # It needs xarray, which is optional.

        return as_dataset({name.rpartition(".")[2]: x for name, x in _arrays_in(self)})

    def __getstate__(self) -> None:
        """Pickle the fields alone: the plan would carry the operands a second time."""

    def _repr_html_(self) -> str | None:
        arrays = dict(_arrays_in(self))
        # Once computed, the values say more than their shapes.
        if not all(dask.is_dask_collection(x) and hasattr(x, "shape") for x in arrays.values()):
            return None
        rows = [(name, *_summary(array)) for name, array in arrays.items()]
        return html_table((type(self).__name__, "shape", "dtype", "chunk", "blocks"), rows)


def _arrays_in(result: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in result._asdict().items():
        if isinstance(value, Result):
            yield from _arrays_in(value, f"{name}.")
        elif not isinstance(value, bool):
            yield prefix + name, value


def _summary(array: Any) -> tuple[object, ...]:
    shape = array.shape
    if hasattr(array, "dims"):
        shape = f"({', '.join(f'{dim}: {length}' for dim, length in array.sizes.items())})"
        array = array.data
    return shape, array.dtype, array.chunksize, array.npartitions


class SVDResult(Result, NamedTuple("SVDResult", [("U", Any), ("S", Any), ("Vh", Any)])):
    """``a = (U * S) @ Vh``, for thin factors."""


class LUFactorResult(Result, NamedTuple("LUFactorResult", [("lu", Any), ("piv", Any)])):
    """Both triangular factors in one matrix, and the row swaps."""


class ChoFactorResult(Result, NamedTuple("ChoFactorResult", [("c", Any), ("lower", bool)])):
    """A Cholesky factor and which triangle it is, as `cho_solve` takes them."""


class LUResult(Result, NamedTuple("LUResult", [("P", Any), ("L", Any), ("U", Any)])):
    """``a = P @ L @ U``."""


class PermutedLUResult(Result, NamedTuple("PermutedLUResult", [("PL", Any), ("U", Any)])):
    """``a = PL @ U``."""


class QRResult(Result, NamedTuple("QRResult", [("Q", Any), ("R", Any)])):
    """``a = Q @ R``."""


class EigResult(Result, NamedTuple("EigResult", [("eigenvalues", Any), ("eigenvectors", Any)])):
    """Eigenvalues, and eigenvectors as columns."""


class SlogdetResult(Result, NamedTuple("SlogdetResult", [("sign", Any), ("logabsdet", Any)])):
    """``det = sign * exp(logabsdet)``."""


class LstsqResult(
    Result, NamedTuple("LstsqResult", [("x", Any), ("residuals", Any), ("rank", Any), ("s", Any)])
):
    """The solution, its sums of squared residuals, and the rank and singular values of ``a``."""


class ResultWithInfo(Result, NamedTuple("ResultWithInfo", [("result", Any), ("info", Any)])):
    """A function's usual result, and an info code for each matrix."""


@functools.cache
def output_names(count: int) -> tuple[str, ...]:
    """The names of a vectorized function's outputs, for which `packed` then has a type."""
    names = tuple(f"out{number}" for number in range(count))

    class Outputs(Result, collections.namedtuple("Outputs", names)):  # type: ignore[misc]
        """The outputs of a vectorized function."""

        def __reduce__(self) -> tuple[Any, ...]:
            return _outputs, tuple(self)

    return names


def _outputs(*arrays: Any) -> Any:
    return _TYPES_BY_FIELDS[output_names(len(arrays))](*arrays)


def packed(arrays: Mapping[str, Any], plan: InPlacePlan | None = None) -> Any:
    """Outputs by name, perhaps with ``info``, as the caller gets them."""
    outputs = {name: array for name, array in arrays.items() if name != "info"}
    values = list(outputs.values())
    result = _TYPES_BY_FIELDS[tuple(outputs)](*values) if len(values) > 1 else values[0]
    if "info" in arrays:
        result = ResultWithInfo(result, arrays["info"])
    if plan and isinstance(result, Result):
        result._plan = plan
    return result


def unpacked(result: Any) -> list[Any]:
    """The arrays that `packed` was given, in order."""
    return [array for _, array in _arrays_in(result)] if isinstance(result, Result) else [result]


def with_arrays(result: Any, arrays: Iterator[Any]) -> Any:
    """A result of the same form, with these in place of what `unpacked` gives."""
    if isinstance(result, Result):
        return result._make(with_arrays(value, arrays) for value in result)  # type: ignore[attr-defined]
    return result if isinstance(result, bool) else next(arrays)
