"""Discrete Fourier transforms of the rows of a matrix, as a kernel works them out.

A length ``n`` is either that of the rows, or depends on the data. Then zeros follow in each row.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.elementwise import from_parts, times_real
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import resized, taken
from dasklinalg._ir.graph import Reach

#: The sizes of the butterflies, in the order in which they are tried.
_RADICES = (8, 5, 7, 11, 13, 6, 4, 3, 2)
#: Of a prime factor. Up to this, the plain sums are faster than a chirp, and as accurate.
_MOST_TERMS = 127


class _Scrambled(NamedTuple):
    """A spectrum, and the place of each frequency in it. Whoever reads it puts it in order."""

    values: Any
    places: np.ndarray

    def at(self, frequencies: np.ndarray) -> Any:
        return entries(self.values, self.places[frequencies % len(self.places)])


def entries(x: Any, places: Any) -> Any:
    return taken(x, lifted(places, INT64), 1)


def roots_of_unity(k: Any, n: Any) -> Any:
    """``exp(-2j * pi * k / n)``. Quarter turns are taken exactly, so that no digit is lost."""
    quarters = np.rint(4.0 * k / n)
    angle = (4.0 * k - quarters * n) / n * (math.pi / 2)
    cos, sin, turns = np.cos(angle), np.sin(angle), quarters.astype(INT64)
    is_odd, sign = turns & 1 == 1, np.where(turns & 2 == 2, -1.0, 1.0)
    real, imag = sign * np.where(is_odd, -sin, cos), -sign * np.where(is_odd, cos, sin)
    return from_parts(real, imag) if holds_tracer(real) else real + 1j * imag


def _largest_prime(n: int) -> int:
    least = next((p for p in range(2, math.isqrt(n) + 1) if n % p == 0), None)
    return n if least is None else _largest_prime(n // least)


def _complex_dtype(x: Any) -> np.dtype[Any]:
    return np.result_type(x.dtype, np.complex64)


def _over_i(z: Any) -> Any:
    return from_parts(z.imag, -z.real)


def _butterfly(z: Sequence[Any]) -> list[Any]:
    """The transform of a few numbers."""
    n, half = len(z), len(z) // 2
    roots = roots_of_unity(np.arange(n), n).tolist()
    if n % 2 == 0:
        even, odd = _butterfly(z[::2]), _butterfly(z[1::2])
        odd[1:] = (_over_i(odd[k]) if 4 * k == n else odd[k] * roots[k] for k in range(1, half))
        return [*map(np.add, even, odd), *map(np.subtract, even, odd)]
    sums = {j: z[j] + z[-j] for j in range(1, half + 1)}
    found = [sum(sums.values(), z[0])] * n
    for k in sums:
        cosines = sum((times_real(sums[j], roots[j * k % n].real) for j in sums), z[0])
        first, *others = (times_real(z[-j] - z[j], roots[j * k % n].imag) for j in sums)
        sines = _over_i(sum(others, first))
        found[k], found[-k] = cosines + sines, cosines - sines
    return found


def _stage(z: Any, span: int, radix: int) -> Any:
    """In place, each stretch of that span becomes so many, which are left to be transformed."""
    stride = span // radix
    rows, blocks, offsets = np.indices((len(z), z.shape[1] // span, stride)).reshape(3, -1)
    table = lifted(np.stack([rows, blocks * span + offsets, offsets], 1), INT64)
    twiddles = lifted(roots_of_unity(np.outer(range(stride), range(radix)), span), z.dtype)

    def with_butterfly(i: Any, z: Any) -> list[Any]:
        row, start, offset = _row(table, i)
        part = Part((radix,), (Reach(0), Reach(0, stride, 0)), (row if len(z) > 1 else None, start))
        found = _butterfly(list(part.taken_from(z)))
        if stride > 1:
            found[1:] = map(np.multiply, found[1:], _row(twiddles, offset)[1:])
        return [part.put_into(z, lifted(found), None)]

    return for_each(len(rows), with_butterfly, [z])[0]


def _row(table: Any, i: Any) -> Any:
    return Part(table.shape[1:], (Reach(0), Reach(0, 1, 0)), (i, None)).taken_from(table)


def _cooley_tukey(z: Any) -> _Scrambled:
    """By decimation in frequency, which leaves the digits of the places reversed."""
    span, radices = z.shape[1], []
    while span > 1:
        radices.append(next(radix for radix in _RADICES if span % radix == 0))
        z, span = _stage(z, span, radices[-1]), span // radices[-1]
    return _Scrambled(z, np.arange(z.shape[1]).reshape(radices).T.ravel())


def _bluestein(x: Any, n: Any, count: int) -> Any:
    """So many frequencies, as a convolution with a chirp, whose length is free to choose."""
    capacity, dtype = x.shape[1], _complex_dtype(x)
    length = next(m for m in itertools.count(capacity + count - 1) if _largest_prime(m) <= 5)
    chirp = roots_of_unity(np.arange(capacity, dtype=float) ** 2, 2 * n)
    places = np.arange(length)
    lags = np.where(places < count, places, np.minimum(length - places, capacity - 1))
    rows = resized(x * chirp.astype(dtype), 1, length)
    if holds_tracer(n):
        kernel = entries(chirp[None], lags).conj().astype(dtype)
        both = _cooley_tukey(np.concatenate([kernel, rows]))
        product = both._replace(values=times_real(both.values[:1], 1 / length) * both.values[1:])
        spectra = product.at(places)
    else:
        response = np.fft.fft(chirp[lags].conj(), norm="forward")
        spectra = _cooley_tukey(rows).at(places) * response.astype(dtype)
    return _cooley_tukey(spectra).at(-places[:count]) * chirp[:count].astype(dtype)


def _of_complex(z: Any) -> _Scrambled:
    rows, n = z.shape
    if (prime := _largest_prime(n)) <= max(_RADICES):
        return _cooley_tukey(z)
    if prime > _MOST_TERMS:
        return _Scrambled(_bluestein(z, n, n), np.arange(n))
    both = mirrored(half_spectrum(np.concatenate([z.real, z.imag]), n), n, n)
    return _Scrambled(both[:rows] - _over_i(both[rows:]), np.arange(n))


def _by_pairs(x: Any) -> Any:
    """Each two reals make one number of a complex transform, which is then half as long."""
    n, k = x.shape[1], np.arange(x.shape[1] // 2 + 1)
    halves = _of_complex(from_parts(x[:, ::2], x[:, 1::2]))
    turned = -0.5j * roots_of_unity(k, n)
    own, opposite = ((0.5 + sign * turned).astype(_complex_dtype(x)) for sign in (1, -1))
    return halves.at(k) * own + halves.at(-k).conj() * opposite


def _by_sums(x: Any, radix: int) -> Any:
    """A first stage of plain sums. Half of what it makes is conjugate to the rest, and left out."""
    (rows, n), half = x.shape, radix // 2
    stride, kept = n // radix, np.arange(half + 1)
    blocks = x.reshape(rows, radix, stride)
    ahead, behind = blocks[:, 1 : half + 1], blocks[:, :half:-1]
    roots = roots_of_unity(np.outer(kept, kept[1:]), radix)
    real = roots.real.astype(x.dtype) @ (ahead + behind) + blocks[:, :1]
    imag = roots.imag.astype(x.dtype) @ (ahead - behind)
    twiddles = roots_of_unity(np.outer(kept, range(stride)), n).astype(_complex_dtype(x))
    z = from_parts(real, imag) * twiddles if stride > 1 else from_parts(real, imag)
    values, places = _of_complex(z.reshape(-1, stride))
    k = np.arange(n // 2 + 1)
    is_kept = k % radix <= half
    within, block = np.divmod(np.where(is_kept, k, n - k), radix)
    found = entries(values.reshape(rows, -1), block * stride + places[within])
    return from_parts(found.real, found.imag * np.where(is_kept, 1, -1).astype(x.dtype))


def half_spectrum(x: Any, n: Any) -> Any:
    """Of reals: the frequencies up to ``n // 2``."""
    k = np.arange(x.shape[1] // 2 + 1)
    prime = math.inf if holds_tracer(n) else _largest_prime(n)
    if prime == 1:
        return x.astype(_complex_dtype(x))
    if not holds_tracer(n) and n % 2 == 0 and not max(_RADICES) < prime <= _MOST_TERMS:
        found = _by_pairs(x)
    else:
        found = _by_sums(x, int(prime)) if prime <= _MOST_TERMS else _bluestein(x, n, len(k))
    return from_parts(found.real, np.where((k == 0) | (2 * k == n), 0, found.imag))


def mirrored(half: Any, n: Any, capacity: int) -> Any:
    """The whole spectrum of reals. What has to be real in it loses its imaginary part."""
    k = np.arange(capacity)
    found, is_real = entries(half, np.minimum(k, n - k)), (k == 0) | (2 * k == n)
    imag = np.where(is_real, 0, np.where(2 * k < n, found.imag, -found.imag))
    return up_to(n, from_parts(found.real, imag))


def up_to(n: Any, x: Any) -> Any:
    return np.where(np.arange(x.shape[-1]) < n, x, 0) if holds_tracer(n) else x


def spectrum(x: Any, n: Any) -> Any:
    if x.dtype.kind != "c":
        return mirrored(half_spectrum(x, n), n, x.shape[1])
    return _bluestein(x, n, x.shape[1]) if holds_tracer(n) else _of_complex(x).at(np.arange(n))


def series(half: Any, n: Any, capacity: int) -> Any:
    """``n`` times the reals that have this half spectrum, by way of Hartley's transform."""
    whole = mirrored(half, n, capacity)
    back = spectrum(whole.real - whole.imag, n)
    return back.real - back.imag


def _quarter_shifts(x: Any, n: Any) -> Any:
    return roots_of_unity(np.arange(x.shape[1]), 4 * n).astype(_complex_dtype(x))


def cosine_spectrum(x: Any, n: Any) -> Any:
    """The second type, by Makhoul's method: the even places, and then the odd ones backwards."""
    k = np.arange(x.shape[1])
    reordered = up_to(n, entries(x, np.minimum(2 * k, 2 * (n - k) - 1)))
    return 2 * (spectrum(reordered, n) * _quarter_shifts(x, n)).real


def cosine_series(y: Any, n: Any) -> Any:
    """``2 * n`` times the inverse of that."""
    k = np.arange(y.shape[1])
    half = from_parts(y, np.where(k == 0, 0, -entries(y, n - k))) * _quarter_shifts(y, n).conj()
    return entries(series(half, n, len(k)), np.where(k % 2, n - 1 - k // 2, k // 2))
