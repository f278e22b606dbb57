"""Transforms, recursive filters and peaks, whose written steps only a kernel runs."""

import contextlib
import pickle

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._library.fourier import _Transform
from dasklinalg._library.scipy_signal.peaks import _OfPeaks, _Thinning
from dasklinalg._library.scipy_signal.recursive_filters import _Cascade
from tests.frontend.expressions import (
    assert_as_plain_loop,
    assert_raises_as_plain_loop,
    cases_in,
    traced,
)
from tests.frontend.oracle import draw
from tests.runtime.cuda.emulation import emulated_gpu

#: The options of `assert_as_plain_loop`, and the cases of one kernel.
KERNELS = {
    "transforms": ({"length": 6, "is_finite": True}, """
        np.fft.fft(x), fft.ifft(x + 1j * y, 5, norm="ortho"), np.fft.hfft(x - 1j * y, 9)
        fft.ihfft(x, 8), np.fft.rfft2(a), fft.dct(x, norm="ortho"), fft.idct(x, n=7)
    """),
    "transforms of selections": ({"selection": "mask", "is_finite": True}, """
        np.fft.rfft(x, norm="forward"), fft.ifft(x + 1j * y), fft.idct(x, norm="ortho")
    """),
    "filters": ({"length": 12}, """
        signal.lfilter(q[0], [2, s / 9], x, zi=q[1, :2]), signal.lfilter(V, 2, a, 0, q[:2])
        signal.sosfiltfilt(signal.butter(3, 0.3, output="sos"), x, padlen=4)
    """),
    "filters of selections": ({"length": 12, "selection": "mask", "fewest": 1}, """
        signal.lfilter(V, 2, x, zi=q[1, :2]), signal.filtfilt([1, 2], [1, 0.5], x)
    """),
    "peaks": ({"length": 14, "selection": "mask"}, """
        p, found = signal.find_peaks(x, width=0, plateau_size=1, wlen=2 + i); [p, *found.values()]
        ndimage.label(x > 0)
    """),
}  # fmt: skip


@pytest.fixture(params=["simd", "ptx"])
def kernel_backend(request):
    is_ptx = request.param == "ptx"
    with emulated_gpu(kernels=True) if is_ptx else contextlib.nullcontext():
        yield "cuda" if is_ptx else "simd"


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_kernels_agree_without_calling_scipy(name, kernel_backend, monkeypatch):
    for routine in _Transform, _Cascade, _OfPeaks:
        monkeypatch.delattr(routine, "__call__")
    options, text = KERNELS[name]
    assert_as_plain_loop(list(cases_in(text)), backend=kernel_backend, **options)


def test_array_code_on_a_gpu_calls_scipy():
    with emulated_gpu():
        cases = ["np.fft.rfft(signal.lfilter(V, [2, 1], x))"]
        assert_as_plain_loop(cases, backend="cuda", is_finite=True)


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def exact_spectrum(x):
    """In extended precision, where the platform has that."""
    return scipy.fft.fft(x.astype(np.clongdouble))


@pytest.mark.parametrize(
    ("length", "dtype"), [(1, "d"), (1001, "d"), (1024, "f"), (730, "D"), (1009, "d"), (262, "F")]
)
def test_each_algorithm_is_as_accurate_as_scipy(length, dtype):
    x = draw((5, length), dtype)
    found = eager.vectorize(scipy.fft.fft, signature="(n)->(n)")(x, backend="simd")
    theirs, exact = scipy.fft.fft(x), exact_spectrum(x)
    assert found.dtype == theirs.dtype
    bound = 1.5 * relative_error(theirs, exact) or 4 * np.finfo(dtype).eps
    assert relative_error(found, exact) <= bound


