"""Each rule against differences, once and twice."""

import numpy as np
import pytest
import scipy.special

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._api.results import unpacked
from dasklinalg._frontend.derivatives.rules import CALL_RULES, FORMULAS, STEP_RULES
from dasklinalg._frontend.tracers.elementwise import ldexp, over_real, times_real
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.kinds import KINDS
from dasklinalg._ir.operations import OPERATIONS
from tests.frontend.oracle import draw
from tests.linalg.accuracy.calls import CALLS, Call, Operand, Setting
from tests.linalg.accuracy.matrices import definite
from tests.linalg.fits.differences import assert_as_differences, flat

NAMES = {"np": np, "dl": dl, "sp": scipy.special}
NAMES |= {f.__name__: f for f in (ldexp, over_real, times_real, largest_part)}


def along_a_line(text, **starts):
    function = eval(f"lambda {', '.join(starts)}: ({text},)", NAMES)
    lines = [
        (x, draw(np.shape(x), np.result_type(x), i + 7)) for i, x in enumerate(starts.values())
    ]
    return lambda t: flat(*function(*(x + t * d for x, d in lines)))


def test_every_kind_and_every_operation_has_a_rule():
    whole = """less less_equal equal not_equal isnan isfinite bitwise_and bitwise_or bitwise_xor
        invert left_shift right_shift argmax argmin argsort call loop branch callback pick
        tangent_error"""
    kinds = {name for name, kind in KINDS.items() if kind.family != "source"}
    assert kinds - STEP_RULES.keys() == set(whole.split())
    inner = {"scaled_qr", "scaled_svd", "project", "levinson"}
    inner |= {"schur_form", "reorder_schur", "triangular_sylvester", "triangular_root"}
    assert OPERATIONS.keys() - CALL_RULES.keys() - FORMULAS.keys() == {"matrix_rank", *inner}


OF_ANY_NUMBERS = """
    x + y, x - y, x * y, x / y, -x, 2 / x, x**3, x**-2, x**y, 2.5**x, x**1.7, np.sqrt(x), abs(x)
    np.exp(x), np.expm1(x), np.log(x), np.log2(x), np.log10(x), np.log1p(x), np.sign(x) * y
    np.sin(x), np.cos(x), np.tan(x), np.tanh(x), np.arcsin(x), np.arccos(x), np.arctan(x)
    np.sinh(x), np.cosh(x), np.arcsinh(x), np.arctanh(x), np.arccosh(x + 2), np.angle(x + 1j * y)
    x.conj() * y, x.real * y.imag, x.astype(complex), np.where(x.real > 0.5, x * x, 1)
    x[1:, ::-2], x.T, x.diagonal(), x.reshape(-1), np.broadcast_to(x[0], (2, 4)), np.vstack([x, y])
    x.sum(), x.sum(0), x.prod(), x.prod(1), x.cumsum(1), x.cumprod(), x @ y.T, x[y.real.argmax(0)]
    np.sort(x), largest_part(x), times_real(x, y.real), over_real(x, y.real), ldexp(x, 3)
    np.linalg.norm(x), np.linalg.norm(x, 3, axis=1), x.std(), np.cov(x), np.polyval(x[0], y)
"""
OF_REALS = """
    x % y, x // y + np.floor(x) + np.rint(x), np.copysign(x, y - 0.5), np.hypot(x, y), np.cbrt(-x)
    np.maximum(x, y), np.minimum(x, 0.5), np.clip(x, 0.3, y), np.arctan2(x, -y), np.fmod(x, y)
    x.max(), x.min(0), np.median(x), np.quantile(x, 0.3, 1), np.ptp(x), np.logaddexp(x, y)
    np.interp(y[0], np.sort(x[0]), x[1]), np.convolve(x[0], y[0]), np.gradient(x[0])
    np.bincount([2, 0, 2, 1], x[0] * y[0]), np.histogram(np.arange(4.0), 2, weights=x[0] ** 2)[0]
    x[x > 0.5].mean(), np.polyfit(x[0], y[0], 1), sp.logit(x), sp.gamma(x)
    np.interp(x.cumsum(), x.cumsum()[y.ravel() > 0.5], y.ravel()[y.ravel() > 0.5])
"""
#: The library's formulas change at these points, where the functions themselves are smooth.
AT_SEAMS = """
    np.sinh(z), np.cosh(z), np.tanh(z), np.arcsinh(z), np.arctanh(z / 8), np.sinc(z), np.expm1(z)
    sp.erf(z), sp.erfc(z), sp.ndtr(z), sp.expit(z), sp.xlogy(z, 3 + z / 2), np.logaddexp(z, z[0])
    sp.gamma(z + 2.5), sp.gammaln(z + 2.5), sp.gammaln(z + 9), sp.logit(z / 10 + 0.5)
    z.prod(), z.cumprod(), z[1:].prod(), np.sinc(z + 1e-16), 1 / (1 + np.exp(z - 800)), z**2.0
    1 / (1 + np.exp(z + 800)), np.sqrt(np.arange(2) * (z[0] + 1)), np.arange(2.0) ** (z[0] + 2.5)
"""


