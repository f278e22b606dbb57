"""Labels of pandas and xarray, which must not contradict the pairing of entries by position."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple


class Labels(NamedTuple):
    """Of one axis."""

    #: The name of an xarray dimension.
    name: Hashable = None
    #: A pandas index of the labels.
    ticks: Any = None


def labels_of(value: Any) -> list[Labels]:
    """For each axis, or for none."""
    if isinstance(value, list | tuple):
        inner = labels_of(value[0]) if value else []
        return [Labels(), *inner] if inner else []
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas and isinstance(value, pandas.Series | pandas.DataFrame):
        return [Labels(None, index) for index in value.axes]
    if xarray and isinstance(value, xarray.DataArray):
        return [Labels(_chosen_name(dim), value.indexes.get(dim)) for dim in value.dims]
    return []


def _chosen_name(dim: Hashable) -> Hashable:
    return None if re.fullmatch(r"dim_\d+", str(dim)) else dim


def _moved(first: Any, second: Any) -> tuple[set[Any], set[Any]]:
    """The labels of each at the places where they differ."""
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return set(), set()
    pairs = [(x, y) for x, y in zip(first, second, strict=True) if {x} != {y}]
    return {x for x, _ in pairs}, {y for _, y in pairs}


def check_one_order(function: str, name: str, rows: Any, columns: Any) -> None:
    """For a matrix in which row i and column i are the same variable."""
    of_rows, of_columns = _moved(rows, columns)
    if of_rows and of_rows == of_columns:
        raise ValueError(
            f"{function}: the columns of {name} have the labels of its rows in another order. Put "
            "them in one order, as by a.sel(j=a.i.values) in xarray or a[a.index] in pandas. If "
            "the labels only look alike, drop them."
        )


def check_named_places(function: str, operands: Sequence[tuple[str, Any, Sequence[str]]]) -> None:
    """For a vectorized function, whose signature may use the names of dimensions."""
    named = {axis for _, _, core in operands for axis in core}
    for name, value, core in operands:
        dims = [labels.name for labels in labels_of(value)]
        for dim, axis in itertools.zip_longest(reversed(dims), reversed(core)):
            if dim in named and dim != axis:
                raise ValueError(
                    f"{function}: {name} has the dimensions {tuple(dims)}, but its core axes "
                    f"({', '.join(core)}) are taken to be the last, so {dim!r} is not where the "
                    "signature has it. Use dasklinalg.xarray.vectorize, which finds dimensions by "
                    "name, or transpose the operand."
                )


def check_pairing(function: str, operands: Iterable[tuple[str, Any, Sequence[str]]]) -> None:
    """Each operand comes with its name, and with the names of its core axes."""
    #: The operand, the core axis or the number of a batch axis from the end, and the labels.
    axes: list[tuple[str, str | int, Labels]] = []
    for name, value, core in operands:
        own = labels_of(value)
        roles = [*range(len(own) - len(core), 0, -1), *core]
        axes += zip(itertools.repeat(name), roles, own)
    for (name, role, labels), (other, its_role, its) in itertools.combinations(axes, 2):
        if name == other:
            if role == its_role:
                check_one_order(function, name, labels.ticks, its.ticks)
        elif role == its_role and set.intersection(*_moved(labels.ticks, its.ticks)):
            raise ValueError(
                f"{function}: {name} and {other} are paired by position, but have the same labels "
                "in different places. Give one the labels of the other, by reindex. If positions "
                "are what you mean, pass .to_numpy(). dasklinalg.xarray matches by label."
            )
        elif (
            role != its_role
            and int in (type(role), type(its_role))
            and labels.name == its.name is not None
        ):
            raise ValueError(
                f"{function}: {name} and {other} are paired by position, but have the dimension "
                f"{its.name!r} in different places. Transpose them to one order, or use "
                "dasklinalg.xarray, which matches by name."
            )
