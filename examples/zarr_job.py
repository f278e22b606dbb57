"""A batch job to copy: a stack in zarr goes in; U, S, Vh and info come out in zarr, in one pass.

    python examples/zarr_job.py stack.zarr factors.zarr [--scheduler tcp://HOST:8786]

If it is killed, start it again: it skips the blocks that are finished. A block's info is written
after its factors and carries a checksum, so a block is finished exactly if its info can be read.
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


def block_fits(index: tuple[int, ...], stack: zarr.Array, targets: list[zarr.Array]) -> bool:
    """Whether a block is unfinished or factorizes the stack. Signs and last bits may be any."""
    if not is_finished(index, targets[-1]):
        return True
    rows = tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, targets[-1].chunks, strict=True))
    a, U, S, Vh, info = (array[rows] for array in (stack, *targets))
    stored, computed = np.finfo(S.dtype), np.finfo(np.promote_types(S.dtype, np.float32))
    rounding = 4 * float(stored.eps) + (200 + sum(a.shape[-2:])) * float(computed.eps)
    S = S.astype(np.float64)
    with np.errstate(all="ignore"):  # Failed matrices have NaN factors, and differ from nothing.
        size = np.hypot.reduce(S, axis=-1) + stored.tiny * a.shape[-1]
        error = abs(U * S[..., None, :] @ Vh - a) / size[..., None, None]
        differs = np.linalg.matrix_norm(error) > rounding
    return not differs.any() and np.array_equal(info >= 0, np.isfinite(a).all(axis=(-2, -1)))


def holds_factors_of(source: str, targets: list[zarr.Array]) -> bool:
    stack = zarr.open_array(FsspecStore.from_url(source, read_only=True))
    indices = np.ndindex(targets[-1].cdata_shape if stack.size else 0)
    return all(dask.compute(*(dask.delayed(block_fits)(i, stack, targets) for i in indices)))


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


def open_targets(target: str, source: str, results: dict[str, da.Array]) -> list[zarr.Array]:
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
    if not (is_known or holds_factors_of(source, targets)):
        raise SystemExit(f"The finished blocks are not the factors of {source}: {refusal}")

    if found_places != places:
        group.attrs["places"] = places
    describe_for_xarray(group, targets)
    return targets


def is_finished(index: tuple[int, ...], info: zarr.Array) -> bool:
    try:
        return bool(np.all(info.blocks[index] != UNFINISHED))
    except ValueError:  # The checksum of a half-written chunk.
        return False


def write_block(*blocks: np.ndarray, targets: list[zarr.Array], block_id: tuple[int, ...]) -> None:
    for block, target in zip(blocks, targets, strict=True):
        if block.size:
            target.blocks[block_id[:-2]] = block.reshape(block.shape[: target.ndim])


def factorize(client: Client, source: str, target: str) -> None:
    stack = da.from_zarr(source)
    if stack.ndim < 3:
        raise SystemExit(f"{source} has shape {stack.shape}, which is no stack of matrices.")
    factors, info = dl.svd(stack, full_matrices=False, return_info=True)
    # Large blocks may have been split. Each task must own whole chunks of the target.
    batch_chunks = dict(enumerate(stack.chunks[:-2]))
    results = {
        name: result.rechunk(batch_chunks)
        for name, result in {**factors._asdict(), "info": info}.items()  # info comes last.
    }
    targets = open_targets(target, source, results)

    if not targets[-1].size:
        print(f"{source} holds no matrices.")
        return

    indices = list(np.ndindex(results["info"].numblocks))
    finished = client.gather(client.map(is_finished, indices, info=targets[-1], pure=False))
    print(f"{sum(finished)} of {len(indices)} blocks are finished already.", flush=True)

    U, S, Vh, info = results.values()
    padded = U, S[..., None], Vh, info[..., None, None]  # map_blocks pairs axes from the right.
    writes = da.map_blocks(write_block, *padded, targets=targets, meta=np.empty(0)).to_delayed()
    futures = client.compute([w for w, done in zip(writes.flat, finished, strict=True) if not done])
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
