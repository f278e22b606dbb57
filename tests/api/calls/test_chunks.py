"""Chunk planning, broadcasting and unknown sizes."""

import math
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import dasklinalg as dl
from dasklinalg._api.lazy import chunks as planning
from dasklinalg._runtime.backends import lapack
from tests.api.calls.helpers import assert_as_declared, assert_same, lazy, selected, stack

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def is_even(chunks):
    return len(set(chunks[:-1])) < 2 and 0 < chunks[-1] <= chunks[0]


@st.composite
def chunkings(draw, shape):
    """Any chunks, empty ones included."""
    cuts = [sorted(draw(st.lists(st.integers(0, length), max_size=2))) for length in shape]
    return tuple(tuple(np.diff([0, *c, n]).tolist()) for c, n in zip(cuts, shape, strict=True))


@st.composite
def forms(draw, array):
    array = draw(st.sampled_from([np.asarray, np.asfortranarray, np.ma.asarray]))(array)
    if draw(st.booleans()):
        return array
    return da.from_array(array, chunks=draw(chunkings(array.shape)))


@pytest.mark.slow
@quick
@given(st.data())
def test_any_shapes_chunks_and_slabs(data):
    shapes, batch = data.draw(mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4))
    m, n = data.draw(st.tuples(st.integers(1, 4), st.integers(1, 3)))
    cores = (m, n), (m, 2), (m,)
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(1, 2, shape + core) for shape, core in zip(shapes, cores, strict=True)]
    a, b, weights = (data.draw(forms(array)) for array in arrays)

    # So that these small stacks are split into blocks and slabs as large ones are.
    with (
        dask.config.set({"array.chunk-size": data.draw(st.sampled_from([300, 1000, 10**6]))}),
        mock.patch.object(planning, "_LEAST_BLOCK_WORK", data.draw(st.sampled_from([1, 10**6]))),
        mock.patch.object(lapack, "SLAB_BYTES", data.draw(st.sampled_from([None, 1, 1000]))),
    ):
        result = dl.lstsq(a, b, weights=weights, return_info=True)
        assert_as_declared(result)
        values = result.compute(scheduler="sync")

    a, b, weights = (
        np.broadcast_to(x, batch + c).copy() for x, c in zip(arrays, cores, strict=True)
    )
    assert_same(values, dl.lstsq(a, b, weights=weights, return_info=True).compute())


@quick
@given(st.data())
def test_blocks_fit_the_limit_and_stay_even_or_keep_their_borders(data):
    batch = data.draw(st.lists(st.integers(1, 12), min_size=1, max_size=3))
    a = da.empty((*batch, 5, 2), chunks=data.draw(chunkings((*batch, 5, 2))))
    matrix_bytes = 8 * (10 + 25 + 2 + 4)
    chunk_size = data.draw(st.integers(matrix_bytes, 50 * matrix_bytes))
    with dask.config.set({"array.chunk-size": chunk_size}):
        planned = dl.svd(a).S.chunks[:-1]

    def largest(chunks):
        return matrix_bytes * math.prod(map(max, chunks))

    assert largest(planned) <= 2 * chunk_size
    if largest(a.chunks[:-2]) <= 2 * chunk_size:
        assert planned == a.chunks[:-2]
    for old, new in zip(a.chunks, planned, strict=False):
        assert is_even(new) if is_even(old) else set(np.cumsum(old)) <= set(np.cumsum(new))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [(8, 12, (4,) * 6), (10, 11, (10, 10, 4)), (5, 24, (5, 5, 5, 5, 4)), ((4, 20), 12, (4, 8, 12))],
)
def test_operands_are_cut_evenly_if_all_are_and_else_at_every_border(first, second, expected):
    a, b = stack(24, 2, 2), stack(24, 2, 1)
    x = dl.solve(lazy(a, first), lazy(b, second))
    assert x.chunks[0] == expected
    assert_same(x, dl.solve(a, b))


@pytest.mark.parametrize(("chunk", "expected"), [(512, 128), (509, 180)])
def test_a_cube_with_one_chunk_per_time_step_gives_even_results(chunk, expected):
    cube = da.zeros((365, 1000, 1000), chunks=(1, chunk, chunk))
    params = dl.regress(np.ones((365, 1)), da.moveaxis(cube, 0, -1)).params
    assert all(map(is_even, params.chunks))
    assert params.chunks[0][0] == pytest.approx(expected, abs=5)


