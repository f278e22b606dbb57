"""A trace serves again only if nothing that the function can read has changed."""

import collections
import functools
import math
import warnings

import numpy as np
import pytest
import scipy
import scipy.sparse
import scipy.stats
from scipy import constants, special, stats
from scipy.sparse import load_npz

import dasklinalg as dl
from dasklinalg._api import user_function
from dasklinalg._frontend.python.cache_guards import key_of
from tests.frontend.programs import traced_programs

X = np.arange(3.0)


def _imported_inside(file):
    from scipy.sparse import load_npz as read

    return read(file).sum()


def _by_alias(file):
    library = scipy.sparse
    return library.load_npz(file).sum()


@pytest.mark.parametrize(
    "read",
    [
        lambda file: load_npz(file).sum(),
        lambda file: scipy.sparse.load_npz(file).sum(),
        lambda file, read=np.load: read(file)["data"].sum(),
        _imported_inside,
        _by_alias,
    ],
)
@pytest.mark.parametrize("vectorize", [dl.vectorize, dl.eager.vectorize])
def test_a_file_that_has_changed_is_read_again(read, vectorize, tmp_path):
    file = str(tmp_path / "gain.npz")
    scaled = vectorize(lambda x: x * read(file), signature="()->()")
    for gain in (2.0, 3.0):
        scipy.sparse.save_npz(file, scipy.sparse.csr_array([[gain]]))
        np.testing.assert_array_equal(scaled(X, backend="lapack"), gain * X)


def test_the_function_behind_a_ufunc_may_have_changed(backend):
    gains = [2.0]
    gain = np.frompyfunc(lambda i: gains[i], 1, 1)
    scaled = dl.eager.vectorize(lambda x: x * gain(0), signature="()->()")
    for gains[0] in (2.0, 3.0):
        np.testing.assert_array_equal(scaled(X, backend=backend), gains[0] * X)


@pytest.mark.parametrize(
    "function",
    [
        lambda: open("gain"),  # noqa: SIM115
        lambda: np.fromfile("gain"),
        lambda: np.memmap("gain"),
        lambda: np.lib.format.read_array,
        lambda: np.lib.npyio.DataSource(),
        lambda: np.rec.fromfile("gain"),
        lambda: np.get_printoptions(),
        lambda: np.datetime64("now"),
        lambda: scipy.io.mmread("gain"),
        lambda: scipy.optimize.differential_evolution,
        lambda: stats.bootstrap,
        lambda: stats.norm.rvs(),
        lambda: stats.qmc.Sobol(2),
        lambda: collections._sys.argv,
        lambda library=np.random: library.normal(),
        functools.partial(np.loadtxt, "gain"),
    ],
)
def test_what_is_not_known_to_be_pure_has_no_key(function):
    assert key_of(function) is None


Settings = collections.namedtuple("Settings", "gain")
SETTINGS = Settings(2.0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.linalg.solve(x.T @ x + np.eye(len(x)), np.r_[x[0], np.pi]).real.sum(),
        lambda x: max(abs(x.size), math.sqrt(float(np.nanmean(x, dtype=np.float32)))),
        lambda x: np.ma.mean(np.where(np.isnan(x), np.nan, np.add.reduce(x[:, np.newaxis]))),
        lambda x: special.digamma(x) * constants.g * stats.norm.cdf(x) * stats.linregress(x).slope,
        lambda x: scipy.optimize.curve_fit(np.polyval, x, scipy.signal.detrend(x)),
        lambda x: np.fft.rfft(scipy.linalg.expm(x)) * np.finfo(x.dtype).eps * SETTINGS.gain,
        lambda x: scipy.stats.skew(x),
        lambda x: stats.t.sf(np.abs(np.log(np.exp(x))), 3),
        lambda x: dl.solve(x, functools.reduce(np.maximum, x)),
    ],
)
# The collector may close the files of earlier tests at any time.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_ordinary_numerical_code_keeps_its_key(function):
    assert key_of(function) == key_of(function) is not None


def _handling(x):
    try:
        return 1 / x
    except (FloatingPointError, RuntimeWarning):
        return 0.0


@pytest.mark.parametrize(
    "strictly",
    [lambda: np.errstate(divide="raise"), lambda: warnings.catch_warnings(action="ignore")],
)
def test_what_decides_whether_a_handler_runs_is_in_the_key(strictly):
    functions = lambda x: _handling(x) + 1, lambda x: 1 / x
    before = list(map(key_of, functions))
    with strictly():
        assert key_of(functions[0]) not in (None, before[0])
        assert key_of(functions[1]) == before[1]
    assert list(map(key_of, functions)) == before


def _slopes(y):
    i, j = np.triu_indices(len(y), 1)
    return (y[j] - y[i]).max()


def test_traces_with_large_constants_are_kept_as_far_as_they_fit(monkeypatch):
    monkeypatch.setattr(user_function, "_recent", user_function._Traces(16 << 20))
    monkeypatch.setattr(user_function, "_MOST_BYTES", 16 << 20)
    lazy = dl.vectorize(_slopes, signature="(n)->()")
    with traced_programs() as programs:
        for length in 1100, 1100, 1101, 1100, 1500, 1500:
            lazy(np.zeros((2, length)))
    assert [programs.index(x) for x in programs] == [0, 0, 2, 3, 4, 5]


def test_a_distribution_is_told_from_others_by_its_parameters():
    def key(distribution):
        return key_of(lambda x: distribution.cdf(x) + scipy.stats.gamma.fit(x)[0])

    keys = [key(x) for x in (scipy.stats.t(3), scipy.stats.t(4), scipy.stats.chi2(3))]
    assert None not in keys and len(set(keys)) == 3 and keys[0] == key(scipy.stats.t(3))
    assert key(scipy.stats.rv_histogram(([1], [0, 1]))) is None
