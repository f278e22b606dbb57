"""Array arithmetic for NumPy and CuPy alike, rounded the same way whatever the strides.

NumPy picks among several loops for complex products and magnitudes by stride and length, and
they round differently. These functions work on the real and imaginary parts instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, array_module


def is_complex(a: Array) -> bool:
    return bool(a.dtype.kind == "c")


def nan_of(a: Array) -> complex:
    return complex(np.nan, np.nan) if is_complex(a) else np.nan


def real_dtype(a: Array) -> np.dtype[Any]:
    return np.finfo(a.dtype).dtype


def transpose(a: Array) -> Array:
    return a.swapaxes(1, 2)


def conjugate(a: Array) -> Array:
    return a.conj() if is_complex(a) else a


def adjoint(a: Array) -> Array:
    return transpose(conjugate(a))


def diagonal(a: Array) -> Array:
    """A copy, since each entry of a view would cost a cache line at every use."""
    return a.diagonal(0, 1, 2).copy()


def identity_like(a: Array) -> Array:
    return array_module(a).eye(a.shape[1], a.shape[2], dtype=a.dtype)


def components(a: Array) -> Array:
    """All real numbers of each item, in one contiguous row."""
    return (
        array_module(a).ascontiguousarray(a).reshape(len(a), a.size // len(a)).view(real_dtype(a))
    )


def from_parts(real: Array, imag: Array) -> Array:
    joined = array_module(real).empty(real.shape, np.result_type(real.dtype, np.complex64))
    joined.real[...] = real
    joined.imag[...] = imag
    return joined


def partwise(function: Callable[[Array, Array], Array], a: Array, argument: Array) -> Array:
    """Apply a real function to each part of ``a``."""
    if is_complex(a):
        return from_parts(function(a.real, argument), function(a.imag, argument))
    return function(a, argument)


def multiply(a: Array, b: Array) -> Array:
    if not is_complex(b):
        return partwise(array_module(a).multiply, a, b)
    return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a: Array, real_divisor: Array) -> Array:
    return partwise(array_module(a).divide, a, real_divisor)


def quotient_and_remainder(x: Array, y: Array) -> tuple[Array, Array]:
    """NumPy's ``divmod`` of floats. CuPy goes by ``floor(x / y)``, whose quotient is rounded."""
    xp = array_module(x)
    rest, plain = xp.fmod(x, y), x / y
    wraps = (rest != 0) & ((y < 0) != (rest < 0))
    near = (x - rest) / y - wraps.astype(x.dtype)
    whole = xp.floor(near)
    whole = whole + (near - whole > 0.5).astype(x.dtype)
    zero = xp.zeros_like(plain)
    quotient = xp.where(y == 0, plain, xp.where(near == 0, xp.copysign(zero, plain), whole))
    return quotient, xp.where(rest == 0, xp.copysign(zero, y), xp.where(wraps, rest + y, rest))


def hypot_to_the_limit(x: Array, y: Array) -> Array:
    """CUDA's ``hypot`` may round the largest number up to Inf, however small the other side is."""
    xp = array_module(x)
    larger, smaller = xp.maximum(abs(x), abs(y)), xp.minimum(abs(x), abs(y))
    is_negligible = smaller < larger * (np.finfo(x.dtype).eps ** 0.5 / 2)
    return xp.where(is_negligible, larger, xp.hypot(x, y))


def magnitude(a: Array) -> Array:
    return array_module(a).hypot(a.real, a.imag) if is_complex(a) else abs(a)


def larger_part(a: Array) -> Array:
    """Within a factor of two of the magnitude, but exact and free of overflow."""
    return array_module(a).maximum(abs(a.real), abs(a.imag)) if is_complex(a) else abs(a)


def squared_magnitude(a: Array) -> Array:
    return a.real * a.real + a.imag * a.imag if is_complex(a) else a * a


def row_sums(a: Array) -> Array:
    """Sums over the last axis, in an order that depends on its length alone."""
    return array_module(a).ascontiguousarray(a).sum(axis=-1)


def first_place(mask: Array) -> Array:
    """The 1-based place of the first true entry in each row, or 0: an info code."""
    return ((mask.argmax(axis=1) + 1) * mask.any(axis=1)).astype(np.int32)


def with_ndim(x: Array, ndim: int) -> Array:
    """With axes of length 1 after the first, so that each item has so many."""
    missing = ndim + 1 - x.ndim
    return x.reshape(len(x), *(1,) * missing, *x.shape[1:]) if missing else x
