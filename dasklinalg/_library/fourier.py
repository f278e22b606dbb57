"""Of `numpy.fft`, and what `scipy.fft` has in common with it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._common.forks import delaying_forks
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.elementwise import times_real
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    counting,
    filled,
    packed,
    parts,
    ragged,
    resized,
)
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._ir.callbacks import Routine
from dasklinalg._library import fourier_algorithms as algorithms
from dasklinalg._library.delegation import by_routine

#: The transforms that make half a spectrum, and those that take one.
TO_HALF, FROM_HALF = ("rfft", "ihfft"), ("irfft", "hfft")
_COSINES = ("dct", "idct")
#: The power of the length that divides a forward transform.
_NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}
#: Of all rows. SciPy is faster on more, and far sooner where a length from data needs a chirp.
_MOST_ENTRIES_IN_LANES, _MOST_CHIRPED_IN_LANES = 1 << 17, 1 << 11
_BYTES_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class _Transform(Routine):
    """Takes the rows of a matrix, and then their length if that depends on the data."""

    #: That in `scipy.fft`.
    name: str
    norm: str
    rows: int
    #: The greatest length.
    capacity: int
    is_fixed: bool

    @property
    def suits_lanes(self) -> bool:
        is_short = self.is_fixed or self.capacity <= _MOST_CHIRPED_IN_LANES
        return is_short and self.rows * self.capacity <= _MOST_ENTRIES_IN_LANES

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        with delaying_forks():
            import scipy.fft

        transform = functools.partial(getattr(scipy.fft, self.name), norm=self.norm, workers=1)
        (x, *lengths), (found,) = inputs, outputs
        if not lengths:
            # SciPy takes no array for its result, so that had better be small enough for the cache.
            step = max(_BYTES_AT_A_TIME // found[0].nbytes, 2)
            for start in range(0, len(found), step):
                found[start : start + step] = transform(x[start : start + step], n=self.capacity)
            return
        x, counts = (
            np.broadcast_to(x, (len(found), *x.shape[1:])),
            np.resize(lengths[0], len(found)),
        )
        for n in np.unique(counts):
            own = transform(x[(is_chosen := counts == n)], n=n)
            found[is_chosen, :, : own.shape[-1]], found[is_chosen, :, own.shape[-1] :] = own, 0

    def written(self, x: Any, n: Any = None) -> list[Any]:
        # An item that has failed may have no entries.
        n = self.capacity if n is None else np.maximum(n, 1)
        is_inverse = self.name.startswith("i")
        if self.name in _COSINES:
            return [self._cosines(x, n, is_inverse)]
        if self.name in FROM_HALF:
            found = algorithms.series(x if is_inverse else x.conj(), n, self.capacity)
        else:
            forward = algorithms.half_spectrum if self.name in TO_HALF else algorithms.spectrum
            found = forward(x.conj(), n).conj() if is_inverse else forward(x, n)
        return [self._scaled(found, n, is_inverse)]

    def _cosines(self, x: Any, n: Any, is_inverse: bool) -> Any:
        first = 2 ** (is_inverse - 0.5) if self.norm == "ortho" else 1
        weights = np.where(np.arange(self.capacity), 1, first).astype(x.dtype)
        if is_inverse:
            return self._scaled(algorithms.cosine_series(x * weights, n), 2 * n, True)
        return self._scaled(algorithms.cosine_spectrum(x, n) * weights, 2 * n, False)

    def _scaled(self, x: Any, n: Any, is_inverse: bool) -> Any:
        if not (power := abs(is_inverse - _NORMS[self.norm])):
            return x
        factor = lifted(1 / (n if power == 1 else np.sqrt(n)), np.finfo(x.dtype).dtype)
        return times_real(x, factor) if x.dtype.kind == "c" else x * factor


def _length(n: Any) -> Any:
    if holds_tracer(n) and (n.ndim or n.dtype.kind not in "iu"):
        raise TypeError("a length must be an integer")
    return lifted(n, INT64) if holds_tracer(n) else operator.index(n)


def transformed(name: str, x: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    """By the function of that name in `scipy.fft`."""
    x, norm = any_length(x), "backward" if norm is None else norm
    fail_where(norm not in _NORMS, ValueError, f"norm must be one of {list(_NORMS)}, not {norm!r}")
    is_complex = x.dtype.kind == "c"
    fail_where(is_complex and name in TO_HALF, TypeError, f"{name} takes only real numbers")
    real = np.dtype(np.float32 if x.dtype.char in "efF" else np.float64)
    complex_ = np.result_type(real, np.complex64)
    x = x.astype(complex_ if is_complex or name in FROM_HALF else real).swapaxes(axis, -1)
    if n is None:
        n = 2 * (x.shape[-1] - 1) if name in FROM_HALF else x.shape[-1]
    fail_where((n := _length(n)) < 1, ValueError, "a transform needs at least one point")
    lengths = [n] if holds_tracer(n) else []
    capacity = Extent.of_length(np.maximum(n, 0)).capacity if lengths else n
    (*leading, _), (*extents, _) = parts(x)[0].shape, parts(x)[1]
    data = filled(packed(x, x.ndim - 1), 0, [x.ndim - 1])
    data = resized(data, x.ndim - 1, capacity // 2 + 1 if name in FROM_HALF else capacity)
    room, count = (capacity // 2 + 1, n // 2 + 1) if name in TO_HALF else (capacity, n)
    dtype = real if name in (*FROM_HALF, *_COSINES) else complex_
    if data.size:
        rows = algorithms.up_to(n, data).reshape(-1, data.shape[-1])
        routine = _Transform(name, norm, len(rows), capacity, not lengths)
        (found,) = by_routine(name, routine, [rows, *lengths], [((len(rows), room), dtype)])
        found = found.reshape(*leading, room).copy()
    else:
        found = np.zeros_like(data, dtype, shape=(*leading, room))
    extent = Extent.first(count, room) if lengths else None
    return ragged(found, [*extents, extent]).swapaxes(axis, -1)


def lengths_and_axes(x: Any, s: Any, axes: Any) -> list[tuple[Any, int]]:
    """None is the usual length, and -1 that of the axis."""
    s, axes = (own if own is None or np.iterable(own) else [own] for own in (s, axes))
    axes = range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes
    axes = [normalize_axis_index(axis, x.ndim) for axis in axes]
    s = [None] * len(axes) if s is None else list(s)
    fail_where(len(s) != len(axes), ValueError, "s and axes must have the same length")
    pairs = zip(s, axes, strict=True)
    return [(x.shape[axis] if not holds_tracer(n) and n == -1 else n, axis) for n, axis in pairs]


def over_axes(name: str, x: Any, steps: list[tuple[Any, int]], norm: Any) -> Any:
    """The last axis has the half spectrum, if there is one."""
    plain = "ifft" if name.startswith("i") else "fft"
    fail_where(not steps and name != plain, ValueError, "at least one axis must be transformed")
    for i, (n, axis) in list(enumerate(steps, 1))[:: 1 if name in FROM_HALF else -1]:
        x = transformed(name if i == len(steps) else plain, x, n, axis, norm)
    return x


def _along_one(name: str) -> Callable[..., Any]:
    def transform(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
        found = transformed(name, a, n, axis, norm)
        return found.astype(np.float16) if name in FROM_HALF and _is_half(a) else found

    return transform


def _is_half(a: Any) -> bool:
    return bool(any_length(a).dtype == np.float16)


def _along_several(name: str, usual_axes: Any) -> Callable[..., Any]:
    def transform(a: Any, s: Any = None, axes: Any = usual_axes, norm: Any = None) -> Any:
        return over_axes(name, a := any_length(a), lengths_and_axes(a, s, axes), norm)

    return transform


for _name in "fft", "ifft", *TO_HALF, *FROM_HALF:
    implements(getattr(np.fft, _name), padding=Padding.OWN)(_along_one(_name))
    for _ending, _axes in (("2", (-2, -1)), ("n", None)) if "h" not in _name else ():
        implements(getattr(np.fft, _name + _ending), padding=Padding.OWN, takes_sequences=True)(
            _along_several(_name, _axes)
        )


def frequencies(is_half: bool, n: Any, d: Any = 1.0) -> Any:
    fail_where(lifted(n).dtype.kind not in "iu", ValueError, "n should be an integer")
    k = counting(n // 2 + 1 if is_half else n)
    return (k if is_half else np.where(2 * k < n, k, k - n)) * (1.0 / (n * d))


implements(np.fft.fftfreq)(functools.partial(frequencies, False))
implements(np.fft.rfftfreq)(functools.partial(frequencies, True))