def positive(dtype, seed):
    x = np.random.default_rng(seed).uniform(0.2, 0.8, (2, 3, 4))
    return x[0] + 1j * x[1] if dtype == "complex" else x[0]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [(line.strip(), "complex") for line in OF_ANY_NUMBERS.strip().splitlines()]
    + [(line.strip(), "real") for line in (OF_ANY_NUMBERS + OF_REALS).splitlines() if line.strip()],
)
def test_steps(text, dtype):
    function = along_a_line(text, x=positive(dtype, 1), y=positive(dtype, 2))
    assert_as_differences(function, step=3e-4)


@pytest.mark.parametrize("text", [line.strip() for line in AT_SEAMS.strip().splitlines()])
def test_where_a_formula_changes(text):
    assert_as_differences(along_a_line(text, z=np.array([0, -0.0, 0.5, -0.5, 1, -1, 2, -2])))


def test_selections_in_long_lines():
    # So far apart that no difference changes their order.
    x = np.random.default_rng(0).permutation(1620).reshape(2, 810) * 0.1
    text = "np.median(x), np.quantile(x, [0.3, 1], 1), np.partition(x[0], 50)[40:60]"
    assert_as_differences(along_a_line(text, x=x), step=3e-4)


MORE_CALLS = [
    Call("qr", {"a": Operand("mn")}, {"mode": "r"}),
    Call("qr", {"a": Operand("mn")}, {"pivoting": True}),
    *(
        Call("solve", {"a": Operand("nn", definite), "b": Operand("nr")}, options)
        for options in ({"assume_a": "pos"}, {"assume_a": "tridiagonal", "transposed": True})
    ),
    Call("lu", {"a": Operand("mn")}, {"permute_l": True}),
    Call("pinv", {"a": Operand("mn")}),
    Call("polar", {"a": Operand("mn")}, {"side": "left"}),
    Call("polar", {"a": Operand("nn")}),
    Call("matrix_norm", {"a": Operand("mn")}, {"ord": "nuc"}),
    Call("lstsq", {"a": Operand("mn"), "b": Operand("mr")}, {"rcond": 0.5}),
]


