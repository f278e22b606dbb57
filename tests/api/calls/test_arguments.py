"""Shapes and options: what each call means, and which mistakes raise at once."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError

import dasklinalg as dl
from dasklinalg._api.results import unpacked
from tests.api.calls.helpers import assert_same, lazy, never_computing, selected, stack

SQUARE, TALL = stack(4, 3, 3), stack(4, 3, 2)
ones = np.ones


def assert_like(result, expected):
    expected = expected if isinstance(expected, tuple) else (expected,)
    for array, value, model in zip(
        unpacked(result), unpacked(result.compute()), expected, strict=True
    ):
        assert array.shape == value.shape == np.shape(model)
        np.testing.assert_allclose(value, model, atol=1e-12)


SHAPE_MISTAKES = [
    *((name, [ones(3)], {}) for name in ("svd", "svdvals", "qr", "pinv", "det", "cond", "eigh")),
    *(
        (name, [TALL], {})
        for name in ("det", "slogdet", "inv", "cholesky", "eig", "eigvals", "eigh", "eigvalsh")
    ),
    *((name, [TALL], {"hermitian": True}) for name in ("svd", "pinv", "matrix_rank")),
    ("cond", [TALL, 1], {}),
    ("cond", [ones((2, 0, 0))], {}),
    ("matrix_power", [TALL, 2], {}),
    ("matrix_norm", [ones((0, 2))], {"ord": -np.inf}),
    ("matrix_norm", [ones((2, 0))], {"ord": -1}),
    ("matrix_norm", [ones((2, 0))], {"ord": -2}),
    ("solve", [TALL, ones(3)], {}),
    ("solve", [SQUARE, ones(2)], {}),
    ("solve", [SQUARE, ones((4, 3))], {}),
    ("solve", [SQUARE, ones((5, 3, 1))], {}),
    ("solve", [SQUARE, ones(())], {}),
    ("lstsq", [TALL[0], ones(2)], {}),
    ("matmul", [TALL, TALL], {}),
    ("matmul", [ones(()), TALL], {}),
    ("matrix_rank", [SQUARE, ones(3)], {}),
]


@pytest.mark.parametrize(("name", "arguments", "options"), SHAPE_MISTAKES)
def test_shape_mistakes_raise_what_numpy_raises(name, arguments, options):
    with pytest.raises(ValueError) as numpys:
        getattr(np.linalg, name)(*arguments, **options)
    with never_computing(), pytest.raises(numpys.type) as ours:
        getattr(dl, name)(*arguments, **options)
    assert ours.type is numpys.type
    assert name in str(ours.value)
    assert str(arguments[0].shape) in str(ours.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.lu(ones(3)), "too few dimensions"),
        (lambda: dl.matrix_norm(ones(3)), "too few dimensions"),
        (lambda: dl.lu_unpack(TALL, [0, 1, 2]), "piv does not fit"),
        (lambda: dl.lu_solve((SQUARE, [0, 1]), SQUARE), "piv does not fit"),
        (lambda: dl.cho_solve((TALL, True), SQUARE), "c must be square"),
        (lambda: dl.eigh(SQUARE, b=np.eye(2)), "b does not fit"),
        (lambda: dl.svd_vjp(ones((5, 4)), ones(3), ones((3, 3))), "p must be k or m"),
        (lambda: dl.svd_vjp(ones((5, 5)), ones(2), ones((3, 3))), "k must be min"),
        (lambda: dl.svd_vjp(ones((5, 5)), ones(3), ones((3, 3)), ones((5, 3))), "dU does not fit"),
        (lambda: dl.svd(selected(TALL[0], [1, 0, 1], 2)), "compute_chunk_sizes"),
        (lambda: dl.qr(TALL, "raw"), "mode must be one of"),
        (lambda: dl.eigh(SQUARE, "X"), "UPLO must be one of"),
        (lambda: dl.cond(SQUARE, 3), "p must be one of"),
        (lambda: dl.matrix_norm(SQUARE, ord=[1]), "ord must be one of"),
        (lambda: dl.solve_triangular(SQUARE, SQUARE, "H"), "trans must be one of"),
        (lambda: dl.lstsq(TALL, TALL, nan_policy="raise"), "nan_policy must be one of"),
        (lambda: dl.lstsq(TALL, TALL, ones(4)), "rcond must be one number"),
        (lambda: dl.lstsq(TALL, TALL, da.ones(())), "rcond must be one number"),
        (lambda: dl.pinv(TALL, 0.1, rtol=0.1), "not both"),
        (lambda: dl.det(SQUARE, on_error="ignore"), "on_error must be"),
        (lambda: dl.det(SQUARE, backend="gpu"), "backend must be one of"),
    ],
)
def test_other_mistakes_are_plain_value_errors(call, message):
    with never_computing(), pytest.raises(ValueError, match=message) as caught:
        call()
    assert not isinstance(caught.value, LinAlgError)


@pytest.mark.parametrize(
    "call",
    [
        lambda: dl.matrix_power(SQUARE, 2.0),
        lambda: dl.lu_solve(SQUARE[:2], SQUARE),
        lambda: dl.cho_solve((SQUARE, lazy(ones(4, bool))), SQUARE),
    ],
)
def test_arguments_of_the_wrong_type(call):
    with never_computing(), pytest.raises(TypeError, match="must be"):
        call()


@pytest.mark.parametrize("shape", [(2, 0, 0), (2, 0, 3), (2, 3, 0), (0, 3, 3), (0, 0, 0), (0, 0)])
def test_empty_matrices_give_numpys_results(shape):
    a = ones(shape)
    calls = [(name, {}) for name in ("svd", "svdvals", "qr", "pinv", "matrix_norm")]
    calls += [("svd", {"full_matrices": False}), ("qr", {"mode": "complete"})]
    if shape[-1] == shape[-2]:
        calls += [(name, {}) for name in ("det", "slogdet", "inv", "cholesky", "eigh", "eig")]
    for form in a, da.from_array(a, chunks=1):
        for name, options in calls:
            assert_like(getattr(dl, name)(form, **options), getattr(np.linalg, name)(a, **options))
        assert_like(dl.matrix_rank(form), np.zeros(shape[:-2]))
        assert_like(dl.matmul(form, a.swapaxes(-1, -2)), a @ a.swapaxes(-1, -2))


@pytest.mark.parametrize("a", [(3,), (2, 3), (4, 2, 3)])
@pytest.mark.parametrize("b", [(3,), (3, 5), (6, 1, 3, 5)])
def test_matmul_takes_vectors_as_numpy_does(a, b):
    a, b = (np.random.default_rng(0).random(shape) for shape in (a, b))
    assert_like(dl.matmul(da.from_array(a, chunks=2), b), a @ b)


@pytest.mark.parametrize(
    "solve",
    [
        dl.solve,
        dl.solve_triangular,
        lambda a, b, **options: dl.lu_solve(dl.lu_factor(a), b, **options),
        lambda a, b, **options: dl.cho_solve((a, True), b, **options),
        lambda a, b, **options: dl.lstsq(a, b, **options).x,
    ],
)
def test_only_a_1d_b_is_a_vector_unless_the_caller_says_so(solve):
    a, b = SQUARE[:3], stack(3, 3)
    assert solve(a, b).shape == (3, 3, 3)
    assert_same(solve(a, b, vector=True), solve(a, b[..., None])[..., 0])
    assert_same(solve(a, b[0]), solve(a, b[0, :, None])[..., 0])


@pytest.mark.parametrize(
    "solve",
    [
        dl.solve,
        dl.solve_triangular,
        dl.lstsq,
        lambda a, b: dl.lu_solve((a, [0, 1, 2]), b),
        lambda a, b: dl.cho_solve((a, True), b),
    ],
)
def test_the_keyword_for_vectors_is_suggested_only_where_it_would_help(solve):
    for a, b in [(SQUARE, (4, 3)), (SQUARE[0], (7, 3)), (ones((5, 3, 3, 3)), (5, 3, 3))]:
        with pytest.raises(ValueError, match="pass vector=True"):
            solve(a, ones(b))
    for b in (4, 2), (5, 3), (2,):
        with pytest.raises(ValueError) as caught:
            solve(SQUARE, ones(b))
        assert "vector" not in str(caught.value)


def test_a_product_with_a_stack_of_vectors_suggests_the_keyword():
    with pytest.raises(ValueError, match="pass vector=True"):
        dl.matmul(TALL, ones((4, 2)))


@pytest.mark.parametrize("name", ["eigh", "eigvalsh"])
@pytest.mark.parametrize("b", [SQUARE, SQUARE.tolist(), lazy(SQUARE, 2), None])
def test_scipys_second_argument_suggests_the_keyword(name, b):
    with never_computing(), pytest.raises(ValueError, match=rf"call {name}\(a, b=b\)"):
        getattr(dl, name)(SQUARE, b)


def test_vectors_and_keepdims_cost_no_layers():
    a, b = lazy(SQUARE, 2), lazy(ones((4, 3)), 2)
    assert len(dl.solve(a, b, vector=True).dask.layers) == 3
    norm = dl.matrix_norm(a, keepdims=True)
    assert len(norm.dask.layers) == 2
    assert_like(norm, np.linalg.matrix_norm(SQUARE, keepdims=True))


@pytest.mark.parametrize("b", [np.arange(3.0), stack(3, 4)])
def test_lstsq_has_numpys_shapes(b):
    assert_like(dl.lstsq(TALL[0], b), np.linalg.lstsq(TALL[0], b))


@pytest.mark.parametrize(("rcond", "ranks"), [(-1, [2, 2, 1]), (0.25, [2, 1, 1]), (0, [2, 2, 2])])
def test_lstsq_cut_offs(rcond, ranks):
    """A negative one is the eps of the working precision, which for float16 is float32."""
    a = np.array([np.diag([1024, small]) for small in (512, 2**-12, 2**-14)], "f2")
    assert dl.lstsq(a, a, rcond).rank.compute().tolist() == ranks


def test_rank_tolerances():
    a = np.diag([100, 1, 1e-2, 1e-20])
    assert dl.matrix_rank(a).compute() == 3
    assert dl.matrix_rank(a, 0).compute() == dl.matrix_rank(a, rtol=0).compute() == 4
    assert dl.matrix_rank(a, 0.1).compute() == 2
    assert dl.matrix_rank(a, rtol=0.1).compute() == 1
    ranks = dl.matrix_rank([a, 1000 * a], lazy(np.array([[0.1], [2000]]), 1), rtol=[1e-3, 1e-9])
    assert ranks.compute().tolist() == [[2, 3], [0, 1]]
    assert dl.matrix_rank(a, dl.svdvals(a)[1] / 2).compute() == 2


@pytest.mark.parametrize("a", [0.0, 2.0, [0.0, 0.0], [0.0, 3.0]])
def test_the_rank_of_a_vector_or_a_scalar_is_numpys(a):
    assert_like(dl.matrix_rank(a), np.linalg.matrix_rank(a))


def test_pinv_takes_either_name_for_its_cut_off():
    cut = np.array([0.1, 0.99, 0.5, 0.9])
    assert_like(dl.pinv(TALL, cut), np.linalg.pinv(TALL, cut))
    assert_same(dl.pinv(TALL, rtol=cut), dl.pinv(TALL, cut))


@pytest.mark.parametrize("order", [None, "fro", "f", "nuc", 1, -1.0, 2, -2, np.inf, -np.inf])
def test_orders(order):
    assert_like(dl.cond(SQUARE, order), np.linalg.cond(SQUARE, order))
    assert_like(dl.matrix_norm(TALL, ord=order), np.linalg.matrix_norm(TALL, ord=order))


@pytest.mark.parametrize("trans", [0, 1, 2, "N", "T", "C"])
def test_transpositions(trans):
    a, b = SQUARE[0] + 1j * SQUARE[1], TALL[0]
    assert_like(dl.solve_triangular(a, b, trans), scipy.linalg.solve_triangular(a, b, trans))


@pytest.mark.parametrize("triangle", "LUlu")
def test_triangles(triangle):
    assert_like(dl.eigvalsh(SQUARE, triangle), np.linalg.eigvalsh(SQUARE, triangle))


@pytest.mark.parametrize("options", [{}, {"permute_l": True}, {"p_indices": True}])
def test_lu_has_scipys_forms(options):
    assert_like(dl.lu(TALL[:, ::-1], **options), scipy.linalg.lu(TALL[:, ::-1], **options))


@pytest.mark.parametrize("name", ["svd", "qr", "eig", "eigh", "slogdet"])
def test_fields_are_numpys(name):
    assert getattr(dl, name)(SQUARE)._fields == getattr(np.linalg, name)(SQUARE)._fields


def test_values_only_svd_keeps_the_name_that_was_called(blocks):
    values = dl.svd(TALL, compute_uv=False)
    assert values.name.startswith("svd-")
    assert_like(values, np.linalg.svdvals(TALL))
    assert blocks[0].program.name == "svdvals"


def test_the_size_limit_names_the_remedy_that_fits():
    tall, huge = da.ones((3, 100_000, 3)), da.ones((40_000, 40_000))
    with pytest.raises(ValueError, match=r"\(100000, 3\).*full_matrices=False"):
        dl.svd(tall)
    with pytest.raises(ValueError, match="mode='reduced'"):
        dl.qr(tall, "complete")
    with pytest.raises(ValueError, match=r"dask\.array\.linalg"):
        dl.svd(huge)
    assert dl.svd(tall, full_matrices=False).U.shape == tall.shape


def test_the_size_limit_counts_inputs_plus_outputs():
    with dask.config.set({"dasklinalg.max-matrix-bytes": 2 * 72}):
        dl.inv(SQUARE)
    with dask.config.set({"dasklinalg.max-matrix-bytes": "143 B"}), pytest.raises(ValueError):
        dl.inv(SQUARE)


@pytest.mark.parametrize("function", [dl.solve, dl.nnls])
def test_an_unknown_keyword_is_named_with_its_function(function):
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) got an .* argument 'errors'"):
        function(np.eye(2), np.ones(2), errors="nan")
