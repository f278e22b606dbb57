import dask
import dask.array as da
import numpy as np

from dasklinalg._api.results import unpacked


def stack(*shape, dtype=float, seed=0):
    """Random matrices, well away from singular ones."""
    values = np.random.default_rng(seed).uniform(-1, 1, shape) + shape[-1] * np.eye(*shape[-2:])
    return values.astype(dtype)


def lazy(array, *batch_chunks):
    return da.from_array(array, chunks=(*batch_chunks, *[-1] * (array.ndim - len(batch_chunks))))


def selected(array, keep, chunk):
    """``array[keep]``, with unknown chunk sizes."""
    return lazy(array, chunk)[lazy(np.asarray(keep, bool), chunk)]


def never_computing():
    def refuse(*args, **kwargs):
        raise AssertionError("something was computed")

    return dask.config.set(scheduler=refuse)


def assert_same(actual, expected):
    """The computed results are equal in every shape, dtype and value."""
    for mine, theirs in zip(*map(unpacked, dask.compute(actual, expected)), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def assert_as_declared(result):
    """Every block has the shape and dtype that its dask array declares."""
    arrays = unpacked(result)
    computed = dask.compute([list(array.to_delayed().flat) for array in arrays], scheduler="sync")
    for array, values in zip(arrays, computed[0], strict=True):
        for index, block in zip(np.ndindex(array.numblocks), values, strict=True):
            assert block.dtype == array.dtype
            assert block.shape == tuple(c[i] for c, i in zip(array.chunks, index, strict=True))
