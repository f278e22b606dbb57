"""Shape checks: core axes against an operation's record, batch axes against each other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from dasklinalg._ir.operations import OPERATIONS, Field


class Operand(NamedTuple):
    field: Field
    array: Any
    #: The names of the core axes that the array has.
    axes: Sequence[str]

    @property
    def batch_ndim(self) -> int:
        return self.array.ndim - len(self.axes)

    @property
    def batch(self) -> tuple[Any, ...]:
        return tuple(self.array.shape[: self.batch_ndim])

    @property
    def core(self) -> tuple[int, ...]:
        return tuple(self.array.shape[self.batch_ndim :])

    def spans(self, batch: tuple[Any, ...]) -> tuple[bool, ...]:
        """For each batch axis of the call, whether this operand has it without broadcasting."""
        missing = len(batch) - self.batch_ndim
        pairs = zip(self.batch, batch[missing:], strict=True)
        return (False,) * missing + tuple(own != 1 or length == 1 for own, length in pairs)


def visible_axes(field: Field, unit_axes: str) -> str:
    """The field's axes as the caller sees them: a matrix with a unit axis is a vector."""
    if len(field.axes) < 2 or not unit_axes:
        return field.axes
    return "".join(axis for axis in field.axes if axis not in unit_axes)


def matrix_shape(function: str, a: Any, square: bool = False) -> tuple[int, int]:
    """The checked shape of the matrices in a call's first operand."""
    axes = "nn" if square else "mn"
    sizes = core_sizes(function, [Operand(Field("a", axes), a, axes)], "")
    return sizes[axes[0]], sizes["n"]


def core_sizes(function: str, operands: Sequence[Operand], unit_axes: str) -> dict[str, int]:
    """The length of every core axis, by its letter."""
    sizes = dict.fromkeys(unit_axes, 1)
    for operand in operands:
        error = OPERATIONS[function].shape_errors[operand is not operands[0]]
        measure(function, operand, operands, sizes, error)
        if "m" in sizes and "n" in sizes:
            shorter = min(sizes["m"], sizes["n"])
            if sizes.setdefault("k", shorter) != shorter:
                raise error(f"{function}: k must be min(m, n): {_expected(operands)}")
    for axis, full in ("pm", "qn"):
        if axis in sizes and sizes[axis] not in (sizes["k"], sizes[full]):
            raise ValueError(f"{function}: {axis} must be k or {full}: {_expected(operands)}")
    return sizes


def measure(
    function: str,
    operand: Operand,
    operands: Sequence[Operand],
    sizes: dict[str, int],
    error: type[ValueError] = ValueError,
) -> None:
    """Add the lengths of an operand's core axes to those that are known, which they must fit."""
    name = operand.field.name
    if operand.batch_ndim < 0:
        raise error(f"{function}: {name} has too few dimensions: {_expected(operands)}")
    if any(map(math.isnan, operand.core)):
        raise ValueError(
            f"{function}: the matrix axes of {name} have unknown lengths: "
            f"{_expected(operands)}. Call compute_chunk_sizes() first."
        )
    for axis, length in zip(operand.axes, operand.core, strict=True):
        if sizes.setdefault(axis, int(length)) != length:
            is_oblong = operand.axes == "nn" and len(set(operand.core)) == 2
            mistake = "must be square" if is_oblong else "does not fit"
            hint = _vector_hint(operands) if name == "b" else ""
            raise error(f"{function}: {name} {mistake}: {_expected(operands)}{hint}")


def batch_shape(function: str, operands: Sequence[Operand]) -> tuple[Any, ...]:
    """The broadcast batch shape, with NaN where any operand's length is unknown."""
    shapes = [operand.batch for operand in operands]
    batch = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis]
        known = {length for length in lengths if not math.isnan(length)} - {1}
        if len(known) > 1:
            raise ValueError(
                f"{function}: batch axes do not broadcast: {_expected(operands)}"
                + _vector_hint(operands)
            )
        batch.append(math.nan if any(map(math.isnan, lengths)) else max(known, default=1))
    return tuple(batch)


def _vector_hint(operands: Sequence[Operand]) -> str:
    """The remedy, if a right-hand side that was read as matrices would fit as vectors."""
    a = operands[0]
    b = next((operand for operand in operands if operand.axes in ("mr", "nr")), None)
    if b is None or b.core[-1] != a.core[a.axes.index(b.axes[0])]:
        return ""
    pairs = zip(reversed(a.batch), reversed(b.array.shape[:-1]), strict=False)
    if any(len({n for n in pair if not math.isnan(n)} - {1}) > 1 for pair in pairs):
        return ""
    return ". If b is a stack of vectors, pass vector=True."


def _expected(operands: Sequence[Operand]) -> str:
    wanted = ", ".join(f"{o.field.name} ({', '.join(['...', *o.axes])})" for o in operands)
    given = ", ".join(f"{o.field.name} {tuple(o.array.shape)}" for o in operands)
    return f"expected {wanted}, but got {given}"
