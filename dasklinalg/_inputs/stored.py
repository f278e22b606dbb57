"""Arrays in files and stores, which are read block by block when a result is computed."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.utils import SerializableLock

from dasklinalg._inputs.encodings import FILLS, PACKING, Encoding, note_unapplied
from dasklinalg._inputs.wrappers import plain_block

#: The netCDF C library is not thread-safe, and the sections of a FITS file share one position.
_ONE_READER = SerializableLock("dasklinalg-one-reader")
#: What NetCDF puts where nothing was written, if a variable has no fill value of its own.
_UNWRITTEN = {"h": -32767, "i": -2147483647, "f": 15 * 2.0**119, "d": 15 * 2.0**119}


def as_stored(value: Any) -> Any:
    """The value as something that `da.from_array` reads correctly, or None if it is not stored."""
    kind = type(value)
    # What can copy itself is in memory, and da.from_array would have it do so.
    if hasattr(kind, "copy") or not (hasattr(kind, "__getitem__") and hasattr(value, "shape")):
        return None
    if hasattr(kind, "typecode") and hasattr(value, "maskandscale"):
        return _scipy_netcdf(value)
    if hasattr(kind, "set_auto_maskandscale"):
        return _netcdf4(value)
    if hasattr(getattr(value, "hdu", None), "header"):
        return _fits_section(value)
    if not isinstance(getattr(value, "dtype", None), np.dtype):
        return None
    attributes = getattr(value, "attrs", None)
    encoding = Encoding()
    if isinstance(attributes, Mapping):
        # h5py and zarr promise the stored numbers, so the caller may well unpack the results.
        note_unapplied(attributes, PACKING)
        encoding = Encoding.of(attributes, FILLS)
    if encoding.fills or not hasattr(value, "ndim"):
        return _Reader(value, value.dtype, encoding)
    return value


def storage_chunks(array: Any) -> tuple[int, ...]:
    """The lengths of the pieces in which a stored array is best read; ones if it has none."""
    lengths = getattr(array, "shards", None) or getattr(array, "chunks", None)
    is_regular = isinstance(lengths, tuple) and all(isinstance(n, int) for n in lengths)
    return lengths if is_regular and lengths else (1,) * len(array.shape)


def _scipy_netcdf(variable: Any) -> _Reader:
    # SciPy decodes only on request, and then heeds one fill value of several.
    raw = variable.data
    attributes = {"_FillValue": _UNWRITTEN.get(raw.dtype.char, np.nan), **vars(variable)}
    encoding = Encoding.of(attributes, FILLS + PACKING)
    if raw.dtype.kind == "i" and attributes.get("_Unsigned") in ("true", b"true"):
        raw = raw.view(raw.dtype.str.replace("i", "u"))
        encoding = replace(encoding, fills=tuple(n % 256**raw.itemsize for n in encoding.fills))
    return _Reader(raw, np.dtype(float) if encoding.is_packed else raw.dtype, encoding)


def _netcdf4(variable: Any) -> _Reader:
    with _ONE_READER:
        declared = set(variable.ncattrs()).intersection(FILLS + PACKING)
        attributes = {name: getattr(variable, name) for name in declared}
        # The variables of an MFDataset do not show these switches.
        masks, scales = getattr(variable, "mask", True), getattr(variable, "scale", True)
        note_unapplied(attributes, (() if masks else FILLS) + (() if scales else PACKING))
        dtype = np.dtype(variable.dtype)
        if dtype.kind in "iu" and scales and declared.intersection(PACKING):
            dtype = np.dtype(float)
        return _Reader(variable, dtype, Encoding(), _ONE_READER)


def _fits_section(section: Any) -> _Reader:
    dtype, header = np.dtype(section.dtype), section.hdu.header
    encoding = Encoding()
    if dtype.kind in "iu" and any(key in header for key in ("BLANK", "BSCALE", "BZERO")):
        dtype = np.dtype(float)  # The section may declare the integers that are in the file.
        # Astropy gives NaN for a blank pixel, except where BZERO only makes the integers unsigned.
        if "BLANK" in header and header.get("BSCALE", 1) == 1:
            encoding = Encoding((header["BLANK"] + header.get("BZERO", 0),))
    return _Reader(section, dtype, encoding, _ONE_READER)


class _Source:
    """What `da.from_array` slices."""

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], chunks: tuple[int, ...]
    ) -> None:
        self.shape, self.ndim, self.dtype, self.chunks = shape, len(shape), dtype, chunks
        self._token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        """Dask's expressions ask for this, and could not hash an open file."""
        return self._token


class _Reader(_Source):
    """A stored array with its true dtype, whose blocks come decoded."""

    def __init__(
        self, source: Any, dtype: np.dtype[Any], encoding: Encoding, lock: Any = None
    ) -> None:
        super().__init__(tuple(source.shape), dtype, storage_chunks(source))
        self._source, self._encoding = source, encoding
        self._lock = lock or contextlib.nullcontext()

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        with self._lock:
            raw = self._source[box]
        return self._encoding.decoded(np.asanyarray(raw))


class StoredStack(_Source):
    """Arrays of one shape along a new first axis. A block reads only the parts that it covers."""

    def __init__(self, parts: Sequence[Any]) -> None:
        shapes = list(dict.fromkeys(tuple(part.shape) for part in parts))
        if len(shapes) > 1:
            raise ValueError(f"the arrays in a list must have one shape, but have {shapes}")
        dtype = np.result_type(*{part.dtype for part in parts})
        chunks = map(max, zip(*map(storage_chunks, parts), strict=True))
        super().__init__((len(parts), *shapes[0]), dtype, (1, *chunks))
        self._parts = parts

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        return stacked_in_memory([plain_block(part[box[1:]]) for part in self._parts[box[0]]])


def stacked_in_memory(parts: Sequence[Any]) -> Any:
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).stack(parts)