def test_an_operand_in_memory_follows_the_chunks_of_a_lazy_one():
    assert dl.solve(stack(10, 2, 2), lazy(stack(10, 2, 1), 4)).chunks[0] == (4, 4, 2)


def test_a_shared_matrix_counts_once_towards_the_limit():
    a, b = da.ones((100, 100)), da.ones((1000, 100), chunks=-1)
    with dask.config.set({"array.chunk-size": (a.nbytes + 2 * b.nbytes) // 2}):
        assert dl.solve(a, b, vector=True).numblocks == (1, 1)


def test_a_shared_matrix_beyond_the_limit_is_not_factorized_for_every_vector():
    a, b = da.ones((1000, 1000)), da.ones((1000, 1000), chunks=-1)
    with dask.config.set({"array.chunk-size": "2 MB"}):
        assert dl.solve(a, b, vector=True).chunks[0] == (250,) * 4


@pytest.mark.parametrize("cores", [2, 3, 16])
@pytest.mark.parametrize("shape", [(50_000, 3, 3), (10**6, 3, 3), (1, 10**5, 2, 2), (48, 200, 200)])
def test_input_in_memory_gives_every_core_work(shape, cores):
    with dask.config.set(num_workers=cores):
        values = dl.svd(np.broadcast_to(1.0, shape)).S
    assert values.npartitions % cores == 0
    assert all(
        is_even(lengths) and lengths[-1] > lengths[0] - len(lengths) for lengths in values.chunks
    )


def test_input_in_memory_is_not_split_for_cores_that_lazy_blocks_keep_busy():
    a, b = da.ones((400, 8, 8), chunks=(100, 8, 8)), np.ones((100, 1, 8))
    for cores, expected in (4, (1, 4)), (8, (2, 4)):
        with dask.config.set(num_workers=cores):
            assert dl.solve(a, b, vector=True).numblocks[:2] == expected


def test_a_few_vectors_do_not_pay_for_factorizing_a_large_matrix_twice():
    assert dl.solve(np.ones((500, 500)), np.ones((20, 500)), vector=True).npartitions == 1


def test_little_work_stays_in_one_block():
    assert dl.svd(stack(100, 3, 3)).S.npartitions == 1


def test_a_large_graph_is_not_materialized_at_the_call():
    result = dl.svd(da.ones((10**6, 3, 3), chunks=(10, 3, 3)), return_info=True)
    assert result.info.npartitions == 100_000
    assert not any(layer.is_materialized() for layer in result.info.dask.layers.values())


class TestUnknownSizes:
    a, b = stack(6, 2, 2), stack(6, 2, 1, seed=1)
    keep = np.array([1, 1, 0, 0, 0, 1], bool)

    def test_with_chunked_matrix_axes_and_a_shared_operand(self):
        a = da.from_array(self.a, chunks=(2, 1, 1))[lazy(self.keep, 2)]
        for b in self.b[0], self.b[:1], lazy(self.b[:1]):
            assert_same(dl.solve(a, b), dl.solve(self.a[self.keep], self.b[0]))

    def test_known_axes_are_still_split(self):
        a = stack(6, 8, 2, 2)
        with dask.config.set({"array.chunk-size": 64}):
            inverse = dl.inv(selected(a, self.keep, 2))
        assert inverse.numblocks[:2] == (3, 4)
        assert_same(inverse, dl.inv(a[self.keep]))

    def test_paired_with_known_sizes(self):
        expected = dl.solve(self.a[self.keep], self.b[:3])
        for b in self.b[:3], lazy(self.b[:3], 1):
            assert_same(dl.solve(selected(self.a, self.keep, 6), b), expected)
        assert_same(dl.solve(selected(self.a, self.keep, 3), lazy(self.b[:3], 2)), expected)

    @pytest.mark.parametrize("chunk", [3, 6])
    def test_a_block_of_length_one_does_not_broadcast(self, chunk):
        one_in_each = np.arange(6) % chunk == 0
        x = dl.solve(selected(self.a, one_in_each, chunk), selected(self.b, np.ones(6), chunk))
        with pytest.raises(ValueError, match="blocks disagree along batch axis 0"):
            x.compute()

    def test_different_numbers_of_blocks_raise_at_the_call(self):
        for b in selected(self.b, self.keep, 3), self.b[:3]:
            with pytest.raises(ValueError, match="compute_chunk_sizes"):
                dl.solve(selected(self.a, self.keep, 2), b)