@pytest.mark.parametrize("length", [200, 3000])
def test_the_spectrum_of_a_series_with_gaps(length):
    def spectrum(x):
        found, own = np.zeros(len(x), complex), np.fft.fft(x[np.isfinite(x)])
        found[: len(own)] = own
        return found

    x = draw((6, length), "d")
    x[np.random.default_rng(0).random(x.shape) < np.linspace(0, 1, 6)[:, None]] = np.nan
    function = eager.vectorize(spectrum, signature="(n)->(n)")
    found, info = function(x, backend="simd", return_info=True)
    assert (info > 0).tolist() == [False] * 5 + [True]
    for ours, series in zip(found[:5], x, strict=False):
        assert relative_error(ours, spectrum(series)) < 2e-15
    assert_array_equal(function(x[3:4], backend="simd"), found[3:4])


def test_what_must_be_real_in_a_spectrum_is_exactly_so(cpu_backend):
    found = eager.vectorize(np.fft.fft, signature="(n)->(n)")(
        draw((4, 34), "d"), backend=cpu_backend
    )
    assert_array_equal(found[:, 1:], found[:, :0:-1].conj())
    assert not found[:, 0].imag.any()


def thinned(x):
    is_peak = np.zeros(len(x), bool)
    is_peak[signal.find_peaks(x, distance=4.5)[0]] = True
    return is_peak


def test_the_highest_of_near_peaks_is_kept(kernel_backend, monkeypatch):
    monkeypatch.delattr(_Thinning, "__call__")
    x = draw((9, 40), "d")
    found = eager.vectorize(thinned, signature="(n)->(n)")(x, backend=kernel_backend)
    assert_array_equal(found, list(map(thinned, x)))


def test_equal_peaks_are_thinned_in_the_order_of_scipy(cpu_backend):
    x = np.random.default_rng(0).integers(3, size=(9, 40)).astype(float)
    found = eager.vectorize(thinned, signature="(n)->(n)")(x, backend=cpu_backend)
    assert_array_equal(found, list(map(thinned, x)))


def test_prominences_of_a_long_walk_with_plateaus():
    def summary(x):
        peaks, found = signal.find_peaks(x, prominence=1)
        return np.array(
            [peaks @ found[key] for key in ("prominences", "left_bases", "right_bases")]
        )

    x = np.random.default_rng(0).integers(-2, 3, (5, 5000)).cumsum(1).astype(float)
    found = eager.vectorize(summary, signature="(n)->(3)")(x, backend="simd")
    assert_array_equal(found, list(map(summary, x)))


def test_derivatives_are_exact(cpu_backend):
    def model(p):
        series = signal.lfilter([1, p[0]], [1, p[1]], np.arange(6.0) * p[2])
        return np.fft.irfft(np.fft.rfft(series) ** 2, 6)

    p, steps = draw((3, 3), "d") / 2, 1e-6 * np.eye(3)
    function = eager.vectorize(lambda p: dl.jacobian(model)(p), signature="(n)->(m,n)")
    expected = [np.transpose([model(x + h) - model(x - h) for h in steps]) / 2e-6 for x in p]
    assert_allclose(function(p, backend=cpu_backend), expected, 1e-6, 1e-6)


def test_array_code_calls_scipy_and_a_kernel_does_not():
    function = dl.vectorize(lambda x: signal.lfilter([1], [1, -0.5], x), signature="(n)->(n)")
    x = draw((4, 50), "d")
    assert "lfilter" in str(dl.explain(function, x, backend="lapack")).partition("allbacks")[2]
    assert (
        str(dl.explain(function, x, backend="simd")).partition("allbacks")[2].split()[0] == "None."
    )


def test_equal_calls_have_equal_keys_and_can_be_sent():
    function, x = dl.vectorize(np.fft.rfft, signature="(n)->(m)"), da.ones((4, 8))
    assert function(x).name == function(x).name
    assert_allclose(
        pickle.loads(cloudpickle.dumps(function(x))).compute(), np.fft.rfft(x.compute())
    )


