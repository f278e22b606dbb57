"""A batch job to copy: a stack in zarr goes in; U, S, Vh and info come out in zarr, in one pass.

    python examples/zarr_job.py stack.zarr factors.zarr [--scheduler tcp://HOST:8786]

If it is killed, start it again: it skips the blocks that are finished. A block's info is written
after its factors and carries a checksum, so a block is finished exactly if its info can be read.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster, progress
from zarr.codecs import Crc32cCodec

import dasklinalg as dl

#: What info reads as where nothing has been written. No matrix gets this code.
UNFINISHED = np.iinfo(np.int32).min


def open_targets(target: str, source: str, results: dict[str, da.Array]) -> list[zarr.Array]:
    group = zarr.open_group(target, mode="a")
    identity = {"source": source, "chunks": list(results["info"].chunksize)}
    if (found := group.attrs.setdefault("job", identity)) != identity:
        raise SystemExit(f"{target} belongs to another job, {found}. Choose a new target.")
    return [
        group.require_array(
            name,
            shape=result.shape,
            dtype=result.dtype,
            exact=True,
            chunks=result.chunksize,
            fill_value=UNFINISHED if name == "info" else np.nan,
            compressors=Crc32cCodec(),  # Factors hardly compress.
        )
        for name, result in results.items()
    ]


def is_finished(index: tuple[int, ...], info: zarr.Array) -> bool:
    try:
        return bool(np.all(info.blocks[index] != UNFINISHED))
    except ValueError:  # The checksum of a half-written chunk.
        return False


def write_block(*blocks: np.ndarray, targets: list[zarr.Array], block_id: tuple[int, ...]) -> None:
    for block, target in zip(blocks, targets, strict=True):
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
