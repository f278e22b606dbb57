"""Windows cost what their image costs, and give the bits that a copy of them gives."""

import pickle
import tracemalloc

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.sizeof import sizeof
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg._api.lazy.windows import windows_of
from dasklinalg._inputs.patches import Patch
from dasklinalg._runtime.backends.simd.kernel import Kernel
from tests.api.calls.helpers import assert_as_declared, assert_same
from tests.runtime.cuda.emulation import emulated_gpu

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.random((256, 320))
BANDS = RANDOM.random((3, 128, 160))
CUBE = RANDOM.random((60, 32, 48))


def windows(image, *arguments):
    module = da if isinstance(image, da.Array) else np
    return module.lib.stride_tricks.sliding_window_view(image, *arguments)


def square(image):
    return windows(image, (9, 9))


def rolled(image, **options):
    rolling = xr.DataArray(image, dims=("y", "x")).rolling(y=9, x=9, center=True)
    return rolling.construct(y="h", x="w", fill_value=0, **options).data


#: An image, its chunks, and what is made of it.
USES = {
    "plain": (IMAGE, 64, square),
    "strided": (IMAGE, 64, lambda x: square(x)[::2, ::2]),
    "cropped and flipped": (IMAGE, 64, lambda x: square(x)[200:3:-1, 5:, ::-1]),
    "dilated": (IMAGE, 64, lambda x: windows(x, (17, 17))[..., ::2, ::2]),
    "padded": (IMAGE, 64, lambda x: square(np.pad(x, 4, "reflect"))),
    "integer": ((1000 * IMAGE).astype("u2"), 64, square),
    "rolling": (IMAGE, 64, rolled),
    "rolling in strides": (IMAGE, 64, lambda x: rolled(x, stride=2)),
    "each band": (BANDS, (3, 64, 80), lambda x: windows(x, (9, 9), (1, 2))),
    "bands by time": (
        BANDS,
        (3, 64, 80),
        lambda x: np.moveaxis(windows(x, 20, 2), 0, -2),
    ),
    "along time": (CUBE, (60, 16, 24), lambda x: windows(x, 20, 0)[..., None]),
    "along time in slices": (CUBE, (1, 32, 48), lambda x: windows(x, 20, 0)[..., None, :]),
    "trajectory matrices": (CUBE.reshape(-1, 60), (400, 30), lambda x: windows(x, 25, 1)),
}


@pytest.fixture(params=USES)
def use(request):
    return USES[request.param]


@pytest.fixture(params=["numpy", "dask"])
def as_image(request):
    return da.from_array if request.param == "dask" else lambda image, chunks: image


def norms(view, **keywords):
    return dl.matrix_norm(view, **keywords)


def through_pickles(result):
    """As on a cluster, where the graph and the result of any task may be sent."""
    return pickle.loads(cloudpickle.dumps(result))


def bytes_of_blocks(result):
    """Of the image and its patches, as the worse of dask's weighing and of their pickles."""
    graph = dict(result.dask)
    values = dask.get(graph, [key for key in graph if key[0].startswith(("patch", "array"))])
    return sum(max(sizeof(value), len(pickle.dumps(value, 5))) for value in values)


def test_the_bits_are_those_of_a_copy(use, as_image, cpu_backend):
    image, chunks, make = use
    expected = dl.eager.matrix_norm(make(image).copy(), backend=cpu_backend)
    result = norms(make(as_image(image, chunks)), backend=cpu_backend)
    assert_as_declared(result)
    assert_same(result.compute(), expected)
    assert_same(through_pickles(result), expected)
    assert_same(dl.eager.matrix_norm(make(image), backend=cpu_backend), expected)


def test_the_graph_costs_what_the_image_costs(use, as_image):
    image, chunks, make = use
    source = as_image(image, chunks)
    with dask.config.set({"num_workers": 4, "array.chunk-size": 2 * IMAGE.nbytes}):
        result = norms(make(source))
    assert len(cloudpickle.dumps(result.dask)) < 2 * image.nbytes + 100_000
    assert bytes_of_blocks(result) < 3 * image.nbytes
    assert result.npartitions <= getattr(source, "npartitions", 8)
    if isinstance(source, da.Array):
        kept = result.dask.cull(set(dask.core.flatten(result.__dask_keys__())))
        assert not any(key[0].startswith("sliding_window_view") for key in kept)


