"""Tiles of a time-first cube are read where they lie, and give the bits of a plain stack."""

import ctypes
import mmap
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime import executable, feeds, slabs
from dasklinalg._runtime.backends.simd import kernel, tuning
from tests.frontend.oracle import draw


@pytest.fixture(autouse=True)
def copied(monkeypatch):
    """The shapes of the blocks from which a slab has been copied. Small blocks count as large."""
    shapes, copy = [], feeds.Feed._copy
    monkeypatch.setattr(executable, "MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(feeds, "_PLANE_BYTES", 0)
    monkeypatch.setattr(
        feeds.Feed, "_copy", lambda own, slab: shapes.append(own._block.shape) or copy(own, slab)
    )
    return shapes


def series_of(cube):
    return np.moveaxis(cube, 0, -1)


def assert_as_stacks(function, *tiles, **options):
    stacks = [x.copy("C") for x in tiles]
    found, expected = (function(*xs, backend="simd", **options) for xs in (tiles, stacks))
    assert_array_equal(found, expected, strict=True)
    for tile, stack in zip(tiles, stacks, strict=True):
        assert_array_equal(tile, stack)


@eager.vectorize(signature="(n)->(n)")
def changes(x):
    x[1:] -= x[0]
    return x


CUTS = {
    "rows that are no multiple of the lanes": np.s_[:, 1:8, 3:40],
    "rows of whole packs": np.s_[:, :5, :32],
    "rows shorter than a pack": np.s_[:, :, 5:8],
    "the last columns": np.s_[:, :, -2:],
    "upside down": np.s_[:, ::-1, 1:],
    "every other row and time": np.s_[::-2, ::2, :],
}


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8", "i8", "i2"])
def test_a_tile_is_not_copied(dtype, copied):
    cube = draw((10, 41, 43), dtype) if dtype[0] != "i" else draw((10, 41, 43), float) * 99
    for name, cut in CUTS.items():
        assert_as_stacks(changes, series_of(cube.astype(dtype)[cut])[..., :5])
        assert not copied, name


@pytest.mark.parametrize("lanes", [1, 2, 16])
def test_any_number_of_lanes(lanes, monkeypatch):
    monkeypatch.setattr(tuning, "lane_count", lambda *_: lanes)
    monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
    for cut in CUTS.values():
        tile = series_of(draw((10, 41, 43), float)[cut])[..., :5]
        expected = np.concatenate([tile[..., :1], tile[..., 1:] - tile[..., :1]], axis=-1)
        assert_array_equal(changes(tile, backend="simd"), expected)


def test_several_core_axes_and_operands_with_matrices_that_are_redone(copied):
    a = draw((3, 3, 2, 20, 30), float)[..., 1:12, 2:15].transpose(2, 3, 4, 0, 1)
    b = draw((3, 2, 2, 11, 19), float, 1)[..., 3:16].transpose(2, 3, 4, 0, 1)
    a[0, 3, 12] *= [1e-150, 1, 1e150]
    a[1, 10, 0, 2] = a[1, 10, 0, 1]
    assert_as_stacks(eager.solve, a, b, on_error="nan")
    assert not copied


@pytest.mark.parametrize("slab_bytes", [2**10, 2**14])
def test_beside_an_operand_that_is_copied(slab_bytes, monkeypatch):
    monkeypatch.setattr(slabs, "_COPY_BYTES", slab_bytes)
    weighted = eager.vectorize(lambda x, w: (x * w).sum(), signature="(n),(n)->()")
    for shape in (30, 21), (2, 700):
        x = series_of(draw((4, 31, 703), float)[:, : shape[0], : shape[1]])
        assert_as_stacks(weighted, x, series_of(draw((4, *shape), ">f8", 1)))


def test_a_loop_that_refills_its_lanes():
    @eager.vectorize(signature="(n)->()")
    def halvings(x):
        size, count = np.exp(4 * x.sum()), 0
        while size > 1:
            size, count = np.sqrt(size) * 0.9, count + 1
        return count + x[0]

    assert_as_stacks(halvings, series_of(draw((3, 30, 40), float)[:, :, 2:25]))


@pytest.mark.parametrize("cut", [np.s_[:, :, :], np.s_[:, :, 1:24]], ids=["whole", "tile"])
def test_the_last_items_of_a_function_with_a_callback(cut):
    f = eager.vectorize(lambda x: scipy.special.j0(x[1]) + x[2], signature="(n)->()")
    x = series_of(draw((3, 7, 29), float)[cut])
    assert_array_equal(f(x, backend="simd"), scipy.special.j0(x[..., 1]) + x[..., 2])


@pytest.mark.skipif(sys.platform == "win32", reason="it needs mprotect")
def test_nothing_beside_the_rows_is_read():
    page, rows = mmap.PAGESIZE, 30
    memory = np.frombuffer(mmap.mmap(-1, (2 * rows + 1) * page), np.uint8)
    for start in range(memory.ctypes.data, memory.ctypes.data + len(memory), 2 * page):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(start), ctypes.c_size_t(page), 0)
    # Each row starts its first series where a page starts, and ends its last where that ends.
    strides = 2 * page, 8, page - 8 * 7
    tile = np.ndarray((rows, 7, 2), float, memory, page, strides)
    tile[...] = draw(tile.shape, float)
    assert_as_stacks(changes, tile)


def test_a_lazy_cube_in_tiles(cpu_backend, copied):
    cube = draw((6, 30, 50), float)
    spread = dl.vectorize(lambda x: x.std(), signature="(n)->()")
    expected = spread(series_of(cube).copy(), backend=cpu_backend).compute()
    from_dask = spread(series_of(da.from_array(cube, (6, 15, 25))), backend=cpu_backend)
    from_numpy = spread(series_of(cube[:, :, 10:35]), backend=cpu_backend)
    cube[...] = 0
    assert_array_equal(from_dask.compute(), expected)
    assert_array_equal(from_numpy.compute(), expected[:, 10:35])
    assert bool(copied) == (cpu_backend != "simd")
