"""The named tuples in which several outputs come back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import dask

from dasklinalg._api.tables import html_table


class Result:
    """What a named tuple of lazy arrays can do as a whole."""

    __slots__ = ()

    def compute(self, **kwargs: Any) -> Self:
        """Compute all fields together, so that each block is factorized once."""
        return dask.compute(self, **kwargs)[0]

    def persist(self, **kwargs: Any) -> Self:
        """Persist all fields together, so that each block is factorized once."""
        return dask.persist(self, **kwargs)[0]

    def _repr_html_(self) -> str | None:
        arrays = dict(_arrays_in(self))
        # Once computed, the values say more than their shapes.
        if not all(map(dask.is_dask_collection, arrays.values())):
            return None
        rows = [(name, a.shape, a.dtype, a.chunksize, a.npartitions) for name, a in arrays.items()]
        return html_table((type(self).__name__, "shape", "dtype", "chunk", "blocks"), rows)


def _arrays_in(result: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in result._asdict().items():
        if isinstance(value, Result):
            yield from _arrays_in(value, f"{name}.")
        else:
            yield prefix + name, value


class SVDResult(Result, NamedTuple("SVDResult", [("U", Any), ("S", Any), ("Vh", Any)])):
    """``a = (U * S) @ Vh``, for thin factors."""


class LUFactorResult(Result, NamedTuple("LUFactorResult", [("lu", Any), ("piv", Any)])):
    """Both triangular factors in one matrix, and the row swaps."""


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


_TYPES_BY_FIELDS: dict[tuple[str, ...], Any] = {
    kind._fields: kind  # type: ignore[attr-defined]
    for kind in Result.__subclasses__()
}


def packed(arrays: Mapping[str, Any]) -> Any:
    """Outputs by name, perhaps with ``info``, as the caller gets them."""
    outputs = {name: array for name, array in arrays.items() if name != "info"}
    values = list(outputs.values())
    result = _TYPES_BY_FIELDS[tuple(outputs)](*values) if len(values) > 1 else values[0]
    return ResultWithInfo(result, arrays["info"]) if "info" in arrays else result
