"""Quantities give the results of their magnitudes where those are right, and else a refusal."""

import astropy.units as u
import dask.array as da
import numpy as np
import pint
import pytest
import xarray as xr
from astropy.nddata import CCDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from tests.api.calls.helpers import assert_same, lazy, never_computing
from tests.inputs.test_containers import GAPPY, MASK, A, entries, in_blocks, undeclared

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

Quantity = pint.UnitRegistry().Quantity
for_both_libraries = pytest.mark.parametrize("quantity", [u.Quantity, Quantity])

QUANTITIES = {
    "astropy": lambda: GAPPY * u.m,
    "pint": lambda: Quantity(GAPPY, "m"),
    "CCDData": lambda: CCDData(A, mask=MASK, unit="m"),
    "Masked": lambda: Masked(A * u.m, MASK),
    "NumPy's mask outside": lambda: np.ma.array(A * u.m, mask=MASK),
    "NumPy's mask inside": lambda: Quantity(np.ma.array(A, mask=MASK), "m"),
    "column": lambda: MaskedColumn(A, mask=MASK, unit="m"),
    "astropy list": lambda: list(GAPPY * u.m),
    "pint scalars": lambda: entries(Quantity(GAPPY, "m")),
    "around dask": lambda: Quantity(lazy(GAPPY, 2), "m"),
    "astropy blocks": lambda: in_blocks(Masked(A * u.m, MASK)),
    "pint blocks": lambda: in_blocks(Quantity(GAPPY, "m")),
    "CCDData blocks": lambda: in_blocks(CCDData(A, mask=MASK, unit="m")),
    "astropy DataArray": lambda: xr.DataArray(GAPPY * u.m),
    "lazy pint DataArray": lambda: xr.DataArray(Quantity(lazy(GAPPY, 2), "m")),
}


@pytest.mark.parametrize("form", QUANTITIES)
def test_quantities_give_the_results_of_their_magnitudes(form, backend):
    a = QUANTITIES[form]()
    with never_computing():
        x = dl.solve(a, a, backend=backend)
    assert_same(x, dl.solve(GAPPY, GAPPY, backend=backend))
    with pytest.raises(ValueError, match="mixes the units"):
        dl.solve(
            a,
            Quantity(A, "km")
            if "pint" in form or "inside" in form or "around" in form
            else A * u.km,
        )


@pytest.mark.parametrize("join", ["inner", "outer"])
@for_both_libraries
def test_the_xarray_functions_check_units_too(quantity, join):
    a = xr.DataArray(quantity(A, "kg"), dims=("t", "i", "j"), coords={"t": range(4)})
    b = xr.DataArray(quantity(A[:2, 0], "s"), dims=("t", "i"), coords={"t": [1, 0]})
    with xr.set_options(arithmetic_join=join):
        x = dlx.solve(a, b, dims=("i", "j"))
        with pytest.raises(ValueError, match="mixes the units"):
            dlx.matrix_rank(a, quantity(1, "g"), dims=("i", "j"))
    assert_same(x.data[:2], dl.solve(A[:2], A[1::-1, 0], vector=True))


@for_both_libraries
def test_one_operand_may_mix_dimensions_but_not_scales(quantity):
    assert dl.det([[quantity(2, "m"), 0], [0, quantity(3, "s")]]).compute() == 6
    metres, kilometres = quantity(A, "m"), quantity(A, "km")
    for mixed in [metres, kilometres], [[in_blocks(metres)], [kilometres]]:
        with pytest.raises(ValueError, match=r"mixes the units.*\.to\("):
            dl.det(mixed)
    result = dl.det(da.concatenate([in_blocks(metres), in_blocks(kilometres)]))
    with pytest.raises(ValueError, match="mixes the units"):
        result.compute()


def test_a_unit_that_a_dask_array_does_not_declare_is_refused_when_computed():
    with pytest.raises(TypeError, match="meta with that unit"):
        dl.det(undeclared(A * u.m)).compute()
    assert_same(dl.det(in_blocks(A * u.m, meta=np.empty((0, 0, 0)) * u.m)), dl.det(A))


@for_both_libraries
def test_a_tolerance_needs_the_unit_of_its_matrix(quantity):
    a, tol = quantity(np.diag([1.0, 0.1]), "km"), quantity(50, "m")
    with pytest.raises(ValueError, match=r"\.to\('k"):
        dl.matrix_rank(a, tol)
    assert eager.matrix_rank(a, tol.to("km")) == 2
    for other in np.eye(2), quantity(np.eye(2), "s"):
        with pytest.raises(ValueError, match="tol is in"):
            eager.matrix_rank(other, tol)


@for_both_libraries
def test_what_must_be_a_pure_number(quantity):
    a, half = np.diag([1.0, 0.25]), quantity(50, "percent")
    for call, expected in (
        (lambda x: eager.pinv(a, x), np.diag([1, 0])),
        (lambda x: eager.matrix_rank(a, rtol=x), 1),
        (lambda x: eager.powmh(a, x), np.diag([1, 0.5])),
        (lambda x: eager.expm(x * np.ones((1, 1))), np.exp([[0.5]])),
    ):
        with pytest.raises(ValueError, match=r"pure number.*\.to\(''\)"):
            call(half)
        assert_allclose(call(half.to("")), expected)


@pytest.mark.parametrize("library", [dl, eager])
@pytest.mark.parametrize(
    ("quantity", "remedy"), [(u.Quantity, "decompose"), (Quantity, "to_base_units")]
)
def test_a_function_takes_base_units_or_a_lone_unit(library, quantity, remedy):
    distance = library.vectorize(lambda x, y: abs(x - y), signature="(),()->()")
    sine = library.vectorize(np.sin, signature="()->()")
    area = library.vectorize(lambda x, y: np.sqrt(x) - y, signature="(),()->()")
    for function, operands, expected in (
        (distance, [quantity(1, "km"), quantity(1000, "m")], 0),
        (area, [quantity(1, "km**2"), quantity(1000, "m")], 0),
        (sine, [quantity(90, "deg")], 1),
        (sine, [quantity(50 * np.pi, "percent")], 1),
    ):
        with pytest.raises(ValueError, match=remedy):
            function(*operands)
        assert_allclose(function(*(getattr(x, remedy)() for x in operands)), expected, atol=1e-12)
    assert_allclose(distance(quantity(3, "km"), quantity(1, "km")), 2)


@for_both_libraries
def test_a_quantity_that_a_function_closes_over_counts(quantity):
    origin = quantity([1000.0], "m")
    shifted = dl.vectorize(lambda x: x - origin, signature="(1)->(1)")
    with pytest.raises(ValueError, match="base units"):
        shifted(quantity([1.0], "km"))
    assert shifted(quantity([1001.0], "m")).compute() == 1
