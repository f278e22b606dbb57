"""Integer operands under ``backend="python"``, and on their way to any back end."""

import functools
from dataclasses import dataclass

import dask.array as da
import numpy as np
import pytest
from numpy import asarray, ascontiguousarray
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._ir.sites import LIMIT
from tests.frontend.one_answer import kinds

BANDS = np.array([[100, 60_000, 7], [50_000, 40_000, 2]], np.uint16)


def in_loop(function, signature, *operands, **keywords):
    return eager.vectorize(function, signature=signature)(*operands, backend="python", **keywords)


def accumulated(x):
    total = first = x[0]
    for value in x:
        total += value
    return total - first


def into_floats(x):
    total = np.zeros(3)
    total -= x
    return total


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x[0] - x[1]) / (x[0] + x[1]),
        lambda x: x[:1] - x[1:],
        lambda x: [a * b - 70_000 for a, b in zip(x, x[::-1], strict=True)],
        lambda x: [-x[0], ~x[0], x[1] << 20, x[1] ** 3, *divmod(-x[1], x[2]), np.uint16(1) - x[0]],
        lambda x: [x.min() - x.max(), x.sum(), x.mean(), x.var(), np.ptp(x), np.median(x)],
        lambda x: [x @ x, x.dot(x), np.dot(x, x), np.einsum("i,i", x, x), *np.convolve(x, x)],
        lambda x: [*np.diff(x), *np.diff(np.sort(x)[::-1]), *np.outer(x, x)[1], *np.cumsum(x)],
        lambda x: np.subtract(*np.stack([x[0], x[1]])) + np.subtract(*np.where(x > 9, x, 0)[:2]),
        lambda x: [*np.sqrt(x), np.log(x[0]), np.arctan2(-x[0], x[1]), *np.clip(x, -1, 70_000)],
        lambda x: [{7: 1, 2: 0}[x[2]], len([0] * x[2]), len(range(x[2])), round(x[0]), max(x)],
        accumulated,
        into_floats,
    ],
)
def test_arithmetic_is_that_of_int64(function):
    expected = [np.ravel(function(x)) for x in BANDS.astype(np.int64)]
    found = in_loop(lambda x: np.ravel(function(x)), "(n)->(k)", BANDS)
    assert type(found) is np.ndarray
    assert_array_equal(found, expected)


def index_of(p):
    p = np.asarray(p)
    return (p[0] - p[1]) / (p[0] + p[1])


class Pixel:
    def __init__(self, p):
        self.bands = np.array(p, copy=True)

    def difference(self):
        return self.bands[0] - self.bands[1]


@pytest.mark.parametrize(
    "function",
    [
        index_of,
        functools.partial(index_of),
        lambda p: index_of([p[0], p[1]]),
        lambda p: Pixel(p).difference(),
        lambda p: np.diff([p[1], p[0]])[0],
        lambda p: sum(asarray(p[:2]) * ascontiguousarray(p[1:])),
        lambda p: np.uint16(p[0]) - np.array(p, np.uint16)[1],
        lambda p: np.subtract(*(1.0 * p[:2]).astype(np.uint16)),
    ],
)
def test_integers_that_are_made_anew_have_the_answer_of_a_kernel(function):
    lazy = dl.vectorize(function, signature="(n)->()")
    expected = lazy(BANDS, backend="lapack").compute()
    assert not 0 <= expected[0] < 2**16
    assert_array_equal(lazy(BANDS, backend="python").compute(), expected, strict=True)
    assert_array_equal(in_loop(function, "(n)->()", BANDS), expected, strict=True)


def test_so_have_those_of_a_dataclass():
    @dataclass
    class Bands:
        values: object

        def __post_init__(self):
            self.values = np.asarray(self.values)

    assert_array_equal(in_loop(lambda p: -Bands(p).values[0], "(n)->()", BANDS), [-100, -50_000])


def test_an_operand_shows_its_own_dtype():
    def index(nir, red):
        assert nir.dtype == np.uint16 and np.isscalar(nir)
        return (nir - red) / (nir + red), nir

    lazy = dl.vectorize(index, signature="(),()->(),()")
    for nir in BANDS[:, 0], np.uint16(100):
        found, same = lazy(nir, BANDS[:, 1].astype(">u2"), backend="python").compute()
        assert_array_equal(found, (1.0 * nir - BANDS[:, 1]) / (1.0 * nir + BANDS[:, 1]))
        assert same.dtype == np.uint16


def scaled_in_place(x):
    x *= 4
    return x[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[0] * 2,
        lambda x: x.sum(),
        lambda x: x[0] << 1,
        lambda x: np.dot(x, x),
        lambda x: x[0] ** 2,
        scaled_in_place,
    ],
)
def test_overflow_fails_the_item(function):
    x = np.array([[1, 1], [2**62, 2**62]])
    values, info = in_loop(function, "(n)->()", x, return_info=True)
    assert_array_equal(values, [function(x[0].copy()), -1])
    assert kinds(info) == [0, LIMIT]


def test_large_integers_are_exact_and_small_arrays_never_wrap():
    assert in_loop(lambda t: t[1] - t[0], "(n)->()", [2**62 + 1, 2**62 + 101]) == 100
    with pytest.raises(dl.BatchError, match="OverflowError: an integer does not fit uint16"):
        in_loop(scaled_in_place, "(n)->()", BANDS)


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_masks_that_a_dask_array_of_integers_does_not_declare(route):
    hidden = da.from_array(BANDS).map_blocks(np.ma.masked_equal, 7, meta=BANDS[:0, :0])
    with pytest.raises(ValueError, match="operand 1 holds masked integers"):
        dl.vectorize(lambda x: x[2], signature="(n)->()")(hidden, backend=route).compute()
