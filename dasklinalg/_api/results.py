"""The named tuples and mappings in which several outputs come back."""

from __future__ import annotations

import collections
import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import dask
import numpy as np

from dasklinalg._api.lazy import InPlacePlan
from dasklinalg._api.tables import html_table
from dasklinalg._common.devices import to_host
from dasklinalg._runtime.causes import Causes
from dasklinalg._runtime.failures import Failures
from dasklinalg._runtime.names import FieldName, KeyName, output_names

#: Those of our own operations.
_TYPES_BY_FIELDS: dict[tuple[str, ...], Any] = {}


class Result:
    """What several lazy arrays can do as a whole."""

    _plan: InPlacePlan | None = None

    def __init_subclass__(cls, is_users: bool = False) -> None:
        if not is_users:
            _TYPES_BY_FIELDS.setdefault(cls._fields, cls)  # type: ignore[attr-defined]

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
        from dasklinalg._api.datasets import as_dataset  # It needs xarray, which is optional.

        return as_dataset(_arrays_in(self))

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
            yield f"{prefix}{name}", value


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


class PivotedQRResult(Result, NamedTuple("PivotedQRResult", [("Q", Any), ("R", Any), ("P", Any)])):
    """``a[:, P] = Q @ R``."""


class PivotedRResult(Result, NamedTuple("PivotedRResult", [("R", Any), ("P", Any)])):
    """``a[:, P] = Q @ R``, for a Q that is left out."""


class EigResult(Result, NamedTuple("EigResult", [("eigenvalues", Any), ("eigenvectors", Any)])):
    """Eigenvalues, and eigenvectors as columns."""


class SlogdetResult(Result, NamedTuple("SlogdetResult", [("sign", Any), ("logabsdet", Any)])):
    """``det = sign * exp(logabsdet)``."""


class LstsqResult(
    Result, NamedTuple("LstsqResult", [("x", Any), ("residuals", Any), ("rank", Any), ("s", Any)])
):
    """The solution, its sums of squared residuals, and the rank and singular values of ``a``."""


class ResultWithInfo(Result, NamedTuple("ResultWithInfo", [("result", Any), ("info", Any)])):
    """A function's usual result, and an info code for each item."""

    _failures: ClassVar[Failures | None] = None

    @functools.cached_property
    def causes(self) -> Causes:
        """A dictionary from each code to its cause: a text that ends with the line to blame."""
        if self._failures is None:
            raise AttributeError("the causes are not known inside a vectorized function")
        arrays = self.info.values() if isinstance(self.info, Mapping) else [self.info]
        at_hand = (np.asarray(to_host(x)) for x in arrays if not dask.is_dask_collection(x))
        return self._failures.causes(code for x in at_hand for code in np.unique(x[x > 0]).tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_info, (self._failures, *self)


@functools.lru_cache(maxsize=256)
def _type_with_info(failures: Failures | None) -> Any:
    """Dask rebuilds a named tuple from its type and its fields, so the type holds the causes."""
    attributes = {"_failures": failures, "__doc__": ResultWithInfo.__doc__, "__module__": __name__}
    return type("ResultWithInfo", (ResultWithInfo,), attributes) if failures else ResultWithInfo


def _with_info(failures: Failures | None, result: Any, info: Any) -> Any:
    return _type_with_info(failures)(result, info)


@dataclass(eq=False, repr=False)
class KeyedOutputs(Result, Mapping[Hashable, Any], is_users=True):
    """The outputs of a vectorized function that returns a dictionary.

    A key is an attribute too, unless a method has that name.
    """

    # Dask looks for lazy arrays inside a dataclass, but not inside a subclass of dict.
    _arrays: dict[Hashable, Any]

    def __getitem__(self, key: Hashable) -> Any:
        return self._arrays[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __getattr__(self, name: str) -> Any:
        if name not in self._arrays:
            raise AttributeError(f"the function has no output {name!r}, only {list(self)}")
        return self._arrays[name]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arrays})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._arrays,)

    def _asdict(self) -> dict[Hashable, Any]:
        return self._arrays

    def _make(self, arrays: Iterable[Any]) -> Self:
        return type(self)(dict(zip(self, arrays, strict=True)))


@functools.cache
def _tuple_type(fields: tuple[str, ...]) -> Any:
    named: Any = collections.namedtuple("Outputs", fields, rename=True)  # type: ignore[misc]

    # In this order a field hides a method of its name, as in any named tuple.
    class Outputs(named, Result, is_users=True):
        """The outputs of a vectorized function."""

        def __reduce__(self) -> tuple[Any, ...]:
            return _outputs, (fields, tuple(self))

    return Outputs


def _outputs(fields: tuple[str, ...], arrays: Iterable[Any]) -> Any:
    return _tuple_type(fields)(*arrays)


def _together(outputs: Mapping[Any, Any]) -> Any:
    names, values = tuple(outputs), list(outputs.values())
    if isinstance(names[0], KeyName):
        return KeyedOutputs({name.given: value for name, value in outputs.items()})
    if isinstance(names[0], FieldName):
        return _outputs(tuple(name.given for name in names), values)
    if len(values) == 1:
        return values[0]
    if names == output_names(len(names)):
        return _outputs(names, values)
    return _TYPES_BY_FIELDS[names](*values)


def packed(
    arrays: Mapping[str, Any], plan: InPlacePlan | None = None, failures: Failures | None = None
) -> Any:
    """Outputs by name, perhaps with ``info``, as the caller gets them."""
    result = _together({name: array for name, array in arrays.items() if name != "info"})
    if "info" in arrays:
        result = _with_info(failures, result, arrays["info"])
    if plan and isinstance(result, Result):
        result._plan = plan
    return result


def unpacked(result: Any) -> list[Any]:
    """The arrays that `packed` was given, in order."""
    return [array for _, array in _arrays_in(result)] if isinstance(result, Result) else [result]


def with_arrays(result: Any, arrays: Iterator[Any]) -> Any:
    """A result of the same form, with these in place of what `unpacked` gives."""
    if isinstance(result, Result):
        holder: Any = result
        return holder._make(with_arrays(value, arrays) for value in holder._asdict().values())
    return result if isinstance(result, bool) else next(arrays)