def test_a_spectrum_of_fixed_segments_is_an_output_despite_gaps():
    def power(x):
        return signal.welch(x[np.isfinite(x)], nperseg=8)[1]

    x = draw((3, 40), "d")
    x[1, ::3], x[2, 5:] = np.nan, np.nan
    found, info = eager.vectorize(power, signature="(n)->(5)")(
        x, backend="lapack", return_info=True
    )
    assert_allclose(found[:2], list(map(power, x[:2])))
    assert (info > 0).tolist() == [False, False, True]


def test_an_empty_selection_has_an_empty_power_spectrum():
    cases = ["signal.welch(x, nperseg=4)", "signal.periodogram(x)"]
    assert_as_plain_loop(cases, selection="mask", is_finite=True)


def test_segments_that_grow_with_a_selection_take_linear_room():
    def peak(x):
        kept = x[x > -1]
        return signal.welch(kept, nperseg=len(kept) // 4)[1].max()

    x = draw((2, 20_000), "d")
    found = eager.vectorize(peak, signature="(n)->()")(x, backend="lapack")
    assert_allclose(found, list(map(peak, x)))


@pytest.mark.parametrize("size", [30, 31])
def test_a_long_median_filter_treats_nan_as_a_short_one_does(size):
    x = draw((2, 4000), "d")
    x[1, 100] = np.nan
    function = eager.vectorize(lambda x: ndimage.median_filter(x, size), signature="(n)->(n)")
    found = function(x, backend="lapack")
    assert_array_equal(found[0], ndimage.median_filter(x[0], size))
    assert_array_equal(found[:, :150], function(x[:, :200], backend="lapack")[:, :150])


def test_a_window_with_nan_has_no_rank():
    def ranks(x):
        return ndimage.median_filter(x, 3), ndimage.maximum_filter1d(x, 3)

    found = eager.vectorize(ranks, signature="(n)->(n),(n)")(
        [1, 2, np.nan, 4, 6, 5], backend="lapack"
    )
    assert_array_equal(found, [[1, *[np.nan] * 3, 5, 5], [2, *[np.nan] * 3, 6, 6]])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("fft.dct(x, 4)", "of type 4"),
        ("fft.dct(x, orthogonalize=True)", "the keyword orthogonalize"),
        ("ndimage.label(a > 0)", "but a series"),
        ("ndimage.median_filter(a, 3)", "no vector"),
        ("ndimage.uniform_filter1d(x, 3, output=float)", "the option output"),
        ("ndimage.maximum_filter(x, footprint=[1, 0, 1])", "the keyword footprint"),
        ("signal.csd(x[m], y[m], window='flattop')", "'flattop' for a selection"),
    ],
)
def test_an_option_that_we_lack_is_refused(case, message):
    function, operands, _ = traced([case], is_finite=True)
    with pytest.raises(TypeError, match=message):
        function(*operands, backend="lapack")


INVALID = """
    np.fft.fft(x, 0), np.fft.fft(x, norm="none"), np.fft.rfft(1j * x), np.fft.irfft(x[:1])
    fft.fftn(a, axes=(0, 0)), fft.fft2(a, (2, 2, 2)), np.fft.fft(x, axis=1), np.fft.fft(x, 2.0)
    signal.lfilter(V, [0, 1], x), signal.lfilter(V, V, x, zi=V), signal.lfilter(q, 1, x)
    signal.sosfilt(np.full((1, 6), 2.0), x), signal.sosfilt(np.ones(6), x, zi=V)
    signal.filtfilt(V, V, x), signal.find_peaks(x, distance=0), signal.peak_prominences(x, [7])
    signal.welch(x, nperseg=4, noverlap=4), ndimage.uniform_filter1d(x, 3, origin=2)
"""


@pytest.mark.parametrize("case", list(cases_in(INVALID)))
def test_what_the_plain_loop_rejects_is_rejected(case):
    assert_raises_as_plain_loop(case, "f8")
