"""Elementary functions in ulps, over their whole range, against a wider precision."""

import mpmath
import numpy as np
import pytest
import scipy.special

from dasklinalg import eager
from tests.frontend.oracle import as_list
from tests.platforms import skip_without_wider_type

UNARY = "sqrt exp expm1 log log1p log2 log10 sin cos tan tanh arcsin arccos arctan".split()  # noqa: SIM905
COMPOSED = "sinh cosh arcsinh arccosh arctanh".split()  # noqa: SIM905
COUNT = 40_000


def arguments(dtype, seed=0):
    """Of every magnitude, of ordinary ones, and beside the places where digits cancel."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    signs = rng.choice([-1, 1], COUNT)
    small = signs * 2 ** rng.uniform(-limits.nmant, 0, COUNT)
    groups = [
        signs * 2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1e-6, COUNT),
        signs * 2 ** rng.uniform(-10, 14, COUNT),
        rng.uniform(-1, 1, COUNT) * np.log(2) * (limits.maxexp + limits.nmant),
        rng.uniform(-4, 4, COUNT),
        rng.uniform(-1, 1, COUNT),
        1 + small,
        small - 1,
        np.pi / 2 * rng.integers(-20_000, 20_000, COUNT),
        [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal],
    ]
    return rng.permutation(np.concatenate(groups).astype(dtype))


def worst_ulps(function, *operands):
    """Of a complex result, in ulps of its magnitude. NaN, Inf and signed zeros must be NumPy's."""
    skip_without_wider_type(operands[0].dtype)
    signature = ",".join(["()"] * len(operands)) + "->()"
    (found,) = as_list(eager.vectorize(function, signature=signature)(*operands, backend="simd"))
    wider = np.result_type(found, np.longdouble)
    with np.errstate(all="ignore"):
        exact = function(*(operand.astype(wider) for operand in operands))
        if function is np.log1p and found.dtype.kind == "c":
            # NumPy's own loses the real part of a small argument, in any precision.
            z = operands[0].astype(wider)
            near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
            exact.real = np.where(abs(z) < 0.5, near, exact.real)
        rounded, numpys = exact.astype(found.dtype), function(*operands)
        # Where NumPy's own answer is what was asked for, so is its error.
        is_numpys = (found == numpys) | np.isnan(found) & np.isnan(numpys)
        errors = abs(found - exact) / np.spacing(
            np.minimum(abs(rounded), np.finfo(found.dtype).max / 2)
        )
    is_zero = (exact == 0) & (found.dtype.kind == "f")
    assert (np.signbit(found.real) == np.signbit(exact.real))[is_zero].all()
    return np.nan_to_num(errors, nan=np.inf)[~is_numpys & (found != rounded)].max(initial=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", [*UNARY, *COMPOSED, "cbrt", "exp2", "arctan2", "hypot", "power", "remainder", "fmod"]
)
def test_real_functions_are_within_four_ulps(name, dtype):
    ufunc = getattr(np, name)
    assert worst_ulps(ufunc, *(arguments(dtype, seed) for seed in range(ufunc.nin))) <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_near_the_ends_of_the_range(dtype):
    rng, x = np.random.default_rng(0), abs(arguments(dtype))
    with np.errstate(all="ignore"):
        y = (rng.uniform(-1, 1, len(x)) * np.finfo(dtype).maxexp / np.log2(x)).astype(dtype)
    assert worst_ulps(np.power, x, y) <= 4
    for exponent in -2, 3, 4:
        assert worst_ulps(lambda x, n=exponent: x**n, x) <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_half_powers_are_as_close_as_other_powers(dtype):
    for exponent in 1.5, 2.5, 3.5:
        assert worst_ulps(lambda x, y=exponent: np.power(x, y), arguments(dtype)) <= 1.5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", [*UNARY, "sign"])
def test_complex_functions_are_within_four_ulps(name, dtype):
    z = np.empty(len(arguments(dtype)), np.result_type(dtype, 1j))
    z.real, z.imag = arguments(dtype), arguments(dtype, seed=1)
    assert worst_ulps(getattr(np, name), z[:100_000]) <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exact_answers_are_exact(dtype):
    @eager.vectorize(signature="(),()->(),(),()")
    def exact(x, k):
        return np.log10(x), np.log2(2**k), 10**k

    k = np.arange(11, dtype=dtype)
    x = (10 ** np.arange(11)).astype(dtype)
    np.testing.assert_array_equal(exact(x, k, backend="simd"), [k, k, x])


@pytest.mark.parametrize("name", COMPOSED)
def test_complex_hyperbolic_functions_are_within_four_ulps(name):
    z = np.empty(20_000, complex)
    z.real, z.imag = arguments("f8")[: len(z)], arguments("f8", seed=1)[: len(z)]
    assert worst_ulps(getattr(np, name), z) <= 4


def log_of_gamma(x):
    return mpmath.loggamma(x).real


@pytest.mark.parametrize(
    ("name", "exact", "low", "high", "most_ulps"),
    [
        ("erf", mpmath.erf, -6, 6, 4),
        ("erfc", mpmath.erfc, -6, 27, 6),
        ("ndtr", mpmath.ncdf, -38, 8, 6),
        ("expit", mpmath.sigmoid, -700, 40, 4),
        ("logit", lambda p: mpmath.log(p / (1 - p)), 0, 1, 4),
        ("gammaln", log_of_gamma, 0, 1000, 6),
        ("gamma", mpmath.gamma, -170, 171, 6),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_special_functions_keep_their_digits(name, exact, low, high, most_ulps):
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.uniform(low, high, (2, 300)) * [[1], [0.02]], arguments("f8")[None, :300]]
    )
    x = x[(low < x) & (x < high) & (abs(x) > 1e-300) & (x != np.rint(x))]
    found = eager.vectorize(getattr(scipy.special, name), signature="()->()")(x, backend="simd")
    with mpmath.workdps(40):
        errors = [abs(exact(mpmath.mpf(a)) - mpmath.mpf(y)) for a, y in zip(x, found, strict=True)]
    assert (np.array(errors, float) / np.spacing(abs(found))).max() <= most_ulps


@pytest.mark.parametrize("function", [np.log, np.log1p])
def test_the_logarithm_of_nan_has_the_same_bits_beside_a_negative_number(function):
    compiled = eager.vectorize(function, signature="()->()")
    usual, unusual = (
        compiled(np.tile([np.nan, other, -np.nan, other], 8), backend="simd")[::2]
        for other in (2.0, -2.0)
    )
    assert usual.tobytes() == unusual.tobytes()
