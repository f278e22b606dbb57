"""A kernel that the driver has spoilt gives no result, whatever the first matrices were."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.cuda import spot_checks
from tests.api.calls.helpers import stack


@pytest.fixture
def kernels():
    return True


@pytest.fixture
def spoilt(gpu):
    gpu.compiles = lambda text: text.replace("sqrt.rn", "abs")


@eager.vectorize(signature="(n)->()")
def speed(x):
    if not x[0] > 0:
        return x[1]
    return np.sqrt(x @ x)


LANDS = {
    "NaN": lambda count: np.full((count, 3), np.nan),
    "zeros": lambda count: np.zeros((count, 3)),
    "heights": lambda count: -np.random.default_rng(0).uniform(1, 9, (count, 3)),
}


@pytest.mark.parametrize("land", LANDS)
@pytest.mark.parametrize("is_first", [True, False])
def test_one_lake_in_the_land(spoilt, land, is_first):
    x = LANDS[land](10_000)
    if not is_first:
        for _ in range(3):
            assert_allclose(speed(x), x[:, 1])
    x[1234] = 1, 2, 3
    with pytest.raises(dl.BackendError, match="speed failed its self-check"):
        speed(x)


def test_a_sound_kernel_passes_every_check(gpu):
    x = np.random.default_rng(0).normal(size=(5000, 3))
    x[::7] = np.nan
    expected = np.where(x[:, 0] > 0, np.linalg.norm(x, axis=1), x[:, 1])
    for _ in range(2):
        assert_allclose(speed(x), expected)


@pytest.mark.parametrize("first", [np.zeros((9, 4, 4)), np.eye(4) * np.arange(9)[:, None, None]])
def test_trivial_matrices_vouch_for_no_others(spoilt, first):
    function = eager.vectorize(lambda a: a[0, 0] + np.sqrt(a[0, 1]), signature="(n,n)->()")
    assert_allclose(function(first), first[:, 0, 0])
    with pytest.raises(dl.BackendError, match="failed its self-check"):
        function(abs(stack(9, 4, 4)))


@pytest.mark.parametrize(("dtype", "large"), [("float32", 1e4), ("float64", 1e10)])
def test_a_small_entry_beside_a_large_one(spoilt, dtype, large):
    pair = eager.vectorize(lambda x: np.array([x[0], np.sqrt(x[1])]), signature="(n)->(n)")
    with pytest.raises(dl.BackendError, match="failed its self-check"):
        pair(np.array([[large, 0.25], [2 * large, 0.5]], dtype))


@pytest.mark.parametrize("fuses", [True, False])
def test_the_tolerance(fuses, monkeypatch):
    monkeypatch.setattr(spot_checks, "host", lambda: SimpleNamespace(has_fma=fuses))

    def close(found, expected):
        return spot_checks._close(np.float32([found]), np.float32([expected]))

    assert close([1e4, 0.5, np.nan, np.inf], [1e4 + 0.001, 0.5, np.nan, np.inf])
    assert not close([1e4, -2], [1e4, 0.5])
    assert not close([1, 3], [1, np.inf])
    assert close([1, 1e-7], [1, 0]) == (not fuses)


def test_items_that_the_first_pass_leaves_in_doubt_are_no_fault(gpu):
    channels = np.random.default_rng(0).normal(size=(200, 3, 50))
    channels -= channels.mean(axis=1, keepdims=True)
    _, info = eager.eigvalsh(np.eye(3), b=channels @ channels.mT, return_info=True)
    assert (info > 0).mean() > 0.98
    assert len(gpu.launches) == 2
