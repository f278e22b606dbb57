"""A batch job to copy: a stack in zarr goes in; U, S, Vh and info come out in zarr, in one pass.

    python examples/zarr_job.py stack.zarr factors.zarr [--scheduler tcp://HOST:8786]

If it is killed, or the source has changed, start it again. It skips the blocks that are finished:
those whose info, which is written last, can be read, and whose factors multiply to the source.
A target belongs to one source, and the job refuses to write another's factors into it.
"""

import argparse
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dask
import dask.array as da
import fsspec
import numpy as np
import zarr
from distributed import Client, LocalCluster, progress
from zarr.codecs import Crc32cCodec
from zarr.errors import ZarrUserWarning
from zarr.storage import FsspecStore

import dasklinalg as dl

#: What info reads as where nothing has been written. No matrix gets this code.
UNFINISHED = np.iinfo(np.int32).min
#: What xarray calls the axes that follow the batch.
CORE_DIMS = {"U": ["row", "mode"], "S": ["mode"], "Vh": ["mode", "column"]}


def location(name: str) -> str:
    """One spelling for all the paths and URLs of a store."""
    if fsspec.utils.get_protocol(name) in ("file", "local") and "::" not in name:
        return os.path.realpath(fsspec.url_to_fs(name)[1])
    return name.rstrip("/")


def could_mean(typed: str, source: str) -> bool:
    """Whether a name that was once typed, in an unknown folder, may have been that of source."""
    is_relative = "://" not in typed and not os.path.isabs(typed)
    same_name = os.path.basename(typed.rstrip("/")) == os.path.basename(source.rstrip("/"))
    return location(typed) == location(source) or (is_relative and same_name)


def open_stack(source: str) -> da.Array:
    """With whole matrices in blocks of the store's size."""
    # Workers may have another current folder.
    stored = zarr.open_array(FsspecStore.from_url(location(source), read_only=True))
    if stored.ndim < 3:
        raise SystemExit(f"{source} has shape {stored.shape}, which is no stack of matrices.")
    try:
        stack = da.from_zarr(stored)
        lengths = stack.chunksize
    except NotImplementedError:  # Rectilinear chunks, which dask cannot read.
        stack, lengths = None, [max(sizes) for sizes in stored.read_chunk_sizes]
    # Attributes may declare packing or gaps, which dasklinalg applies and dask does not.
    if stack is None or stored.attrs:
        stack = dl.matmul(stored, np.eye(stored.shape[-1], dtype=stored.dtype))
    return stack.rechunk((*lengths[:-2], -1, -1)) if stack.size else stack


def is_written(index: tuple[int, ...], info: zarr.Array) -> bool:
    try:
        return bool(np.all(info.blocks[index] != UNFINISHED))
    except ValueError:  # The checksum of a half-written chunk.
        return False


def block_fits(index: tuple[int, ...], a: np.ndarray, targets: list[zarr.Array]) -> bool:
    """Whether the stored block factorizes these matrices. Signs and last bits may be any."""
    rows = tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, targets[-1].chunks, strict=True))
    try:
        U, S, Vh, info = (array[rows] for array in targets)
    except ValueError:
        return False
    stored, computed = np.finfo(S.dtype), np.finfo(np.promote_types(S.dtype, np.float32))
    rounding = 4 * float(stored.eps) + (200 + sum(a.shape[-2:])) * float(computed.eps)
    # A chunk that the storage has lost reads as NaN.
    is_lost = np.isnan(U).any((-2, -1)) | np.isnan(S).any(-1) | np.isnan(Vh).any((-2, -1))
    S = S.astype(np.float64)
    with np.errstate(all="ignore"):  # Failed matrices have NaN factors, and differ from nothing.
        size = np.hypot.reduce(S, axis=-1) + stored.tiny * a.shape[-1]
        error = abs(U * S[..., None, :] @ Vh - a) / size[..., None, None]
        differs = (np.linalg.matrix_norm(error) > rounding) | is_lost & (info == 0)
    return not differs.any() and np.array_equal(info >= 0, np.isfinite(a).all(axis=(-2, -1)))


def check_written_blocks(stack: da.Array, targets: list[zarr.Array]) -> dict[tuple[int, ...], bool]:
    """For each block that has been written, whether it fits the stack as that is now."""
    indices = list(np.ndindex(stack.numblocks[:-2] if targets[-1].size else 0))
    (written,) = dask.compute([dask.delayed(is_written)(i, targets[-1]) for i in indices])
    blocks, fits = stack.to_delayed(), dask.delayed(block_fits)
    chosen = [index for index, is_chosen in zip(indices, written, strict=True) if is_chosen]
    (verdicts,) = dask.compute([fits(i, blocks[i].flat[0], targets) for i in chosen])
    return dict(zip(chosen, verdicts, strict=True))


def open_array(group: zarr.Group, name: str, result: da.Array) -> zarr.Array:
    return group.require_array(
        name,
        shape=result.shape,
        dtype=result.dtype,
        exact=True,
        chunks=[max(1, length) for length in result.chunksize],
        fill_value=UNFINISHED if name == "info" else np.nan,
        compressors=Crc32cCodec(),  # Factors hardly compress.
    )


