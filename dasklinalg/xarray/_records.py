"""The operands and outputs of each function, by which their dimensions are named."""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from dasklinalg._ir.operations import OPERATIONS, Field, Operation


class _Outline(Operation[Any]):
    """Of a function that is no single operation, and so is not entered among those."""

    def __post_init__(self) -> None:
        pass


def _outline(name: str, **outputs: str) -> tuple[str, Operation[Any]]:
    fields = tuple(
        Field(key, axes, "count" if key == "nobs" else "working") for key, axes in outputs.items()
    )
    return name, _Outline(name, (Field("a", "mn"), Field("b", "m")), fields)


_PER_TERM = dict.fromkeys(("params", "bse", "tvalues", "pvalues"), "n")
_OUTLINES = [
    _outline("nnls", x="n", rnorm=""),
    _outline("robust_regress", **_PER_TERM, scale="", weights="m", nobs=""),
]
RECORDS = ChainMap(dict(_OUTLINES), OPERATIONS)
