"""What PTX's instructions compute, by NVIDIA's description of the instruction set."""

import functools
import operator

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import builder, call_intrinsic, span
from tests.runtime.cuda.emulation.memory import InvalidCall, require

DTYPES = {
    f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
    for letter, kind in zip("busf", "uuif", strict=True)
    for bits in (8, 16, 32, 64)
    if (letter, bits) != ("f", 8)
} | {"pred": np.dtype(bool)}

_ROUNDINGS = {"rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil, "rni": np.rint}
_ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def _fused(*arrays):
    """NumPy has no product and sum with one rounding, but LLVM does."""
    x, y, z = (np.array(a) for a in np.broadcast_arrays(*arrays))
    size = x.itemsize
    kind = ir.DoubleType() if size == 8 else ir.FloatType()

    def body(arguments):
        count, *starts = (next(arguments) for _ in range(4))
        for i in span(count):
            places = [(start + i * size).pointer() for start in starts]
            terms = (builder().load(place, typ=kind) for place in places)
            builder().store(call_intrinsic(f"llvm.fma.f{8 * size}", kind, *terms), places[-1])
        return 0

    compiled(f"emulated_fma {size}", (), body)(len(z), *(a.ctypes.data for a in (x, y, z)))
    return z


def _truncated_quotient(x, y):
    return (x - np.fmod(x, y)) // y


def _signed_zeros(extreme, is_largest):
    """Of two zeros, the negative one is the smaller."""
    return lambda x, y: np.where(
        (x == 0) & (y == 0), x + y if is_largest else -(-x - y), extreme(x, y)
    )


_ON_FLOATS = {
    "fma": _fused,
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "copysign": lambda sign, magnitude: np.copysign(magnitude, sign),
    "min": _signed_zeros(np.fmin, False),
    "max": _signed_zeros(np.fmax, True),
}
_ON_INTEGERS = {
    "mad": lambda x, y, z: x * y + z,
    "div": _truncated_quotient,
    "rem": np.fmod,
    "min": np.minimum,
    "max": np.maximum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
}
_ON_BOTH = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": np.abs,
    "mov": lambda x: x,
}
_ARITIES = dict.fromkeys(("rcp", "sqrt", "not", "neg", "abs", "mov"), 1) | {"fma": 3, "mad": 3}


def _comparison(symbol):
    def is_unordered(x, y):
        return (x != x) | (y != y)

    if symbol in ("nan", "num"):
        return lambda x, y: is_unordered(x, y) == (symbol == "nan")
    holds = _ORDERS[symbol[:2]]
    if symbol.endswith("u"):
        return lambda x, y: holds(x, y) | is_unordered(x, y)
    return lambda x, y: holds(x, y) & ~is_unordered(x, y)


def _conversion(rounding, new):
    def convert(x):
        x = _ROUNDINGS[rounding](x) if rounding in _ROUNDINGS else x
        if x.dtype.kind != "f" or new.kind == "f":
            return x.astype(new)
        limits = np.iinfo(new)
        inside = np.where(np.isnan(x), 0, x).astype(new)
        return np.where(x >= limits.max, limits.max, np.where(x <= limits.min, limits.min, inside))

    require(rounding in (None, "rn", *_ROUNDINGS), f"the rounding {rounding}")
    return convert


def _high_half(x, y):
    return (x.astype(object) * y.astype(object) >> 8 * x.itemsize).astype(x.dtype)


def _bit_field(x, start, length):
    bits = 8 * x.itemsize
    return x << (bits - start - length).astype(x.dtype) >> (bits - length).astype(x.dtype)


@functools.cache
def operation(name, modifiers):
    """The function of an instruction, and the type of each of its sources."""
    *options, kind = modifiers
    if name == "cvt":
        return _conversion(options[0] if len(options) > 1 else None, DTYPES[options[-1]]), [kind]
    if name == "setp" and len(options) == 1:
        return _comparison(options[0]), [kind] * 2
    if name == "selp":
        return lambda x, y, chosen: np.where(chosen, x, y), [kind, kind, "pred"]
    if name in ("shl", "shr"):
        shift = operator.lshift if name == "shl" else operator.rshift
        return lambda x, by: shift(x, np.minimum(by, 127).astype(x.dtype)), [kind, "u32"]
    if name == "bfe":
        return _bit_field, [kind, "u32", "u32"]
    if name == "mul" and options == ["hi"]:
        return _high_half, [kind] * 2
    if options == ["wide"]:
        wide = f"{kind[0]}{2 * int(kind[1:])}"
        kinds = [kind, kind, wide][: _ARITIES.get(name, 2)]
        return lambda x, y, z=0: x.astype(DTYPES[wide]) * y + z, kinds
    table = _ON_BOTH | (_ON_FLOATS if kind[0] == "f" else _ON_INTEGERS)
    # Without a stated rounding, the assembler would be free to fuse a product with a sum.
    is_rounded = kind[0] == "f" and name in ("add", "sub", "mul", "fma", "div", "rcp", "sqrt")
    if name not in table or options not in ([["rn"]] if is_rounded else [[], ["lo"]]):
        raise InvalidCall(f"the instruction {'.'.join([name, *modifiers])}")
    return table[name], [kind] * _ARITIES.get(name, 2)