@pytest.mark.parametrize(
    "setting", [Setting(4, 3, "float64"), Setting(3, 4, "complex128")], ids=str
)
@pytest.mark.parametrize(
    "call",
    [x for x in (*CALLS, *MORE_CALLS) if x.function not in ("matrix_rank", "schur")],
    ids=str,
)
def test_operations(call, setting):
    starts = {name: x[0] for name, x in call.draw(setting, 1).items()}
    slopes = {
        name: draw(x.shape, x.dtype, i) * 0.1
        for i, (name, x) in enumerate(starts.items())
        if x.dtype.kind != "i" and name != "rcond"
    }

    for name, operand in call.operands.items():
        if operand.hermitian and operand.triangle is None:
            slopes[name] = slopes[name] + slopes[name].conj().T

    def function(t):
        moved = {name: starts[name] + t * slope for name, slope in slopes.items()}
        return flat(*unpacked(call(starts | moved)))

    # A gap in a wide design leaves a singular value of zero, which has only a first derivative.
    has_zero = "nan_policy" in call.options and setting.m < setting.n
    assert_as_differences(function, orders=2 - has_zero, step=2e-3)


def test_the_one_further_column_of_a_complete_qr():
    assert_as_differences(along_a_line("*dl.qr(a, 'complete')", a=draw((4, 3), float)))


TURN = np.linalg.qr(draw((3, 3), float))[0]


@pytest.mark.parametrize("values", [(1, 1, 1), (2, 2, 5), (1, 1 + 1e-13, 3)], ids=str)
@pytest.mark.parametrize(
    "text",
    [
        "dl.sqrtmh(a)",
        "dl.logmh(a)",
        "dl.sqrtm(a), dl.logm(a)",
        "dl.powmh(a, -0.3 * a[0, 0])",
        "dl.expm(a / 4)",
        "*dl.polar(a)",
        "dl.pinv(a)",
        "dl.pinv(a, 1e-9)",
        "dl.cholesky(a)",
        "dl.det(a)",
        "dl.lstsq(a, a[0]).x",
    ],
)
def test_repeated_eigenvalues(text, values):
    # The formula for a cut-off goes through the singular vectors, whose derivatives do not exist.
    orders = 1 if "1e-9" in text else 2
    assert_as_differences(along_a_line(text, a=TURN * values @ TURN.T), orders)


@pytest.mark.parametrize(
    "text",
    [
        "np.exp(dl.eigvalsh(a)).sum()",
        "dl.svdvals(a).prod()",
        "dl.matrix_norm(a, ord='nuc')",
        "dl.eigh(a)[1][:, 2]",
        "dl.svd(a).Vh[0]",
        "dl.eigvals(a).prod()",
    ],
)
def test_what_has_a_derivative_beside_repeated_values(text):
    assert_as_differences(along_a_line(text, a=TURN * [2, 2, 5] @ TURN.T), orders=1)


def test_a_vector_of_a_repeated_value_has_nan():
    slopes = dl.jacobian(lambda a: dl.eigh(a)[1])(TURN * [2, 2, 5] @ TURN.T)[..., 1, 0]
    np.testing.assert_array_equal(np.isnan(slopes), [[True, True, False]] * 3)


@pytest.mark.parametrize(
    "text",
    [
        "dl.det(a @ a.T + b - np.diag(np.diag(b)) * 2 - b.T)",
        "dl.pinv(a @ a.T), dl.pinv(a[[0, 1, 2, 0]] @ a.T)",
        "dl.lstsq(a @ a.T, a[:, 0] ** 2).x",
        "dl.powmh(a @ a.T, 2.0)",
    ],
)
def test_singular_matrices(text):
    assert_as_differences(along_a_line(text, a=draw((3, 2), float), b=np.zeros((3, 3))), orders=1)


def test_the_units_of_a_column_do_not_spoil_a_fit():
    units = np.array([1e-5, 1, 1e5])

    def function(t):
        a = (draw((9, 3), float) + t * draw((9, 3), float, 1)) * units
        return np.linalg.lstsq(a, np.arange(9.0))[0] * units

    assert_as_differences(function)


def test_a_kink_has_the_slope_from_the_right():
    kinks = eager.vectorize(
        dl.jacobian(lambda x: np.array([abs(x), np.maximum(x, 0), np.minimum(x, 0)])),
        signature="()->(k)",
    )
    np.testing.assert_array_equal(kinks(0.0, backend="lapack"), [1, 1, 0])
