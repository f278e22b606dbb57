"""Hard Lyapunov and Riccati equations, against their closed forms and against SciPy."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager

pytestmark = pytest.mark.slow

TIMES = pytest.mark.parametrize("time", ["continuous", "discrete"])
EYE, ZERO = np.eye(2), np.zeros((2, 2))
TURN = np.array([[0.6, 0.8], [-0.8, 0.6]])
SHIFT, LAST = np.eye(2, k=1), np.array([[0.0], [1]])


def normal(*shape, dtype="float64", seed=0):
    real, imag = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def hermitian(a):
    return (a + a.conj().mT) / 2


def gram(a):
    return hermitian(a @ a.conj().mT)


def assert_near(actual, expected, tolerance):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(np.array(expected)).max())


def riccati(time, *operands, backend="lapack", **options):
    solve = getattr(eager, f"solve_{time}_are")
    return solve(*operands, backend=backend, return_info=True, **options)


def lyapunov(time, a, q, backend="lapack"):
    return getattr(eager, f"solve_{time}_lyapunov")(a, q, backend=backend, return_info=True)


def regulators(count=5, n=4, m=2, dtype="float64"):
    a, b = normal(count, n, n, dtype=dtype), normal(count, n, m, dtype=dtype)
    return a, b, gram(normal(count, n, n + 1, dtype=dtype)), gram(normal(count, m, 5, dtype=dtype))


def scipys(name, *stacks):
    return np.array([getattr(scipy.linalg, name)(*item) for item in zip(*stacks, strict=True)])


# Of the kinds in the collections CAREX and DAREX. Each gives its operands and its solution.


def nearly_unstabilizable(e):
    t = np.sqrt(1 + e * e)
    x = [[(1 + t) / e**2, 1 / (2 + t)], [1 / (2 + t), (1 - (e / (2 + t)) ** 2) / 4]]
    return np.diag([1.0, -2]), [[e], [0]], np.ones((2, 2)), 1, x


def badly_scaled_integrator(e):
    t = np.sqrt(1 + 2 * e)
    return SHIFT * e, LAST, EYE, 1, [[t / e, 1], [1, t]]


def poles_near_the_axis(e):
    a = np.ones((2, 2)) + e * EYE
    values = np.array([2 + e, e]) + np.hypot([2 + e, e], e)
    return a, EYE, e * e * EYE, EYE, (values[0] * np.ones((2, 2)) + values[1] * (2 * EYE - 1)) / 2


def badly_scaled_hamiltonian(e):
    v, poles, weights = np.eye(3) - 2 / 3, e * np.arange(1, 4), np.array([1 / e, 1, e])
    x = v * (e * poles + np.sqrt((e * poles) ** 2 + e * weights)) @ v
    return v * poles @ v, np.eye(3), hermitian(v * weights @ v), e * np.eye(3), x


def poles_on_the_axis(e):
    q = [[4 * e - 11, 2 * e - 5], [2 * e - 5, 2 * e - 2]]
    return [[3 - e, 1], [4, 2 - e]], [[1], [1]], q, 1, [[2, 1], [1, 1]]


def dear_control(r):
    q = np.array([[9.0, 6], [6, 4]])
    return [[4, 3], [-4.5, -3.5]], [[1], [-1]], q, r, (1 + np.sqrt(1 + 4 * r)) / 2 * q


def badly_scaled_delay(e):
    return SHIFT * e, LAST, EYE, 1, np.diag([1, 1 + e * e])


def badly_scaled_weights(e):
    v = np.eye(3) - 2 / 3
    x = v * (e * np.array([1, (1 + 5**0.5) / 2, (9 + 85**0.5) / 2])) @ v
    return v * [0, 1, 3] @ v, np.eye(3), e * np.eye(3), e * np.eye(3), x


def free_control(r):
    return [[2, -1], [1, 0]], [[1], [0]], np.diag([0, 1]), r, EYE


def long_delay(n):
    return np.eye(n, k=1), np.eye(n)[:, -1:], np.eye(n), 1, np.diag(np.arange(1.0, n + 1))


def unweighted_constant(g):
    return np.diag([1, 2.0]), EYE * g, ZERO, EYE, np.diag([0, 3 / g**2])


@pytest.mark.parametrize(
    ("time", "example", "parameter", "tolerance"),
    [
        ("continuous", nearly_unstabilizable, 1e-6, 1e-14),
        ("continuous", badly_scaled_integrator, 1e12, 1e-14),
        ("continuous", poles_near_the_axis, 1e-7, 1e-8),
        ("continuous", badly_scaled_hamiltonian, 1e6, 1e-14),
        ("continuous", poles_on_the_axis, 1e-3, 1e-11),
        ("continuous", poles_on_the_axis, 0, 1e-6),
        ("discrete", dear_control, 1e6, 1e-11),
        ("discrete", badly_scaled_delay, 1e6, 1e-14),
        ("discrete", badly_scaled_weights, 1e6, 1e-14),
        ("discrete", free_control, 0, 1e-14),
        ("discrete", long_delay, 40, 1e-14),
        ("discrete", unweighted_constant, 1e-3, 1e-7),
    ],
)
@pytest.mark.parametrize("balanced", [True, False])
def test_riccati_equations_with_known_solutions(time, example, parameter, tolerance, balanced):
    *operands, expected = example(parameter)
    x, info = riccati(time, *operands, balanced=balanced)
    assert info == 0
    assert_near(x, expected, tolerance)


def hard_regulators(time):
    """SciPy solves the first six."""
    a, b, q, r = regulators(12, 3)
    edge = float(time == "discrete")
    q[0], a[1], q[2] = 0, np.triu(a[1], 1), np.diag([1, 1, -0.01])
    # A mode that is unstable, or on the boundary, and that q does not see.
    a[3:5, :, 0], q[3:5, 0], q[3:5, :, 0] = [[2, 0, 0], [edge, 0, 0]], 0, 0
    r[5] = np.ones((2, 2)) + (1 - edge) * 1e-4 * EYE
    # The same, where the inputs do not reach it.
    a[6:8, 0], b[6:8, 0] = [[2, 0, 0], [edge, 0, 0]], 0
    a[8], b[8], q[8], r[8] = (edge - 0.5) * np.eye(3), np.eye(3, 2), -np.eye(3), EYE
    q[9, 0, 1], r[10, 0, 1], b[11, 1, 1] = q[9, 0, 1] + 1e-9, r[10, 0, 1] + 1e-9, np.nan
    return a, b, q, r


@TIMES
def test_a_riccati_equation_is_solved_or_fails_alone(backend, time):
    operands = hard_regulators(time)
    x, info = riccati(time, *operands, backend=backend)
    assert info.tolist() == [0] * 6 + [1, 1, 1, 2, 2, -1]
    assert np.isnan(x[6:]).all()
    for i, expected in enumerate(scipys(f"solve_{time}_are", *(x[:6] for x in operands))):
        assert_near(x[i], expected, 1e-6 if i == 4 else 1e-10)


@TIMES
def test_no_basis_hides_that_there_is_no_solution(time):
    a, b, q, r = (x[6:9] for x in hard_regulators(time))
    u = np.linalg.qr(normal(8, 1, 3, 3)).Q
    assert (riccati(time, u @ a @ u.mT, u @ b, hermitian(u @ q @ u.mT), r).info == 1).all()


@TIMES
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_generalized_riccati_equations(time, dtype):
    a, b, q, r = regulators(dtype=dtype)
    e, s = np.eye(4, dtype=dtype) + normal(5, 4, 4, dtype=dtype, seed=1) / 8, b[::-1] / 8
    x, _ = riccati(time, a, b, q, r, e, s)
    assert x.dtype == dtype
    # SciPy's check of its own result rejects many an equation with e.
    a, b, q, r, e, s = (y.astype(complex) for y in (a, b, q, r, e, s))
    standard = np.linalg.solve(e, a), np.linalg.solve(e, b), q, r, [None] * 5, s
    expected = scipys(f"solve_{time}_are", *standard)
    assert_near(e.conj().mT @ x @ e, expected, 1e-11 + 4 * np.finfo(dtype).eps)


@TIMES
def test_units_decide_nothing(time):
    a, b, q, r = regulators()
    states, inputs = np.array([1e-9, 1, 1e12, 1e3]), np.array([1e3, 1e-3])
    down = states[:, None]
    for cost in 1e-250, 1, 1e250:
        weights = (
            hermitian(q * states * down * cost),
            hermitian(r * np.outer(inputs, inputs) * cost),
        )
        x, _ = riccati(time, a * states / down, b * inputs / down, *weights)
        assert_near(x / states / down / cost, riccati(time, a, b, q, r).result, 1e-12)
        x, _ = lyapunov(time, a * down / states, weights[0])
        assert_near(x / states / down / cost, lyapunov(time, a, q).result, 1e-12)


def exactly(x):
    return np.vectorize(Fraction, otypes=[object])(x)


def exact_solution(a, b):
    """By Gauss-Jordan elimination, for fractions."""
    both = np.hstack([a, b])
    for k in range(len(a)):
        pivot = k + abs(both[k:, k]).argmax()
        both[[k, pivot]] = both[[pivot, k]]
        row = both[k] / both[k, k]
        both -= np.outer(both[:, k], row)
        both[k] = row
    return both[:, len(a) :]


def exact_recursion(*operands):
    """Of the discrete equation. Where ``a`` is large the closed loop is fast, and it settles."""
    a, b, q, r = map(exactly, operands)
    x, rounded = q, np.vectorize(lambda v: Fraction(round(v * 2**200), 2**200), otypes=[object])
    for _ in range(30):
        coupling = b.T @ x @ a
        x = rounded(q + a.T @ x @ a - coupling.T @ exact_solution(r + b.T @ x @ b, coupling))
    return x.astype(float)


@pytest.mark.parametrize("pole", [1e3, 1e5])
def test_a_large_discrete_pole(pole):
    a, b, q, r = regulators()
    u = np.linalg.qr(a).Q
    a = u * [pole, 0.5, -0.3, 0.2] @ u.mT
    x, _ = riccati("discrete", a, b, q, r)
    for found, *operands in zip(x, a, b, q, r, strict=True):
        assert_near(found, exact_recursion(*operands), 1e-9)


def test_rounding_that_swamps_an_input_gives_no_wrong_solution():
    a, b, q, r = regulators()
    a = np.concatenate([np.triu(a, 1) * size + a * np.eye(4) / 4 for size in (1e4, 1e8)])
    b, q, r = (np.concatenate([y, y]) for y in (b, q, r))
    x, info = riccati("discrete", a, b, q, r)
    assert not info[:5].any()
    for i in np.flatnonzero(info == 0):
        assert_near(x[i], exact_recursion(a[i], b[i], q[i], r[i]), 1e-4)


@pytest.mark.parametrize("pole", [1, 1 + 1e-8, -2, 1e5])
def test_no_turn_of_the_axes_reaches_an_uncontrollable_mode(pole):
    a, b, q, r = regulators(100, 2, 1)
    a[:, 0], b[:, 0], u = [pole, 0], 0, np.linalg.qr(normal(100, 2, 2, seed=1)).Q
    assert (riccati("discrete", u @ a @ u.mT, u @ b, q, r).info == 1).all()


def test_a_solution_beyond_the_range():
    """It is rounded to Inf in single precision, as that of `solve` is."""
    x, info = riccati("discrete", *np.float32([1e30, 1, 1, 1]))
    assert (x, info) == (np.inf, 0)
    assert riccati("continuous", -1e-200, 0, 1, 1, 1e-200).info == 1


def test_a_lyapunov_equation_far_from_normal():
    u, q = np.linalg.qr(normal(5, 4, 4)).Q, gram(normal(4, 5))
    a = u @ (np.eye(4, k=1) - np.eye(4) / 100) @ u.mT
    unit = np.eye(4, dtype=object)
    for x, exact in zip(lyapunov("continuous", a, q).result, exactly(a), strict=True):
        system = np.kron(exact, unit) + np.kron(unit, exact)
        expected = exact_solution(system, exactly(q).reshape(16, 1)).astype(float)
        assert_near(x, expected.reshape(4, 4), 1e-7)


def test_a_pole_on_which_the_bilinear_transformation_fails():
    a, q = np.triu(normal(2, 20, 20, dtype="complex128")) / 4, gram(normal(20, 20))
    a[:, 0, 0], a[:, 1, 1] = np.exp(2j) * np.array([1.5, 1 + 1e-9]), 3
    x, info = lyapunov("discrete", a, q)
    assert not info.any()
    for found, matrix in zip(x, a, strict=True):
        assert_near(found, scipy.linalg.solve_discrete_lyapunov(matrix, q, "direct"), 1e-6)


def test_very_cheap_control():
    a, b, q, r = regulators()
    x, info = riccati("continuous", a, b, q, r * 1e-20)
    assert not info.any()
    # It tends to its limit as the root of r.
    assert_near(x, scipys("solve_continuous_are", a, b, q, r * 1e-10), 1e-4)


@TIMES
def test_a_cross_term_that_cancels_q(time):
    a, b, _, r = regulators()
    s = b[::-1]
    gain = np.linalg.solve(r, s.mT)
    stable = a / 8 - np.eye(4) * (time == "continuous")
    x, _ = riccati(time, stable + b @ gain, b, hermitian(s @ gain), r, s=s)
    assert_allclose(x, 0, atol=1e-13)


def test_operands_that_must_be_regular():
    singular = np.array([EYE, np.ones((2, 2)), np.diag([1, 1e-17])])
    assert riccati("continuous", TURN, EYE, EYE, singular).info.tolist() == [0, 2, 2]
    assert riccati("discrete", TURN, EYE, EYE, EYE, singular).info.tolist() == [0, 2, 2]
    with pytest.raises(dl.BatchError, match="r or e is singular"):
        eager.solve_continuous_are(TURN, EYE, EYE, ZERO, backend="lapack")


@pytest.mark.parametrize(("time", "dtype"), [("continuous", "float32"), ("discrete", "complex128")])
def test_a_lyapunov_equation_is_solved_or_fails_alone(backend, time, dtype):
    a, q, edge = normal(9, 3, 3, dtype=dtype), normal(9, 3, 3, dtype=dtype, seed=1), time[0] == "d"
    u, boundary = (
        np.linalg.qr(a[0]).Q,
        scipy.linalg.block_diag(TURN if edge else SHIFT.T - SHIFT, 3),
    )
    a[1], q[1] = a[1] / 8 - (1 - edge) * np.eye(3), hermitian(q[1])
    a[2], a[3] = np.eye(3, k=1) * 4 + 0.9 * np.eye(3), np.diag([-1 - 1e-5, 1e-5 + edge, 0.3])
    a[4] = 4 * np.eye(3) + a[4] / 4
    a[5], a[6] = u @ boundary @ u.conj().T, u @ np.diag([2, 0.5 if edge else -2, 3]) @ u.conj().T
    a[7], q[7], q[8, 0, 0] = boundary, 0, np.inf
    a[3, 0, 0] = -0.9 if edge else -1
    x, info = lyapunov(time, a, q, backend)
    assert info.tolist() == [0] * 5 + [1, 1, 1, -1] and x.dtype == dtype
    assert np.isnan(x[5:]).all()
    assert_array_equal(x[1], x[1].conj().T)
    expected = scipys(f"solve_{time}_lyapunov", a[:5].astype(complex), q[:5].astype(complex))
    for found, wanted in zip(x, expected, strict=False):
        assert_near(found, wanted, 1e-11 + np.finfo(dtype).eps)


def test_a_hidden_jordan_block_on_the_boundary_fails():
    u = np.linalg.qr(normal(20, 3, 3)).Q
    for time, edge in ("continuous", 0), ("discrete", 1):
        a = u @ (np.eye(3, k=1) + edge * np.eye(3)) @ u.mT
        assert (lyapunov(time, a, np.eye(3)).info == 1).all()


@TIMES
def test_large_and_empty_equations(time):
    a, b, q, r = regulators(1, 40, 5)
    a /= 7
    assert_near(riccati(time, a, b, q, r).result, scipys(f"solve_{time}_are", a, b, q, r), 1e-8)
    assert_near(lyapunov(time, a, q).result, scipys(f"solve_{time}_lyapunov", a, q), 1e-9)
    a, b = a[:, :0, :0], b[:, :0]
    assert riccati(time, a, b, a, r).result.shape == lyapunov(time, a, a).result.shape == (1, 0, 0)


def test_mistakes_at_the_call():
    with pytest.raises(ValueError, match=r"b does not fit(?!.*vector)"):
        dl.solve_discrete_are(EYE, LAST.T, EYE, 1)
    with pytest.raises(ValueError, match="b has no columns"):
        dl.solve_discrete_are(EYE, LAST[:, :0], EYE, EYE[:0, :0])
    with pytest.raises(ValueError, match="method must be one of"):
        dl.solve_discrete_lyapunov(EYE, EYE, "schur")


@TIMES
@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_handler_catches_what_it_would_from_scipy(time, route):
    solve = getattr(scipy.linalg, f"solve_{time}_are")

    def cost(a, b, q, r):
        try:
            return np.trace(solve(a, b, q, r))
        except np.linalg.LinAlgError:
            return -1.0
        except ValueError:
            return -2.0

    operands = [x[[0, 6, 9, 10, 11]] for x in hard_regulators(time)]
    found = eager.vectorize(cost, signature="(n,n),(n,m),(n,n),(m,m)->()")(*operands, backend=route)
    assert_allclose(found, [cost(*(x[0] for x in operands)), -1, -2, -2, -2])


@TIMES
def test_the_derivative_of_a_generalized_equation(time):
    a, b, q, r = (x[0] for x in regulators(dtype="complex128"))
    e, s, solve = np.eye(4) + a.T / 8, b[::-1] / 8, getattr(eager, f"solve_{time}_are")

    def solution(t, **policy):
        return solve(a + t * e, b + t * s, q, r, e + t * a, s + t * b, **policy).real

    slope = eager.vectorize(lambda t: dl.jacobian(solution)(t), signature="()->(n,n)")
    ends = [solution(t, backend="lapack") for t in (-1e-6, 1e-6)]
    assert_near(slope(0.0, backend="lapack"), (ends[1] - ends[0]) / 2e-6, 1e-6)


def test_dimensions_in_xarray():
    operands, inputs = regulators(), {"u": ["thrust", "rudder"], "u_2": ["thrust", "rudder"]}
    dims = ["t i j", "t i u", "t i j", "t u u_2"]
    a, b, q, r = (xr.DataArray(x, dims=d.split()) for x, d in zip(operands, dims, strict=True))
    b, r = b.assign_coords(u=inputs["u"]), r.assign_coords(inputs)
    ij = {"dims": ("i", "j"), "backend": "lapack"}
    x = dlx.solve_discrete_are(a.T, b.T, q, r, rhs_dim="u", **ij)
    assert x.dims == ("t", "i", "j") and not x.coords
    assert_array_equal(x, riccati("discrete", *operands).result)
    with pytest.raises(ValueError, match="columns of r have the labels of its rows in another"):
        dlx.solve_discrete_are(a, b, q, r.isel(u=[1, 0], u_2=[1, 0]), rhs_dim="u", **ij)
    x = dlx.solve_continuous_lyapunov(a, q.isel(t=0), **ij)
    assert x.dims == ("t", "i", "j")
    assert_array_equal(x, lyapunov("continuous", operands[0], operands[2][0]).result)
    with pytest.raises(ValueError, match="rhs_dim"):
        dlx.solve_discrete_are(a, b, q, r, **ij)
