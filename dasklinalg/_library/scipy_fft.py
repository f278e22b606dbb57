"""Of `scipy.fft` and `fftpack`. The options ``overwrite_x`` and ``workers`` change no result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft as theirs
from scipy import fftpack

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.elementwise import from_parts
from dasklinalg._frontend.tracers.integers import INT64, assume
from dasklinalg._frontend.tracers.ragged import Extent, entrywise, taken
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library import fourier

_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


def _along_one(name: str) -> Callable[..., Any]:
    def transform(
        x: Any,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        return fourier.transformed(name, x, n, axis, norm)

    return transform


def _along_several(name: str, usual_axes: Any) -> Callable[..., Any]:
    def transform(
        x: Any,
        s: Any = None,
        axes: Any = usual_axes,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        steps = fourier.lengths_and_axes(x := any_length(x), s, axes)
        is_repeated = len({axis for _, axis in steps}) < len(steps)
        fail_where(is_repeated, ValueError, "an axis is named twice")
        return fourier.over_axes(name, x, steps, norm)

    return transform


def _of_cosines(is_inverse: bool) -> Callable[..., Any]:
    def transform(
        x: Any,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        if type not in (2, 3):
            refuse(f"A cosine transform of type {type!r}", "Use type 2 or 3, or an FFT.")
        if (x := any_length(x)).dtype.kind == "c":
            return entrywise(
                from_parts, *(transform(y, type, n, axis, norm) for y in (x.real, x.imag))
            )
        # The third type is the inverse of the second.
        name = "idct" if is_inverse == (type == 2) else "dct"
        norm = norm if type == 2 else _OPPOSITE_NORMS.get(norm, norm)
        return fourier.transformed(name, x, n, axis, norm)

    return transform


for _name in "fft", "ifft", *fourier.TO_HALF, *fourier.FROM_HALF:
    implements(getattr(theirs, _name), padding=Padding.OWN)(_along_one(_name))
    for _ending, _axes in ("2", (-2, -1)), ("n", None):
        implements(getattr(theirs, _name + _ending), padding=Padding.OWN, takes_sequences=True)(
            _along_several(_name, _axes)
        )
implements(theirs.dct, fftpack.dct, padding=Padding.OWN)(_of_cosines(False))
implements(theirs.idct, padding=Padding.OWN)(_of_cosines(True))
implements(theirs.fftfreq)(functools.partial(fourier.frequencies, False))
implements(theirs.rfftfreq)(functools.partial(fourier.frequencies, True))


def _of_fftpack(name: str, x: Any, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Any:
    return fourier.transformed(name, x, n, axis)


implements(fftpack.fft, padding=Padding.OWN)(functools.partial(_of_fftpack, "fft"))
implements(fftpack.ifft, padding=Padding.OWN)(functools.partial(_of_fftpack, "ifft"))


@implements(fftpack.idct, padding=Padding.OWN)
def _idct(x: Any, type: int = 2, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    """Unlike the newer one, it does not divide by the length."""
    return _of_cosines(True)(x, type, n, axis, _OPPOSITE_NORMS.get(norm, norm))


@implements(theirs.next_fast_len)
def _next_fast_len(target: Any, real: bool = False) -> Any:
    """From a table of those up to the greatest target."""
    lengths, most = [0], Extent.of_length(target := lifted(target, INT64)).capacity
    while lengths[-1] < most:
        lengths.append(theirs.next_fast_len(lengths[-1] + 1, real))
    table = lifted(np.array(lengths, INT64))
    found = taken(table, (table < target).sum(keepdims=True), 0)[0]
    return assume(found, 0, lengths[-1]).as_python()
