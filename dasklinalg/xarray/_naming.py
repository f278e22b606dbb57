"""Which dimension each axis of an operand or an output is."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from dasklinalg._ir.operations import Field, Operation


class Naming:
    """The names of the core dimensions in one call."""

    def __init__(
        self,
        operation: Operation[Any],
        dims: Any,
        rhs_dim: Hashable,
        new_dim: str,
        transposed: bool,
    ) -> None:
        if takes_one_dimension(operation):
            if isinstance(dims, tuple | list) and len(dims) != 1:
                raise ValueError(f"{operation.name}: dims must name one dimension, not {dims!r}")
            dims = None, dims[0] if isinstance(dims, tuple | list) else dims
        if not isinstance(dims, tuple | list) or len(dims) != 2:
            raise ValueError(f"{operation.name}: dims must name rows and columns, not {dims!r}")
        rows, columns = dims
        if rows == columns:
            raise ValueError(
                f"{operation.name}: dims names {rows!r} twice. {_renaming(rows, (rows, columns))}"
            )
        if rhs_dim is None and needs_rhs_dim(operation):
            raise ValueError(
                f"{operation.name}: rhs_dim must name the dimension of the columns of b. A square "
                "matrix over it has that name for its rows, and the name with '_2' for its columns."
            )
        self.dims = rows, columns
        self._names = {"m": rows, "n": columns, "k": new_dim, "r": rhs_dim}
        self._names |= {"s": f"{rows}_permuted", "t": f"{columns}_permuted", "u": f"{rhs_dim}_2"}
        self._names["l"] = f"{new_dim}_2"
        self._full = f"{new_dim}_full"
        self._roles: dict[tuple[str, str], str] = {}
        if operation.operands[0].axes == "nn":
            known, unknown = ("nr", "mr") if transposed else ("mr", "nr")
            self._roles |= {("b", "nr"): known, ("x", "nr"): unknown}

    def roles(self, field: Field) -> str:
        usual = field.roles or field.axes.replace("nn", "mn")
        return self._roles.get((field.name, field.axes), usual)

    def of_operand(self, field: Field, array: xr.DataArray) -> list[Hashable]:
        return self._named(field, is_full=self._full in array.dims)

    def of_output(self, field: Field, shape: tuple[int, ...], k: int) -> list[Hashable]:
        lengths = zip(reversed(self.roles(field)), reversed(shape), strict=False)
        return self._named(field, is_full=any(role in "pq" and n != k for role, n in lengths))

    def usual(self, field: Field) -> list[str]:
        return list(map(str, self._named(field, is_full=False)))

    def borrowed(self, field: Field, core: list[Hashable]) -> list[Hashable]:
        """An output's new dimensions that have the name of an operand's rows or columns."""
        own = {self._names[role] for role in self.roles(field) if role in "mnr"}
        return [dim for dim in core if dim not in own and dim in (*self.dims, self._names["r"])]

    def _named(self, field: Field, is_full: bool) -> list[Hashable]:
        vectors = self._full if is_full else self._names["k"]
        names = (self._names.get(role, vectors) for role in self.roles(field))
        return [name for name in names if name is not None]


def takes_one_dimension(operation: Operation[Any]) -> bool:
    """Whether vectors stand for its matrices, as for a Toeplitz matrix."""
    return len(operation.operands[0].axes) == 1


def needs_rhs_dim(operation: Operation[Any]) -> bool:
    """Whether an operand is square over that dimension."""
    return any(field.roles == "ru" for field in operation.operands)


def check_not_repeated(function: str, name: str, array: xr.DataArray) -> None:
    for dim in array.dims:
        if array.dims.count(dim) > 1:
            raise ValueError(
                f"{function}: {name} has the dimension {dim!r} twice. {_renaming(dim, array.dims)}"
            )


def _renaming(repeated: Hashable, dims: tuple[Hashable, ...]) -> str:
    last = max(axis for axis, dim in enumerate(dims) if dim == repeated)
    distinct = (*dims[:last], f"{repeated}_2", *dims[last + 1 :])
    return f"Give each axis its own name, as in xr.DataArray(array.data, dims={distinct})."
