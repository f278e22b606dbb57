"""Products and powers."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import Cell, repeat, when
from dasklinalg._backends.simd.algorithms.products import multiply, set_identity
from dasklinalg._backends.simd.pack import Pack
from dasklinalg._backends.simd.programs.elimination import invert


def matmul(pack: Pack) -> None:
    for _ in pack.if_new("a"):
        a = pack.read("a")[0]
    b = pack.read("b")[0]
    pack.write(multiply(a, b, out=a.new(a.rows, b.columns)))


def matrix_power(pack: Pack) -> None:
    """By repeated squaring. The pack's parameter is the magnitude of the exponent."""
    square = invert(pack) if pack.options["exponent"] < 0 else pack.read("a")[0]
    power, scratch = set_identity(square.new(*square.shape)), square.new(*square.shape)
    bits, is_identity = Cell(pack.parameter), Cell(pack.parameter >= 0)
    for _ in repeat(lambda: bits.value > 0):
        for _ in when((bits.value & 1 == 1) & ~is_identity.value):
            power[:] = multiply(power, square, out=scratch)
        for _ in when((bits.value & 1 == 1) & is_identity.value):
            power[:] = square
            is_identity.value = ~is_identity.value
        bits.value >>= 1
        for _ in when(bits.value > 0):
            square[:] = multiply(square, square, out=scratch)
    pack.write(power)
