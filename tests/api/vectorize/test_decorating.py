"""The decorator: its arguments, and methods."""

import functools
import types

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager

X = np.arange(6.0).reshape(2, 3)
summing = eager.vectorize(signature="(n)->()")


class Model:
    scale = 10

    def __init__(self, scale):
        self.scale = scale

    @summing
    def of_instance(self, x, offset=0):
        return self.scale * x.sum() + offset

    @classmethod
    @summing
    def of_class(cls, x):
        return cls.scale * x.sum()

    @summing
    @classmethod
    def of_class_inside(cls, x):
        return cls.scale * x.sum()

    @staticmethod
    @summing
    def static(x):
        return x.sum()

    @summing
    @staticmethod
    def static_inside(x):
        return x.sum()

    unbound = summing(functools.partial(np.sum))


class Other(Model):
    scale = 100


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_methods_bind_as_plain_functions_do(route):
    first, second, sums = Model(2), Model(3), X.sum(1)
    methods = first.of_instance, second.of_instance, functools.partial(Model.of_instance, first)
    for method, scale in zip(methods, (2, 3, 2), strict=True):
        assert_array_equal(method(X, offset=1, backend=route), scale * sums + 1)
    for holder, scale in (first, 10), (Model, 10), (Other, 100):
        for method in holder.of_class, holder.of_class_inside:
            assert_array_equal(method(X, backend=route), scale * sums)
        for method in holder.static, holder.static_inside, holder.unbound:
            assert_array_equal(method(X, backend=route), sums)


def test_the_undecorated_function_is_at_hand():
    model = Model(2)
    assert isinstance(model.of_instance.__wrapped__, types.MethodType)
    assert model.of_instance.__wrapped__(X[0]) == Model.of_instance.__wrapped__(model, X[0]) == 6


@pytest.mark.parametrize("library", [dl, eager, dlx])
def test_max_iterations_is_checked(library):
    decorate = functools.partial(library.vectorize, np.sum, signature="(n)->()")
    assert decorate(max_iterations=np.int16(7))._function.max_iterations == 7
    for value, error in (0, ValueError), (2**63, ValueError), (1.5, TypeError), (True, TypeError):
        with pytest.raises(error, match="max_iterations must be"):
            decorate(max_iterations=value)


@pytest.mark.parametrize("library", [dl, eager])
def test_a_named_dimension_in_another_place_points_to_the_labelled_function(library):
    cube = xr.DataArray(np.ones((4, 4, 4)), dims=("time", "y", "x"))
    total = library.vectorize(np.sum, signature="(time)->()")
    with pytest.raises(ValueError, match=r"'time' is not where .* dasklinalg\.xarray\.vectorize"):
        total(cube)
    with pytest.raises(ValueError, match="is not where"):
        library.vectorize(np.sum, signature="(x,y)->()")(cube)
    assert_array_equal(total(cube.transpose(..., "time")), np.full((4, 4), 4))
