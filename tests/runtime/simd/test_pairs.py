"""A reduction over the pairs of a long selection costs its length squared, and not its capacity."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.simd import kernel, tuning
from tests.runtime.cuda.emulation import emulated_gpu
from tests.runtime.test_executable import prepared

LENGTH = 300


def selected(x):
    return x[~(x < 1)]


def mean_difference(x):
    z = selected(x)
    return abs(z[:, None] - z).mean()


def close_pairs(x):
    z = selected(x)
    return (abs(np.subtract.outer(z, z)) < 0.5).sum()


def density(x):
    z = selected(x)
    return np.exp(-((z[:, None] - z) ** 2)).sum(axis=0) @ z


def nearest_of_others(x):
    return abs(selected(x)[:, None] - x[x < -1]).min(axis=1, initial=9.0).sum()


def diameter(x):
    points = np.stack([x, x[::-1]], axis=1)[x > 1]
    return np.linalg.norm(points[:, None] - points, axis=-1).max() if len(points) else 0.0


def spread_on_one_path(x):
    z = selected(x)
    if len(z) > 40:
        return (z[:, None] - 2 * z).std()
    return (z[:, None] > z + 1).any() + (z[:, None] < z + 2).all(axis=0).sum()


JOBS = [mean_difference, close_pairs, density, nearest_of_others, diameter, spread_on_one_path]


def series(dtype=np.float64):
    """Selections that are empty, full, or end with a tile, and some with NaN or Inf."""
    x = np.random.default_rng(0).normal(size=(11, LENGTH))
    x[0], x[1], x[2] = -abs(x[0]), abs(x[1]) + 1, x[2] - 1.5
    x[3] = np.where(np.arange(LENGTH) < 64, abs(x[3]) + 1, 0)
    x[4, 0], x[5, 17], x[6, 0], x[6, -1] = np.nan, np.inf, -np.inf, 3
    return x.astype(dtype)


def run(job, x, backend="simd"):
    return eager.vectorize(job, signature="(n)->()")(x, backend=backend)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("backend", ["simd", "lapack"])
@pytest.mark.parametrize("job", JOBS)
def test_it_agrees_with_the_plain_loop(job, backend):
    x = series()
    assert_allclose(run(job, x, backend), [job(row) for row in x], rtol=1e-13)


@pytest.mark.parametrize("job", JOBS)
def test_no_step_holds_all_pairs(job):
    executable = prepared(dl.vectorize(job, signature="(n)->()"), (4, 10_000))
    assert max(step.size for step in executable.program.graph.every_step()) <= 20_000


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bits_depend_on_neither_neighbours_nor_lanes(dtype, monkeypatch):
    x = series(dtype)
    together = run(density, x)
    assert_array_equal(run(density, x[::-1])[::-1], together)
    assert_array_equal(run(density, x[7:8]), together[7:8])
    monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
    for lanes in 1, 16:
        monkeypatch.setattr(tuning, "lane_count", lambda *_, lanes=lanes: lanes)
        lazy = dl.vectorize(density, signature="(n)->()")(x, backend="simd")
        assert_array_equal(lazy.compute(), together)


def test_a_sum_of_integers_that_overflows_is_noticed():
    def total(x):
        k = np.where(selected(x) > 0, 2**60, 0)
        return np.maximum(k[:, None], k).sum()

    with pytest.raises(Exception, match="does not fit"):
        run(total, series()[1:2])


def test_tiles_on_a_gpu():
    x = series()[[0, 2]]
    with emulated_gpu(kernels=True):
        found = run(close_pairs, x, "cuda")
    assert_array_equal(found, [close_pairs(row) for row in x])


def test_a_derivative_goes_through_the_tiles():
    def energy(scale, x):
        z = selected(x)
        return ((scale[0] * z[:, None] - z) ** 2).sum(axis=1).max()

    x = series()[7:]
    found = eager.vectorize(dl.jacobian(energy), signature="(p),(n)->(p)")(np.ones((4, 1)), x)
    expected = [(energy([1 + 1e-5], row) - energy([1 - 1e-5], row)) / 2e-5 for row in x]
    assert_allclose(found[:, 0], expected, rtol=1e-8)
