"""Labels that differ between operands, and names that clash."""

import numpy as np
import pytest
import xarray as xr

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.helpers import assert_same, lazy, never_computing, stack

IJ = {"dims": ("i", "j")}
JOINS = ["inner", "outer", "left", "right"]
# Neither order is the sorted one, which an outer join would choose.
LABELS, SHUFFLE = ["c", "a", "b"], [2, 1, 0]
A = xr.DataArray(
    stack(2, 3, 3)[:, :, [1, 0, 2]] + 4 * np.eye(3),
    dims=("t", "i", "j"),
    coords={"t": [5, 6], "i": LABELS, "j": LABELS},
)
B = xr.DataArray([1.0, 2.0, 3.0], coords={"i": LABELS})
SOLVERS = {
    "solve": lambda lib, a, b, **options: lib.solve(a, b, **options),
    "lstsq": lambda lib, a, b, **options: lib.lstsq(a, b, **options).x,
    "lu_solve": lambda lib, a, b, **kw: lib.lu_solve(lib.lu_factor(a, **kw), b, **kw),
    "cho_solve": lambda lib, a, b, **options: lib.cho_solve((a, True), b, **options),
    "solve_triangular": lambda lib, a, b, **options: lib.solve_triangular(a, b, **options),
}


@pytest.fixture(params=JOINS)
def join(request):
    with xr.set_options(arithmetic_join=request.param):
        yield request.param


@pytest.mark.parametrize("name", SOLVERS)
def test_b_may_have_its_labels_in_another_order(name, join, backend):
    with never_computing():
        x = SOLVERS[name](dlx, A.chunk(), B[SHUFFLE].chunk(), backend=backend, **IJ)
    assert x.j.values.tolist() == LABELS
    np.testing.assert_allclose(x, SOLVERS[name](dl, A.values, B.values, backend=backend))


def test_a_transposed_system_with_labels_in_another_order(join, backend):
    x = dlx.solve_triangular(A, B[SHUFFLE].rename(i="j"), "T", backend=backend, **IJ)
    assert_same(x.data, dl.solve_triangular(A.values, B.values, "T", backend=backend))


def test_labels_in_a_multi_index_or_in_an_index_of_another_name(join):
    def stacked(array):
        return array.drop_vars("i").assign_coords(p=("i", array.i.values), q=("i", [0] * 3))

    for index in lambda a: a.set_index(i=["p", "q"]), lambda a: a.set_xindex("p"):
        x = dlx.solve_triangular(index(stacked(A)), index(stacked(B[SHUFFLE])), **IJ)
        assert_same(x.data, dl.solve_triangular(A.values, B.values))


def test_a_second_matrix_follows_the_first(join, backend):
    b = A.copy(data=A.values @ A.values.swapaxes(1, 2))
    w, v = dlx.eigh(A, b=b.isel(i=SHUFFLE, j=[1, 2, 0]), backend=backend, **IJ)
    assert v.i.values.tolist() == LABELS
    assert_same(w.data, dl.eigh(A.values, b=b.values, backend=backend).eigenvalues)


def test_cotangents_follow_their_factors(join, backend):
    factors = dlx.svd(A, backend=backend, **IJ)
    U, S, Vh = (factor.assign_coords(mode=LABELS) for factor in factors)
    dU, dVh = (U**2).isel(i=SHUFFLE, mode=SHUFFLE), (Vh**2).isel(j=SHUFFLE)
    gradient = dlx.svd_vjp(U, S, Vh, dU, S.isel(mode=SHUFFLE), dVh, backend=backend, **IJ)
    xr.testing.assert_equal(gradient, dlx.svd_vjp(U, S, Vh, U**2, S, Vh**2, backend=backend, **IJ))


def test_a_matrix_without_labels_keeps_its_rows_with_b(join):
    a, weights = A.drop_vars("i")[..., :2], B[SHUFFLE]
    x = dlx.lstsq(a, B, weights=weights, **IJ).x
    assert_same(x.data, dl.lstsq(a.values, B.values, weights=B.values).x)


@pytest.mark.parametrize("name", ["lu_solve", "cho_solve", "solve_triangular"])
def test_a_factor_is_neither_cut_nor_padded(name, join):
    fewer, more = B[:2], B.reindex(i=["z", *LABELS], fill_value=9.0)
    if join in ("inner", "right"):
        with pytest.raises(ValueError, match=r"'i'.*would cut.*reindex_like"):
            SOLVERS[name](dlx, A, fewer, **IJ)
    else:
        assert SOLVERS[name](dlx, A, fewer, **IJ).isnull().all()
    if join in ("outer", "right"):
        with pytest.raises(ValueError, match="would pad"):
            SOLVERS[name](dlx, A, more, **IJ)
    else:
        xr.testing.assert_equal(SOLVERS[name](dlx, A, more, **IJ), SOLVERS[name](dlx, A, B, **IJ))


def test_an_eigenproblem_or_a_gradient_is_not_cut():
    with pytest.raises(ValueError, match="would cut"):
        dlx.eigvalsh(A, b=A[:, :2, :2], **IJ)
    U, S, Vh = dlx.svd(A[..., :2], full_matrices=False, **IJ)
    with pytest.raises(ValueError, match="would cut"):
        dlx.svd_vjp(U, S, Vh, U[:, :2], **IJ)


