"""Targets as earlier versions of the zarr job left them. Never adapt this to the job."""

import json

import numpy as np
from numcodecs import CRC32C


def contents(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def write_version_1(target, typed_source, stack, batch_chunks, finished):
    """NumPy gives the factors, so their signs and last bits are not those of today's kernels."""
    bad = ~np.isfinite(stack).all(axis=(-2, -1))
    wide = np.where(bad[..., None, None], 0, stack).astype(np.promote_types(stack.dtype, "f4"))
    arrays = np.linalg.svd(wide, full_matrices=False)._asdict()
    for name, factor in arrays.items():
        factor[bad] = np.nan
        arrays[name] = factor.astype("f2") if stack.dtype == "f2" else factor
    arrays["info"] = -bad.astype(np.int32)

    attributes = {"job": {"source": typed_source, "chunks": batch_chunks}}
    _write_metadata(target, attributes=attributes, node_type="group")
    for name, values in arrays.items():
        chunks = (*batch_chunks, *values.shape[bad.ndim :])
        fill, written_fill = (-(2**31), -(2**31)) if name == "info" else (np.nan, "NaN")
        _write_metadata(
            target / name,
            shape=values.shape,
            data_type=values.dtype.name,
            chunk_grid={"name": "regular", "configuration": {"chunk_shape": chunks}},
            chunk_key_encoding={"name": "default", "configuration": {"separator": "/"}},
            fill_value=[written_fill, 0.0] if values.dtype.kind == "c" else written_fill,
            codecs=[{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
            attributes={},
            node_type="array",
            storage_transformers=[],
        )
        for block in finished:
            index = (*block, *[0] * (values.ndim - bad.ndim))
            part = values[
                tuple(slice(i * n, i * n + n) for i, n in zip(index, chunks, strict=True))
            ]
            chunk = np.full(chunks, fill, values.dtype.newbyteorder("<"))
            chunk[tuple(map(slice, part.shape))] = part
            file = target.joinpath(name, "c", *map(str, index))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(CRC32C(location="end").encode(chunk.tobytes()))


def write_version_2(target, source, stack, batch_chunks, finished):
    """It added the places, the names of the dimensions, and a summary of the arrays."""
    write_version_1(target, str(source), stack, batch_chunks, finished)
    batch, arrays = [f"dim_{i}" for i in range(stack.ndim - 2)], {}
    cores = {"S": ["mode"], "U": ["row", "mode"], "Vh": ["mode", "column"], "info": []}
    for name, core in cores.items():
        arrays[name] = _amend_metadata(target / name, dimension_names=batch + core)
    attributes = {
        "job": {"source": str(source), "chunks": batch_chunks},
        "places": {"source": str(source.resolve()), "target": str(target.resolve())},
    }
    summary = {"kind": "inline", "must_understand": False, "metadata": arrays}
    _amend_metadata(target, attributes=attributes, consolidated_metadata=summary)


def _amend_metadata(folder, **changes):
    metadata = json.loads((folder / "zarr.json").read_text()) | changes
    (folder / "zarr.json").write_text(json.dumps(metadata))
    return metadata


def _write_metadata(folder, **metadata):
    folder.mkdir(parents=True)
    (folder / "zarr.json").write_text(json.dumps({**metadata, "zarr_format": 3}))
