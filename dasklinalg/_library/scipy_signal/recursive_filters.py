"""The linear filters of `scipy.signal`, which may feed their output back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.signal as theirs

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import (
    filled,
    moved,
    packed,
    parts,
    ragged,
    resized,
    room_for,
    taken,
)
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._ir.callbacks import Routine
from dasklinalg._ir.graph import Reach
from dasklinalg._library.common import floating, private, with_ndim
from dasklinalg._library.convolution import sliding_sums
from dasklinalg._library.delegation import by_routine, each_item

#: Of all sections together. SciPy's loops have vectors along so many, and need no compiling.
_MOST_DELAYS_IN_LANES = 64


@dataclass(frozen=True)
class _Cascade(Routine):
    """Sections in the transposed direct form II, each of which filters what the last has given.

    It takes the numerators, the denominators, the delays by section and row, the rows, and perhaps
    a mask of the columns that count. It gives the filtered rows, and the last delays.
    """

    delay_count: int

    @property
    def suits_lanes(self) -> bool:
        return self.delay_count <= _MOST_DELAYS_IN_LANES

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        (b, a, delays, x, *masks), (y, last) = inputs, outputs
        if len(b) == len(a) == 1 and not masks:
            x, delays = np.broadcast_to(x, y.shape), np.broadcast_to(delays, last.shape)
            y[...], last.swapaxes(0, 1)[...] = self._by_scipy(b[0], a[0], delays.swapaxes(0, 1), x)
            return
        for (b, a, delays, x, *masks), (y, last) in each_item(inputs, outputs):
            columns = masks[0] if masks else slice(None)
            y[...], last[...] = 0, delays
            if (chosen := x[:, columns]).size:
                y[:, columns], last[...] = self._by_scipy(b, a, delays, chosen)

    @staticmethod
    def _by_scipy(b: Any, a: Any, delays: Any, x: Any) -> Any:
        if len(b) == 1:
            return theirs.lfilter(b[0], a[0], x, zi=delays[0])
        return theirs.sosfilt(np.hstack([b, a]), x, zi=delays)

    def written(self, b: Any, a: Any, delays: Any, x: Any, mask: Any = None) -> list[Any]:
        (rows, length), order, has_feedback = x.shape, b.shape[1] - 1, a.shape[1] > 1
        if not has_feedback and mask is None:
            sums = sliding_sums(np.pad(x, [(0, 0), (order, order)]), b[0, ::-1])
            sums[:, :order] += delays[0]
            return [sums[:, :length], sums[None, :, length:]]

        def with_sample(i: Any, x: Any, *before: Any) -> list[Any]:
            column = Part((rows, 1), (Reach(0, 1, 0), Reach(0)), (None, i))
            sample, after = column.taken_from(x), []
            for section, old in enumerate(before):
                output = old[:, :1] + b[section, 0] * sample
                new = resized(old[:, 1:], 1, order) + b[section, 1:] * sample
                after.append(new - a[section, 1:] * output if has_feedback else new)
                sample = output
            if mask is not None:
                counts = Part((), (Reach(0),), (i,)).taken_from(mask)
                after = [np.where(counts, *pair) for pair in zip(after, before, strict=True)]
            return [column.put_into(x, sample, None), *after]

        y, *last = for_each(length, with_sample, [x, *delays])
        return [y, np.stack(last)]


def _filtered(name: str, b: Any, a: Any, x: Any, axis: int, zi: Any) -> Any:
    """``b``, ``a`` and ``zi`` have a first axis of sections, and all have one dtype."""
    data, extents = parts(x.swapaxes(axis, -1))
    shape, inner = (len(b), *data.shape[:-1], b.shape[1] - 1), axis % x.ndim + 1
    last = np.zeros_like(data, shape=shape) if zi is None else zi.swapaxes(inner, -1)
    last = np.broadcast_to(last, shape)
    if data.size and last.size:
        rows = data.reshape(-1, data.shape[-1])
        delays, masks = last.reshape(len(b), len(rows), -1), [x.valid for x in extents[-1:] if x]
        outputs = [(own.shape, own.dtype) for own in (rows, delays)]
        routine = _Cascade(len(b) * shape[-1])
        y, last = by_routine(name, routine, [b, a, delays, rows, *masks], outputs)
    else:
        y = data * b[0, 0]
    y = ragged(y.reshape(data.shape).copy(), extents).swapaxes(axis, -1)
    return y, ragged(last.reshape(shape).copy(), [None, *extents[:-1], None]).swapaxes(inner, -1)


def _example(x: Any) -> np.ndarray:
    return np.ones([min(length, 2) for length in parts(x)[0].shape], x.dtype)


def _with_zeros_behind(coefficients: Any, x: Any) -> Any:
    """For a filter whose order the data choose."""
    if not any(parts(coefficients)[1]):
        return coefficients
    fail_where(coefficients.size == 0, ValueError, "a filter must have coefficients")
    padded = filled(packed(coefficients, 0), 0)
    # The zeros would carry a NaN further than the filter reaches.
    is_unsure = (coefficients.size < padded.size) & ~np.isfinite(x).all()
    give_up_where(is_unsure, "NaN or Inf meets a filter whose order depends on the data")
    return padded


@implements(theirs.lfilter, padding=Padding.OWN)
def _lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    b, a, x = with_ndim(b, 1), with_ndim(a, 1), any_length(x)
    b, a = (lifted(_with_zeros_behind(own, x) if zi is None else own) for own in (b, a))
    if zi is not None:
        x = x.astype(np.result_type(x.dtype, (zi := any_length(zi)).dtype))
    # SciPy checks the axes, and has a rule of its own for the dtype.
    dtype = theirs.lfilter(_example(b), _example(a), _example(x), axis).dtype
    if zi is not None:
        order = max(len(a), len(b)) - 1
        is_wrong = zi.ndim != x.ndim or zi.shape[axis] != order
        fail_where(is_wrong, ValueError, f"zi must have the axes of x, and {order} delays")
        zi = lifted(moved(zi, axis % zi.ndim, order), dtype)[None]
    b, a = b.astype(dtype), a.astype(dtype)
    if len(a) > 1:
        fail_where(a[0] == 0, ValueError, "the first coefficient of a must not be zero")
        b, a = (resized(own, 0, max(len(a), len(b))) for own in (b, a))
    else:
        fail_where(x.shape[axis] == 0, ValueError, "a convolution takes no empty vector")
    y, last = _filtered("lfilter", b[None] / a[0], a[None] / a[0], x.astype(dtype), axis, zi)
    return y if zi is None else (y, last[0])


@implements(theirs.sosfilt, padding=Padding.OWN)
def _sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sos, x, zi = lifted(with_ndim(sos, 2)), any_length(x), zi if zi is None else lifted(zi)
    fail_where(sos.shape[1:] != (6,), ValueError, "sos must have six columns")
    fail_where((sos[:, 3] != 1).any(), ValueError, "the fourth column of sos must be all ones")
    dtype = np.result_type(*(own.dtype for own in (sos, x, zi) if own is not None))
    fail_where(dtype.char not in "fdFD", NotImplementedError, f"sosfilt does not take {dtype}")
    fail_where(x.size == 0, ValueError, "sosfilt takes no empty array")
    if zi is not None:
        shape = list(parts(x)[0].shape)
        shape[axis] = 2
        fail_where(zi.shape != (len(sos), *shape), ValueError, "zi has the wrong shape")
        zi = zi.astype(dtype)
    sos = sos.astype(dtype)
    found = _filtered("sosfilt", sos[:, :3], sos[:, 3:], x.astype(dtype), axis, zi)
    return found[0] if zi is None else found


@implements(theirs.lfilter_zi)
def _lfilter_zi(b: Any, a: Any) -> Any:
    """Under a constant input, each delay holds the sum of all terms that come after it."""
    b, a = (floating(with_ndim(own, 1)) for own in (b, a))
    fail_where((b.ndim, a.ndim) != (1, 1), ValueError, "the coefficients must be vectors")
    fail_where(a[0] == 0, ValueError, "the first coefficient of a must not be zero")
    b, a = (resized(own / a[0], 0, max(len(a), len(b))) for own in (b, a))
    fail_where(a.sum() == 0, np.linalg.LinAlgError, "a filter with a pole at 1 never settles")
    return np.cumsum((b - b.sum() / a.sum() * a)[:0:-1])[::-1]


@implements(*private(theirs, "_signaltools._validate_pad"), padding=Padding.OWN)
def _with_margins(padtype: Any, padlen: Any, x: Any, axis: int, ntaps: Any) -> tuple[Any, Any]:
    """For `filtfilt` and `sosfiltfilt`. Traced, each margin would take a selection's capacity."""
    is_known = padtype in ("even", "odd", "constant", None)
    fail_where(not is_known, ValueError, "padtype must be 'even', 'odd', 'constant' or None")
    edge = 0 if padtype is None else 3 * ntaps if padlen is None else padlen
    x = any_length(x).swapaxes(axis, -1)
    fail_where(x.shape[-1] <= edge, ValueError, "the series must be longer than padlen")
    data, extents = parts(packed(x, last := x.ndim - 1))
    n, margin = x.shape[-1], np.maximum(edge, 0)
    (capacity,), (extent,) = room_for([n + 2 * margin])
    places = np.arange(capacity) - margin
    nearest = np.clip(places, 0, n - 1)
    found = taken(data, lifted(nearest if padtype == "constant" else 2 * nearest - places), last)
    if padtype == "odd":
        ends = np.where(places < 0, data[..., :1], taken(data, lifted(n - 1)[None], last))
        found = np.where(places == nearest, found, 2 * ends - found)
    return edge, ragged(found, [*extents[:-1], extent]).swapaxes(axis, -1)
