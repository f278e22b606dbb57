"""Results with the names that the function gives them."""

import collections
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager

X = np.arange(12.0).reshape(4, 3)
LOW, HIGH = X.min(1), X.max(1)

pytestmark = pytest.mark.parametrize("route", ["lapack", "python"])


def extremes(holder, library=dl):
    return library.vectorize(lambda x: holder(x.min(), x.max()), signature="(n)->(),()")


def computed_in_every_way(result):
    return (
        result.compute(),
        result.persist().compute(),
        dask.compute(result)[0],
        dask.compute(*dask.persist(result))[0],
        pickle.loads(pickle.dumps(result)).compute(),
        pickle.loads(pickle.dumps(result.compute())),
    )


@pytest.mark.parametrize("form", [np.asarray, lambda x: da.from_array(x, 2) + 0])
@pytest.mark.parametrize("fields", ["low high", "info result", "count index", "Q R"])
def test_the_fields_of_a_named_tuple_are_attributes(fields, form, route):
    holder = collections.namedtuple("Extremes", fields)
    results = (
        *computed_in_every_way(extremes(holder)(form(X), backend=route)),
        extremes(holder, eager)(X, backend=route),
    )
    for result in results:
        assert_array_equal([getattr(result, field) for field in holder._fields], [LOW, HIGH])
        assert_array_equal(result, [LOW, HIGH])
    assert type(dl.qr(np.eye(2))).__name__ == "QRResult"


@pytest.mark.parametrize("form", [np.asarray, lambda x: da.from_array(x, 2) + 0])
@pytest.mark.parametrize(
    "keys", [("low", "high"), ("info", "keys"), ("compute", "_plan"), ("5 %", "a.b"), (1, ("x", 0))]
)
def test_the_keys_of_a_dictionary_are_items(keys, form, route):
    def holder(*values):
        return dict(zip(keys, values, strict=True))

    results = (
        *computed_in_every_way(extremes(holder)(form(X), backend=route)),
        extremes(holder, eager)(X, backend=route),
    )
    for result in results:
        assert tuple(result.keys()) == keys
        assert all(type(value) is np.ndarray for _, value in result.items())
        assert_array_equal([result[key] for key in keys], [LOW, HIGH])


@pytest.mark.parametrize("library", [dl, eager])
def test_a_single_output_keeps_its_name(library, route):
    low = library.vectorize(lambda x: {"low": x.min()}, signature="(n)->()")(X, backend=route)
    assert_array_equal(low.compute().low, LOW)
    with pytest.raises(AttributeError, match=r"no output 'high', only \['low'\]"):
        _ = low.high


@pytest.mark.parametrize(
    "holder", [collections.namedtuple("Pair", "info result"), lambda a, b: {"info": a, "result": b}]
)
def test_an_output_named_info_is_not_the_codes(holder, route):
    lazy = extremes(holder)(da.from_array(X, 2), return_info=True, backend=route)
    assert ">result.info</td>" in lazy._repr_html_()
    for result, info in computed_in_every_way(lazy):
        assert_array_equal([result.info, result.result, info], [LOW, HIGH, [0] * 4])


def test_a_field_hides_the_method_of_its_name(route):
    result = extremes(collections.namedtuple("Pair", "compute persist"))(X, backend=route)
    assert_array_equal(dask.compute(result)[0].compute, LOW)