def test_a_small_image_gives_every_core_work():
    with dask.config.set(num_workers=4):
        assert norms(square(IMAGE)).npartitions == 4


def test_a_padded_image_keeps_its_chunks():
    image = da.from_array(IMAGE, 64)
    assert norms(square(da.pad(image, 4))).chunks == image.chunks
    assert norms(square(image)).chunks == square(image).chunks[:2]


def test_an_image_that_the_user_rechunked_keeps_those_chunks():
    assert norms(square(da.from_array(IMAGE, -1).rechunk(64))).numblocks == (4, 5)


def test_windows_follow_the_chunks_of_a_per_pixel_operand(as_image):
    contrast = dl.vectorize(lambda w, x: (x - w.mean(), w.max(0)), signature="(h,w),()->(),(w)")
    pixels = da.from_array(IMAGE, 64)[4:-4, 4:-4]
    result = contrast(square(as_image(IMAGE, 64)), pixels)
    assert result[0].chunks == pixels.chunks
    assert_same(result, contrast(square(IMAGE).copy(), IMAGE[4:-4, 4:-4]))


def test_two_views_of_one_image(as_image):
    view = windows(as_image(IMAGE[:40, :90], 16), (3, 3))
    copy = np.array(view)
    assert_same(dl.matmul(view[1:], view[:-1]), dl.matmul(copy[1:], copy[:-1]))
    assert_same(dl.matmul(view, view[:1]), dl.matmul(copy, copy[:1]))


def test_several_results_and_the_place_of_a_failure(as_image, cpu_backend):
    image = IMAGE[:40, :150].copy()
    image[20:23, 100:103] = 0
    view = windows(as_image(image, (16, 80)), (3, 3))
    result = dl.svd(view, return_info=True, backend=cpu_backend)
    expected = dl.eager.svd(np.array(view), return_info=True, backend=cpu_backend)
    for computed in result, result.compute(), result.persist():
        assert_same(computed, expected)
    with pytest.raises(dl.BatchError) as caught:
        dl.inv(view, backend=cpu_backend).compute()
    assert all(18 <= y <= 22 and 98 <= x <= 102 for y, x in caught.value.indices)
    assert caught.value.indices


def test_masked_pixels_are_missing(as_image, cpu_backend):
    image = np.ma.masked_greater((1000 * IMAGE).astype("i2"), 997)
    view = square(as_image(image, 64))
    if not isinstance(view, da.Array):
        view = np.ma.array(view, mask=square(image.mask))
    result = norms(view, backend=cpu_backend)
    expected = norms(square(image.astype(float).filled(np.nan)).copy(), backend=cpu_backend)
    assert_same(through_pickles(result), expected)
    assert bytes_of_blocks(result) < 6 * image.nbytes