def describe_for_xarray(group: zarr.Group, arrays: list[zarr.Array]) -> None:
    """Each step replaces one small file and can be repeated, so a kill does no harm."""
    for array in arrays:
        if array.metadata.dimension_names is None:
            core = CORE_DIMS.get(array.basename, [])
            metadata = array.metadata.to_dict()
            metadata["dimension_names"] = [f"dim_{i}" for i in range(array.ndim - len(core))] + core
            # Version 1 gave an empty axis chunks of length 0, which zarr cannot read.
            metadata["chunk_grid"]["configuration"]["chunk_shape"] = [n or 1 for n in array.chunks]
            # Writing the attributes writes all the metadata, and leaves the chunks alone.
            zarr.Array.from_dict(array.store_path, metadata).update_attributes(array.attrs.asdict())
    if zarr.open_group(group.store_path, mode="r").metadata.consolidated_metadata is None:
        # xarray warns if there is no such summary, and zarr that it is not yet a standard.
        with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):
            zarr.consolidate_metadata(group.store_path)


def open_targets(
    target: str, source: str, stack: da.Array, results: dict[str, da.Array]
) -> tuple[list[zarr.Array], set[tuple[int, ...]]]:
    """The arrays to write, and the blocks that are finished."""
    # Workers may have another current folder.
    target = os.fspath(target) if "://" in str(target) else os.path.abspath(target)
    group = zarr.open_group(target, mode="a", use_consolidated=False)
    job = {"source": source, "chunks": list(results["info"].chunksize)}
    places = {"source": location(source), "target": location(target)}
    if "job" not in group.attrs:
        group = group.update_attributes({"job": job, "places": places})
    found, found_places = group.attrs["job"], group.attrs.get("places", {})
    refusal = f"{target} belongs to another job, {found | found_places}. Choose a new target."

    is_known = found_places.get("source") == places["source"]
    # Version 1 of this job recorded no places, and those of a target that has moved are stale.
    is_open_question = found_places.get("target") != places["target"]
    is_possible = is_known or (is_open_question and could_mean(found["source"], source))
    if not is_possible or found["chunks"] != job["chunks"]:
        raise SystemExit(refusal)
    try:
        targets = [open_array(group, name, result) for name, result in results.items()]
    except TypeError as error:  # Another shape or dtype.
        raise SystemExit(f"{error}: {refusal}") from error
    fits = check_written_blocks(stack, targets)
    if not (is_known or all(fits.values())):
        raise SystemExit(f"The finished blocks are not the factors of {source}: {refusal}")

    if found_places != places:
        group.attrs["places"] = places
    describe_for_xarray(group, targets)
    if stale := sum(not is_right for is_right in fits.values()):
        print(f"{stale} blocks no longer fit {source}, and are redone.")
    return targets, {index for index, is_right in fits.items() if is_right}


def write_block(*blocks: np.ndarray, targets: list[zarr.Array], block_id: tuple[int, ...]) -> None:
    for block, target in zip(blocks, targets, strict=True):
        if block.size:
            target.blocks[block_id[:-2]] = block.reshape(block.shape[: target.ndim])


def factorize(client: Client, source: str, target: str) -> None:
    stack = open_stack(source)
    factors, info = dl.svd(stack, full_matrices=False, return_info=True)
    # Large blocks may have been split. Each task must own whole chunks of the target.
    batch_chunks = dict(enumerate(stack.chunks[:-2]))
    results = {
        name: result.rechunk(batch_chunks)
        for name, result in {**factors._asdict(), "info": info}.items()  # info comes last.
    }
    targets, finished = open_targets(target, source, stack, results)

    if not targets[-1].size:
        print(f"{source} holds no matrices.")
        return

    indices = list(np.ndindex(results["info"].numblocks))
    print(f"{len(finished)} of {len(indices)} blocks are finished already.", flush=True)

    U, S, Vh, info = results.values()
    padded = U, S[..., None], Vh, info[..., None, None]  # map_blocks pairs axes from the right.
    writes = da.map_blocks(write_block, *padded, targets=targets, meta=np.empty(0)).to_delayed()
    futures = client.compute(
        [w for i, w in zip(indices, writes.flat, strict=True) if i not in finished]
    )
    if futures:
        progress(futures)
        client.gather(futures)  # Raises if a block could not be read or written.

    codes = da.from_zarr(targets[-1])
    causes = {"factorized": codes == 0, "with NaN or Inf": codes < 0, "did not converge": codes > 0}
    (counts,) = da.compute({cause: matches.sum() for cause, matches in causes.items()})
    print("\nMatrices: " + ", ".join(f"{count:,} {cause}" for cause, count in counts.items()))


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Client]:
    if scheduler:
        with Client(scheduler) as client:
            yield client
    else:
        with (
            LocalCluster(n_workers=workers, dashboard_address="127.0.0.1:0") as cluster,
            Client(cluster) as client,
        ):
            print(f"Dashboard: {client.dashboard_link}", flush=True)
            yield client


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "source", help="a zarr array of shape (..., m, n); its chunks set the blocks"
    )
    parser.add_argument("target", help="the zarr group to write, which every worker can reach")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", help="its address; without one, a local cluster is started")
    where.add_argument("--workers", type=int, help="the number of local worker processes")
    options = parser.parse_args(arguments)
    with connect(options.scheduler, options.workers) as client:
        factorize(client, options.source, options.target)


if __name__ == "__main__":
    main()
