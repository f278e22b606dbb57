"""An integer in each lane, as wide as its dtype, so that it wraps around as NumPy's does."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.numbers import Mask, Real, in_every_lane, lanes, splat
from dasklinalg._codegen.llvm.builder import INT64, Integer, Size, Traced, as_ir, builder


def resized(integers: ir.Value, bits: int, is_signed: bool = False) -> ir.Value:
    wanted, code = ir.VectorType(ir.IntType(bits), integers.type.count), builder()
    if integers.type.element.width >= bits:
        return code.trunc(integers, wanted)
    return code.sext(integers, wanted) if is_signed else code.zext(integers, wanted)


def _vector(dtype: np.dtype[Any]) -> ir.VectorType:
    return ir.VectorType(ir.IntType(8 * dtype.itemsize), lanes().count)


def _common(vector: ir.Value) -> ir.Value | None:
    """The scalar that a vector is known to repeat, as a counter or an index often does."""
    return getattr(vector, "repeats", None)


def _applied(instruction: Callable[..., ir.Value], *vectors: ir.Value) -> ir.Value:
    """To scalars where it can be, which leaves the vector units to the item's own numbers."""
    scalars = list(map(_common, vectors))
    if any(x is None for x in scalars):
        return instruction(*vectors)
    return in_every_lane(instruction(*scalars))


class LaneInteger(Traced):
    @classmethod
    def of(cls, number: Size, dtype: np.dtype[Any]) -> LaneInteger:
        """The same number in every lane."""
        if isinstance(number, int):
            return cls(splat(_vector(dtype), number))
        return cls(in_every_lane(builder().trunc(as_ir(number), _vector(dtype).element)))

    @classmethod
    def of_whole_real(cls, x: Real, dtype: np.dtype[Any]) -> LaneInteger:
        """Lanes that the signed dtype cannot hold must be selected away."""
        return cls(builder().fptosi(x.ir, _vector(dtype)))

    def as_real(self, is_signed: bool) -> Real:
        return Real((builder().sitofp if is_signed else builder().uitofp)(self.ir, lanes().vector))

    def _like(self, other: LaneInteger | int) -> ir.Value:
        return splat(self.ir.type, other) if isinstance(other, int) else other.ir

    def combined(self, instruction: str, other: LaneInteger | int) -> LaneInteger:
        return LaneInteger(_applied(getattr(builder(), instruction), self.ir, self._like(other)))

    def compared(self, symbol: str, other: LaneInteger | int, is_signed: bool = True) -> Mask:
        compare = builder().icmp_signed if is_signed else builder().icmp_unsigned
        return Mask(_applied(functools.partial(compare, symbol), self.ir, self._like(other)))

    def replaced(self, mask: Mask, other: LaneInteger | int) -> LaneInteger:
        return LaneInteger(_applied(builder().select, mask.ir, self._like(other), self.ir))


def in_lane(x: LaneInteger, lane: int) -> Integer:
    """A narrower integer is taken as unsigned."""
    return Integer(builder().zext(builder().extract_element(x.ir, as_ir(lane)), INT64))