@pytest.mark.parametrize("form", ["plain", "integer", "masked", "mapped"])
def test_no_temporary_has_the_size_of_the_windows(form, cpu_backend, tmp_path):
    image = np.tile(IMAGE, (2, 2))
    if form == "mapped":
        np.save(tmp_path / "image.npy", image)
        image = np.load(tmp_path / "image.npy", mmap_mode="r")
    view = square(image.astype("u1") if form == "integer" else image)
    if form == "masked":
        view = np.ma.array(view, mask=square(image > 0.999))
    for function in dl.eager.matrix_norm, lambda x, **keywords: norms(x, **keywords).compute():
        function(view[:20], backend=cpu_backend)
        tracemalloc.start()
        try:
            function(view, backend=cpu_backend)
            assert tracemalloc.get_traced_memory()[1] < 6 * image.nbytes
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("width", [3, 70, 300, 1000, 1100])
@pytest.mark.parametrize("dtype", ["f8", "u2"])
def test_one_kernel_serves_rows_of_any_length(width, dtype, monkeypatch):
    seen, run = [], Kernel.run

    def watched(kernel, operands, outputs, info):
        is_in_place = np.shares_memory(getattr(operands[0], "rows", operands[0]), image)
        seen.append((kernel._layouts(operands, len(info)), is_in_place))
        return run(kernel, operands, outputs, info)

    monkeypatch.setattr(Kernel, "run", watched)
    image = (1000 * RANDOM.random((8 + 10_000 // width, 8 + width))).astype(dtype)
    result = dl.eager.matrix_norm(square(image), backend="simd")
    assert set(seen) == {(("soa",), dtype == "f8")}
    assert_same(result, dl.eager.matrix_norm(square(image).copy(), backend="simd"))


def test_a_conversion_of_dasks_view_is_one_of_the_image():
    view = square(da.from_array(IMAGE, 64)).astype("f4")
    assert windows_of(view).image.shape == IMAGE.shape
    assert_same(norms(view), norms(square(IMAGE).astype("f4")))


def assigned(view):
    view[3] = 7
    return view


@pytest.mark.parametrize(
    "change",
    [
        lambda view: 2 * view,
        lambda view: view[[5, 1, 30]],
        lambda view: view.reshape(-1, 3, 3),
        lambda view: view.map_blocks(np.negative, token="transpose"),
        lambda view: view.map_blocks(np.negative, token="astype"),
        lambda view: view.map_blocks(np.negative, token="getitem"),
        lambda view: view.map_blocks(np.negative, token="sliding_window_view"),
        lambda view: view.map_blocks(np.negative, token="swapaxes"),
        lambda view: view.persist(),
        lambda view: view[:0],
        lambda view: view[view[:, 0, 0, 0] > 0.5],
        assigned,
    ],
)
def test_what_is_not_recognised_is_still_right(change):
    view = change(windows(da.from_array(IMAGE[:40, :50], 16), (3, 3)))
    assert_same(dl.matmul(view, np.eye(3)), view.compute())


def test_an_image_that_misstates_its_blocks():
    image = da.from_array(IMAGE, 64).map_blocks(lambda block: block[:-1], dtype=float)
    with pytest.raises(ValueError, match="shape that its dask array promised"):
        norms(square(image)).compute()


def test_windows_on_a_gpu(as_image):
    image = IMAGE[:12, :14]
    with emulated_gpu():
        import cupy

        if isinstance(source := as_image(image, 6), da.Array):
            view = windows(source, (2, 2))
        else:
            strides = 2 * image.copy().strides
            view = cupy.lib.stride_tricks.as_strided(cupy.asarray(image), (11, 13, 2, 2), strides)
        result = dl.det(view, backend="cuda").compute()
        result = result.get() if hasattr(result, "get") else result
    np.testing.assert_allclose(result, np.linalg.det(windows(image, (2, 2))), atol=1e-14)


def test_labelled_windows():
    def spread(image):
        rolling = xr.DataArray(image, dims=("y", "x")).rolling(y=5, x=5, center=True)
        return dlx.matrix_norm(rolling.construct(y="h", x="w"), dims=("h", "w")).data

    image = da.from_array(IMAGE, 64)
    assert spread(image).chunks == image.chunks
    assert_same(spread(image), spread(IMAGE))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_view_is_cut_into_patches_of_its_values(data):
    image = np.arange(5 * 9 * 8.0).reshape(5, 9, 8)
    chunks = data.draw(st.tuples(*[st.integers(1, 8)] * 3))
    axes = data.draw(st.lists(st.integers(0, 2), min_size=1, max_size=2))
    lengths = [data.draw(st.integers(2, 3)) for _ in axes]
    lazy, plain = (windows(x, lengths, axes) for x in (da.from_array(image, chunks), image))
    order = data.draw(st.permutations(range(plain.ndim)))
    lazy, plain = (x.transpose(order).swapaxes(0, -1) for x in (lazy, plain))
    index = [data.draw(st.sampled_from([1, slice(None)]) | _slices(n)) for n in plain.shape]
    index.insert(data.draw(st.integers(0, len(index))), None)
    lazy, plain = (x[tuple(index)] for x in (lazy, plain))
    cuts = da.core.normalize_chunks(data.draw(st.integers(2, 4)), plain.shape)
    patches = windows_of(lazy).patches(cuts)
    blocks = dask.get(dict(patches.dask), list(dask.core.flatten(patches.__dask_keys__())))
    for block, box in zip(blocks, da.core.slices_from_chunks(cuts), strict=True):
        assert_array_equal(block.windows, plain[box], strict=True)
        assert_array_equal(through_pickles(Patch(plain[box])).windows, plain[box], strict=True)


def _slices(length):
    """Those that are not empty."""
    return st.builds(
        lambda start, step: slice(start, None, step),
        st.integers(0, length - 1),
        st.sampled_from([-3, -1, 1, 2, 3]),
    )