def test_an_exact_join_stays_exact():
    with xr.set_options(arithmetic_join="exact"), pytest.raises(ValueError, match="align"):
        dlx.solve_triangular(A, B[SHUFFLE], **IJ)


def test_a_fit_takes_the_rows_in_common_but_needs_some():
    a = A[..., :1]
    assert_same(dlx.lstsq(a, B[1:], **IJ).x.data, dl.lstsq(a.values[:, 1:], B.values[1:]).x)
    with pytest.raises(ValueError, match="no label of 'j' in common"):
        dlx.matmul(A, xr.DataArray(B.values, coords={"j": [1, 2, 3]}), **IJ)


def test_an_outer_join_of_batches_keeps_pivots_and_masks(backend):
    options = {"backend": backend, **IJ}
    masked = np.ma.array(np.ones((2, 3)), mask=[[0, 1, 0], [0, 0, 0]])
    b = xr.DataArray(lazy(masked, 1), coords={"t": [6, 5], "i": LABELS})
    b = xr.concat([b, b[1:].assign_coords(t=[7])], "t")
    lu, piv = dlx.lu_factor(A, **options)
    with xr.set_options(arithmetic_join="outer"), never_computing():
        x = dlx.lu_solve((lu, piv), b, **options)
        factors = dlx.lu_unpack(lu, piv[:1], **options)
    assert x.isnull().any("j").values.tolist() == [False, True, True]
    assert factors.U.isnull().any(["mode", "j"]).values.tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_a_dimension_twice():
    twice = xr.DataArray(A.values, dims=("t", "i", "i"))
    for dims in ("i", "i"), ("i", "j"), ("t", "i"):
        with pytest.raises(ValueError, match=r"'i' twice.*dims=\(.*'i', 'i_2'\)"):
            dlx.det(twice, dims=dims)


@pytest.mark.parametrize(("name", "expected"), [("matmul", np.matmul), ("solve", np.linalg.solve)])
def test_the_remedy_for_two_matrices_with_the_same_dimensions_works(name, expected, backend):
    function, b = getattr(dlx, name), A**2
    with pytest.raises(ValueError, match=r"Pass b\.rename") as caught:
        function(A, b, **IJ)
    remedy = str(caught.value).partition("Pass ")[2].removesuffix(".").replace(" and ", ", ")
    result = eval(f"function(A, {remedy}, backend=backend, **IJ)")
    np.testing.assert_allclose(result, expected(A.values, b.values), atol=1e-13)


def test_a_fit_on_a_raster_can_go_into_a_dataset():
    raster = B * xr.DataArray(np.ones((2, 2)), coords={"y": [0, 1], "x": [10, 20]})
    fit = dlx.lstsq(A[0], raster, **IJ)
    assert set(xr.merge(fit, compat="equals")) == {"lstsq_x", "residuals", "rank", "s"}
    assert fit.x.to_dataset().x.values.tolist() == [10, 20]
    assert dlx.lstsq(A[0], B, **IJ).x.name == "x"


def test_coordinates_that_conflict_are_dropped_as_in_arithmetic():
    a = A.assign_coords(depth=1, run=1, own=1, kind=("t", [1, 2]), site=0)
    b = B.expand_dims(t=[5, 6], site=[7]).assign_coords(depth=2, run=1, kind=("t", [1, 3]))
    x = dlx.solve(a, b, **IJ)
    assert set(x.coords) == set((a * b).coords) - {"i"} == {"t", "j", "site", "run", "own"}
    assert x.site.values.tolist() == [7]
    assert dlx.solve(A[0], b, **IJ).t.values.tolist() == [5, 6]


def test_lazy_coordinates_are_not_computed():
    a, b = (
        array.assign_coords(height=("t", lazy(np.ones(2), chunk)))
        for array, chunk in [(A, 1), (B.expand_dims(t=[5, 6]), 2)]
    )
    with never_computing():
        assert "height" in dlx.solve(a, b, **IJ).coords


def test_lazy_coordinates_that_conflict_are_dropped_or_else_refused_when_computed():
    def solved(first, second):
        with never_computing():
            b = B.expand_dims(t=[5, 6]).assign_coords(height=("t", second))
            return dlx.solve(A.assign_coords(height=("t", first)), b, **IJ)

    heights = lazy(np.array([1, np.nan]), 1)
    assert "height" not in solved(heights, lazy(np.ones(2), 2)).coords
    np.testing.assert_array_equal(solved(heights, heights + 0).height, [1, np.nan])
    with pytest.raises(ValueError, match=r"drop_vars\('height'\)"):
        solved(heights, heights + 1).compute()
    assert solved(heights, heights + 1).drop_vars("height").compute().notnull().all()


@pytest.mark.parametrize("dims", [("i", "mode"), ("mode", "i")])
def test_a_matrix_dimension_called_mode_keeps_its_labels_to_itself(dims):
    a = A.rename(j="mode").assign_coords(period=("mode", [1, 2, 3]))
    for values in dlx.svdvals(a, dims=dims), dlx.eigvals(a, dims=dims):
        assert set(values.coords) == {"t"}
    fit = dlx.lstsq(a, B, dims=("i", "mode"))
    assert set(fit.s.coords) == {"t"}
    assert set(fit.x.coords) == {"t", "mode", "period"}
