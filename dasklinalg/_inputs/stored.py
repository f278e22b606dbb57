"""Arrays in files and stores, which are read block by block when a result is computed."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.utils import SerializableLock

from dasklinalg._common.parcels import Portable
from dasklinalg._inputs.encodings import ENCODINGS, FILLS, PACKING, RANGES, decoded, in_effect
from dasklinalg._inputs.snapshots import snapshot
from dasklinalg._inputs.wrappers import plain_block

#: The netCDF C library is not thread-safe, and the sections of a FITS file share one position.
_ONE_READER = SerializableLock("dasklinalg-one-reader")
#: What NetCDF puts where nothing was written, if a variable has no fill value of its own.
_UNWRITTEN = {"i2": -32767, "i4": -2147483647, "f4": 15 * 2.0**119, "f8": 15 * 2.0**119}
#: Of the blocks in which an array is decoded. Those of a call are planned from them.
_DECODED_BYTES = 2**23


def as_stored(value: Any) -> Any:
    """The value as a dask array or as what `da.from_array` reads. None if it is not stored."""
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
    reader, attributes = Reader(value, value.dtype), getattr(value, "attrs", None)
    attributes = dict(attributes) if isinstance(attributes, Mapping) else {}
    if "_ARRAY_DIMENSIONS" in attributes and getattr(value, "fill_value", None) is not None:
        # In zarr's format 2, xarray keeps its fill value as the store's.
        attributes.setdefault("_FillValue", value.fill_value)
    return decoded(reader.lazy(), attributes) if in_effect(attributes, ENCODINGS) else reader


def storage_chunks(array: Any) -> tuple[int, ...]:
    """The lengths of the pieces in which a stored array is best read; ones if it has none."""
    # A zarr array with rectilinear chunks has no such lengths.
    with contextlib.suppress(NotImplementedError):
        lengths = getattr(array, "shards", None) or getattr(array, "chunks", None)
        if isinstance(lengths, tuple) and lengths and all(isinstance(n, int) for n in lengths):
            return lengths
    return (1,) * len(array.shape)


def may_be_masked(array: Any) -> bool:
    """Whether blocks of an operand may have a mask, as far as shows without reading them."""
    if isinstance(array, StoredStack):
        return any(map(may_be_masked, array.parts))
    if isinstance(array, Reader):
        return array.has_masks
    return isinstance(getattr(array, "_meta", array), np.ma.MaskedArray)


def _scipy_netcdf(variable: Any) -> Any:
    # SciPy decodes only on request, and then heeds one fill value of several.
    raw, attributes = Reader(snapshot(variable.data), variable.data.dtype).lazy(), vars(variable)
    values = decoded(raw, attributes)
    unwritten = _UNWRITTEN.get(f"{raw.dtype.kind}{raw.dtype.itemsize}")
    if attributes.keys() & {"_FillValue", "_Unsigned"} or unwritten is None:
        return values
    return da.ma.masked_where(raw == unwritten, values)


def _netcdf4(variable: Any) -> Reader:
    with _ONE_READER:
        attributes = {name: getattr(variable, name) for name in variable.ncattrs()}
        # The variables of an MFDataset do not show these switches.
        masks, scales = getattr(variable, "mask", True), getattr(variable, "scale", True)
        ignored = (() if masks else FILLS + RANGES) + (() if scales else PACKING)
        if found := in_effect(attributes, ignored):
            raise ValueError(
                f"a netCDF4 variable has the attributes {list(found)}, but its decoding is "
                "switched off. Call its set_auto_maskandscale(True)."
            )
        dtype = np.dtype(float if in_effect(attributes, PACKING) else variable.dtype)
        return Reader(variable, dtype, _ONE_READER, has_masks=masks)


def _fits_section(section: Any) -> Any:
    dtype, header = np.dtype(section.dtype), section.hdu.header
    if dtype.kind not in "iu" or not any(key in header for key in ("BLANK", "BSCALE", "BZERO")):
        return Reader(section, dtype, _ONE_READER)
    # The section may declare the integers that are in the file.
    reader = Reader(section, np.dtype(float), _ONE_READER)
    # Astropy gives NaN for a blank pixel, except where BZERO only makes the integers unsigned.
    if "BLANK" in header and header.get("BSCALE", 1) == 1:
        return da.ma.masked_equal(reader.lazy(), header["BLANK"] + header.get("BZERO", 0))
    return reader


class _Sliceable(Portable):
    """What `da.from_array` slices."""

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], chunks: tuple[int, ...]
    ) -> None:
        self.shape, self.ndim, self.dtype, self.chunks = shape, len(shape), dtype, chunks
        self._token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        """Dask's expressions ask for this, and could not hash an open file."""
        return self._token


class Reader(_Sliceable):
    """A stored array with its true dtype, and with none of its own attributes for dask to ask."""

    def __init__(
        self, source: Any, dtype: np.dtype[Any], lock: Any = None, has_masks: bool = False
    ) -> None:
        super().__init__(tuple(source.shape), dtype, storage_chunks(source))
        self.has_masks = has_masks
        self._source, self._lock = source, lock or contextlib.nullcontext()

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        with self._lock:
            return np.asanyarray(self._source[box])

    def lazy(self) -> da.Array:
        chunks = normalize_chunks("auto", self.shape, _DECODED_BYTES, self.dtype, self.chunks)
        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(self, chunks, name=f"array-{self._token}", meta=meta)


class StoredStack(_Sliceable):
    """Arrays of one shape along a new first axis. A block reads only the parts that it covers."""

    def __init__(self, parts: Sequence[Any]) -> None:
        shapes = list(dict.fromkeys(tuple(part.shape) for part in parts))
        if len(shapes) > 1:
            raise ValueError(f"the arrays in a list must have one shape, but have {shapes}")
        dtype = np.result_type(*{part.dtype for part in parts})
        chunks = map(max, zip(*map(storage_chunks, parts), strict=True))
        super().__init__((len(parts), *shapes[0]), dtype, (1, *chunks))
        self.parts = [snapshot(x) if isinstance(x, np.ndarray) else x for x in parts]

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        return stacked_in_memory([plain_block(part[box[1:]]) for part in self.parts[box[0]]])


def stacked_in_memory(parts: Sequence[Any]) -> Any:
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).stack(parts)
