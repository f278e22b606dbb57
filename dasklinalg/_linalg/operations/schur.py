"""The Schur decomposition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up, public
from dasklinalg._api.results import Result
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._ir.operations import VALUE_ERRORS, DtypeRule, Field, Operation
from dasklinalg._linalg.operations.fields import NO_EIG, SQUARE
from dasklinalg._linalg.operations.schur_forms import (
    SCHUR_FORM,
    eigenvalues_of,
    reordered,
    triangular_form,
)


class SchurResult(Result, NamedTuple("SchurResult", [("T", Any), ("Z", Any)])):
    """``a = Z @ T @ Z.H``"""


class SortedSchurResult(
    Result, NamedTuple("SortedSchurResult", [("T", Any), ("Z", Any), ("sdim", Any)])
):
    """``a = Z @ T @ Z.H``, and the first ``sdim`` eigenvalues are those that were asked for."""


class SchurOptions(TypedDict):
    output: str
    sort: str | None


_OUTPUTS = {"real": "real", "complex": "complex", "r": "real", "c": "complex"}
_REGIONS: dict[str, Callable[[Any], Any]] = {
    "lhp": lambda values: values.real < 0,
    "rhp": lambda values: values.real >= 0,
    "iuc": lambda values: abs(values) <= 1,
    "ouc": lambda values: abs(values) > 1,
}


def _schur(verdict: Verdict, options: SchurOptions, a: Any) -> list[Any]:
    is_as_given = options["output"] == "real" or a.dtype.kind == "c"
    if is_as_given and not options["sort"]:
        return verdict.delegate(SCHUR_FORM, {}, a=a)
    t, z, code = call(SCHUR_FORM, {}, a=a) if is_as_given else triangular_form(a)
    verdict.adopt(code)
    if not options["sort"]:
        return [t, z]
    chosen = _REGIONS[options["sort"]](eigenvalues_of(t))
    t, z, code = reordered(t, z, chosen)
    # It takes a form that has overflowed for missing data.
    verdict.report(np.where(code != 0, 2, 0))
    return [t, z, chosen.sum()]


def _outputs(options: SchurOptions) -> tuple[Field, ...]:
    kind: DtypeRule = "working" if options["output"] in ("real", "r") else "complex"
    factors = Field("T", "nn", kind, roles="kl"), Field("Z", "nn", kind, roles="mk")
    return (*factors, Field("sdim", "", "count")) if options["sort"] else factors


SCHUR = Operation[SchurOptions](
    "schur",
    (SQUARE,),
    _outputs,
    NO_EIG,
    _schur,
    shape_errors=VALUE_ERRORS,
    cause_beyond_pivots="the eigenvalues could not be separated for sorting",
    places=lambda problem: 1,
)


@public
def schur(
    a: ArrayLike,
    output: Literal["real", "complex"] = "real",
    *,
    sort: Literal["lhp", "rhp", "iuc", "ouc"] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Schur decomposition of each matrix: ``a = Z @ T @ Z.H``.

    Parameters
    ----------
    a : (..., n, n) array_like
    output : {"real", "complex"}
        Whether a real matrix gets real factors. Those of a complex matrix are always complex.
    sort : {"lhp", "rhp", "iuc", "ouc"}, optional
        Which eigenvalues come first: those with ``real < 0`` (``"lhp"``), ``real >= 0``
        (``"rhp"``), ``abs <= 1`` (``"iuc"``) or ``abs > 1`` (``"ouc"``). Unlike in SciPy, ``sort``
        cannot be a function.

    Returns
    -------
    T : (..., n, n) dask array
        Upper triangular, with the eigenvalues on the diagonal. If ``T`` is real, each pair of
        complex eigenvalues ``x +- sqrt(b * c)`` appears as a diagonal block ``[[x, b], [c, x]]``
        with ``b * c < 0``.
    Z : (..., n, n) dask array
        Unitary.
    sdim : (...) dask array
        The number of eigenvalues that meet the condition of ``sort``. It is returned only with
        ``sort``.

    Notes
    -----
    The factors are not unique. The order of the eigenvalues and the signs of the vectors may differ
    from SciPy's, and between back ends.

    A matrix fails with the info code 1 if the iteration does not converge. It fails with the code 2
    if sorting must swap two diagonal blocks that have nearly the same eigenvalues.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> T, Z, sdim = dl.schur([[2.0, 1.0], [0.0, -3.0]], sort="lhp").compute()
    >>> T.diagonal(), int(sdim)
    (array([-3.,  2.]), 1)
    """
    options = SchurOptions(
        output=look_up("schur", "output", output, _OUTPUTS),
        sort=look_up("schur", "sort", sort, {name: name for name in (None, *_REGIONS)}),
    )
    return Call(SCHUR, {"a": a}, options, Policy(**keywords))
