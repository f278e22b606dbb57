"""One row per way of calling a function, for the properties that all functions share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._ir.operations import OPERATIONS
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import Source
from tests.linalg.accuracy.running import run
from tests.linalg.accuracy.trials import label

#: Those that are one operation. The fits have tests of their own.
FUNCTIONS = sorted(set(dl.eager.__all__) & set(OPERATIONS))


@dataclass(frozen=True)
class Setting:
    m: int
    n: int
    dtype: str

    def __str__(self):
        return f"{self.m}x{self.n}-{self.dtype}"


#: Square operations take n x n. Both kinds of kernel are here: for one shape, and for any.
SETTINGS = (Setting(4, 3, "float32"), Setting(11, 9, "float64"), Setting(9, 10, "complex64"))


@dataclass(frozen=True)
class Operand:
    #: One letter per core axis, out of m, n, k = min(m, n) and r = 2.
    axes: str
    #: Makes matrices on which the function succeeds. Missing axes have length 1 for it.
    family: Callable = matrices.separated
    #: The part that is read: "lower", "upper" or "strict lower". None is everything.
    triangle: str | None = None
    #: If so, the imaginary part of the diagonal is not read, or must be 0 if all is read.
    hermitian: bool = False
    kind: str = "working"
    #: Values that spoil the matrix they belong to.
    non_finite: tuple = (np.nan, np.inf, -np.inf)
    #: The axes along which one of those spoils only its own line, so that it takes one in each.
    independent: tuple = ()

    def draw(self, rng, count, sizes, dtype):
        core = [sizes[axis] for axis in self.axes]
        dtype = {"working": dtype, "real": np.finfo(dtype).dtype, "index": np.int32}[self.kind]
        source = Source(rng, count, *[*core, 1, 1][:2], np.dtype(dtype))
        return self.family(source).reshape(count, *core).astype(dtype)

    def across(self, place):
        """The entry at this place, and those that it takes to spoil every other line."""
        return tuple(slice(None) if axis in self.independent else i for axis, i in enumerate(place))

    def is_read(self, core_shape):
        if self.triangle is None:
            return np.ones(core_shape, bool)
        lower = np.tri(*core_shape, -1 if "strict" in self.triangle else 0, dtype=bool)
        return lower if "lower" in self.triangle else lower.T


@dataclass(frozen=True)
class Band(Operand):
    """The diagonals of a matrix, of which so many lie above the main one: -1 for all."""

    above: int = 0

    def draw(self, rng, count, sizes, dtype):
        ab = super().draw(rng, count, sizes, dtype)
        ab[:, self.above] += 4 * sizes["m"]
        return ab

    def is_read(self, core_shape):
        rows = np.add.outer(*map(np.arange, core_shape)) - self.above % core_shape[0]
        return (rows >= 0) & (rows < core_shape[1])


@dataclass(frozen=True)
class Call:
    function: str
    operands: dict[str, Operand]
    options: dict = field(default_factory=dict)
    #: The operand in which a zero row and column j give the info code j + 1.
    breaks: str | None = None
    #: Whether the outputs stay valid with that code.
    allows_singular: bool = False
    #: Turns operands and options into positional and keyword arguments, where they differ.
    arrange: Callable = lambda **arguments: ((), arguments)
    #: Turns a setting into one that the function takes.
    adapt: Callable = lambda setting: setting
    #: Of the choices of shared operands, one in so many is tried, where each is slow to compile.
    sharing_stride: int = 1
    #: Where each kernel takes seconds to compile, the one setting that stands for all `SETTINGS`.
    only: Setting | None = None

    def __str__(self):
        return label(self.function, self.options | dict.fromkeys(list(self.operands)[1:], True))

    def draw(self, setting, count, seed=0):
        rng, setting = np.random.default_rng(seed), self.adapt(setting)
        setting = self.only if self.only and any(setting is x for x in SETTINGS) else setting
        sizes = {"m": setting.m, "n": setting.n, "k": min(setting.m, setting.n), "r": 2}
        return {
            name: operand.draw(rng, count, sizes, setting.dtype)
            for name, operand in self.operands.items()
        }

    def __call__(self, operands, module=dl, **policy):
        positional, keywords = self.arrange(**operands, **self.options)
        return getattr(module, self.function)(*positional, **keywords, **policy)

    def run(self, operands, backend):
        """Every output, and ``info`` last."""
        return run(
            lambda return_info, **blocks: self(blocks, backend=backend, return_info=return_info),
            **operands,
        )


def _uniform(low, high):
    return lambda source: source.rng.uniform(low, high, (source.count, source.m))


def _swaps(source):
    return source.rng.integers(np.arange(source.m), source.m, (source.count, source.m))


def _descending(source):
    return _uniform(0, 0.5)(source) + np.arange(source.m, 0, -1)


def _with_gaps(source):
    stack = matrices.gaussian(source)
    stack[range(source.count), source.rng.integers(1, source.m - 1, source.count)] = np.nan
    return stack


def _system(shift):
    return {"a": Operand("nn", _stable(shift)), "q": Operand("nn")}


def _stable(shift):
    return lambda source: matrices.gaussian(source) / (4 * source.n) - shift * np.eye(source.n)


def _hermitian(triangle, family=matrices.separated_hermitian):
    return Operand("nn", family, triangle, hermitian=True)


def _triangular(triangle):
    return Operand("nn", matrices.definite, triangle)


def _tolerance(low, high):
    return Operand("", _uniform(low, high), kind="real", non_finite=(np.nan,))


def _real_and_tall(setting):
    return Setting(2 * setting.m, setting.n, np.finfo(setting.dtype).dtype.name)


def _lu_pair(lu, piv, b, **options):
    return ((lu, piv), b), options


def _cholesky_pair(c, b, lower):
    return ((c, lower), b), {}


def _with_one_above(ab, b):
    return ((ab.shape[-2] - 2, 1), ab, b), {}


def _column_first(c, b):
    return (c, b), {}


def _decaying(source):
    return matrices.gaussian(source) / 8 + 4.0 ** (1 - np.arange(source.m))[:, None]


_A = {"a": Operand("mn")}
_SQUARE = {"a": Operand("nn", matrices.definite)}
_LOWER = {"a": _hermitian("lower")}
_DEFINITE = {"a": _hermitian("lower", matrices.definite)}
_B = {"b": Operand("nr", matrices.gaussian, independent=(1,))}
_OBSERVED = {"b": Operand("mr", matrices.gaussian, independent=(1,))}
_NAN = (np.nan,) * 3
_MEASURED = {"a": Operand("mn", non_finite=_NAN)}
_PIVOTED = {"lu": _SQUARE["a"], "piv": Operand("n", _swaps, kind="index", non_finite=())}
_FACTORS = {
    "U": Operand("mk", matrices.gaussian),
    "S": Operand("k", _descending, kind="real"),
    "Vh": Operand("kn", matrices.gaussian),
}
_COTANGENTS = {f"d{name}": operand for name, operand in _FACTORS.items()}
_WEIGHTS = Operand("m", _uniform(0.5, 2), kind="real")
_REGULATOR = {
    "a": Operand("nn", _stable(0.5)),
    "b": Operand("nr", matrices.gaussian),
    "q": _hermitian(None, matrices.definite),
    "r": Operand("rr", matrices.definite, hermitian=True),
}
_INFINITE = (np.inf, -np.inf)
_SINGULAR_IS_FINE = {"breaks": "a", "allows_singular": True}

CALLS = (
    Call("svd", _A),
    Call("svd", _A, {"full_matrices": False}),
    Call("svd", _LOWER, {"full_matrices": False, "hermitian": True}),
    Call("svdvals", _A),
    Call("svd_vjp", _FACTORS | _COTANGENTS),
    Call("lu_factor", _A, **_SINGULAR_IS_FINE),
    Call("lu_factor", _SQUARE, {"pivot": False}, breaks="a"),
    Call("lu", _A, **_SINGULAR_IS_FINE),
    Call("lu", _A, {"p_indices": True}, **_SINGULAR_IS_FINE),
    Call("lu_unpack", _PIVOTED),
    Call("cholesky", {"a": _hermitian("lower", matrices.definite)}, breaks="a"),
    Call("cholesky", {"a": _hermitian("upper", matrices.definite)}, {"upper": True}, breaks="a"),
    Call("det", _SQUARE, **_SINGULAR_IS_FINE),
    Call("slogdet", _SQUARE, **_SINGULAR_IS_FINE),
    Call("matrix_rank", _A | {"tol": _tolerance(0.1, 0.9), "rtol": _tolerance(0.1, 0.9)}),
    Call("matrix_rank", _LOWER, {"hermitian": True}),
    Call("solve", _SQUARE | _B, breaks="a"),
    Call("inv", _SQUARE, breaks="a"),
    Call("lu_solve", _PIVOTED | _B, breaks="lu", arrange=_lu_pair),
    Call(
        "cho_solve", {"c": _triangular("lower")} | _B, {"lower": True}, "c", arrange=_cholesky_pair
    ),
    Call("solve_triangular", {"a": _triangular("upper")} | _B, breaks="a"),
    Call(
        "solve_triangular",
        {"a": _triangular("strict lower")} | _B,
        {"trans": 1, "lower": True, "unit_diagonal": True},
    ),
    Call("lstsq", _A | _OBSERVED),
    Call("lstsq", _A | _OBSERVED | {"weights": _WEIGHTS}),
    Call(
        "lstsq",
        {
            "a": Operand("mn", non_finite=_INFINITE),
            "b": Operand("mr", _with_gaps, non_finite=_INFINITE, independent=(1,)),
            "weights": Operand("m", _WEIGHTS.family, kind="real", non_finite=(np.inf,)),
        },
        {"nan_policy": "omit"},
    ),
    Call("qr", _A),
    Call("eigh", _LOWER),
    Call(
        "eigh",
        {"a": _hermitian("upper"), "b": _hermitian("upper", matrices.definite)},
        {"UPLO": "U"},
        breaks="b",
    ),
    Call("eigvalsh", _LOWER),
    Call("eigvalsh", _LOWER | {"b": _hermitian("lower", matrices.definite)}, breaks="b"),
    Call("eig", {"a": Operand("nn")}),
    Call("eigvals", {"a": Operand("nn")}),
    Call("pinv", _A | {"rtol": _tolerance(0.1, 0.9)}),
    Call("pinv", _LOWER, {"hermitian": True}),
    Call("cond", _MEASURED),
    Call(
        "cond",
        {"a": Operand("nn", matrices.definite, non_finite=_NAN)},
        {"p": 1},
        **_SINGULAR_IS_FINE,
    ),
    Call("matrix_norm", _MEASURED),
    Call("matrix_norm", _MEASURED, {"ord": -np.inf}),
    Call("matrix_power", _SQUARE, {"n": 0}),
    Call("matrix_power", _SQUARE, {"n": -3}, breaks="a"),
    Call(
        "matmul",
        {
            "a": Operand("mn", non_finite=_NAN, independent=(0,)),
            "b": Operand("nr", matrices.gaussian, non_finite=_NAN, independent=(1,)),
        },
    ),
    Call("cho_factor", {"a": _hermitian("upper", matrices.definite)}, breaks="a"),
    Call("inv", _SQUARE | {"rcond": _tolerance(1e-6, 1e-5)}),
    Call("eigh", _LOWER, {"subset_by_index": (1, 2)}),
    Call(
        "regress",
        {
            "a": Operand("mn", non_finite=_INFINITE),
            "b": Operand("m", _with_gaps, non_finite=_INFINITE),
        },
        adapt=_real_and_tall,
    ),
    Call("expm", {"a": Operand("nn")}),
    Call("sqrtmh", _DEFINITE),
    Call("logmh", _DEFINITE),
    Call("powmh", _DEFINITE | {"t": Operand("", _uniform(-1, 1), kind="real")}),
    Call("polar", _A),
    Call("solve_continuous_lyapunov", _system(1), sharing_stride=2, only=SETTINGS[0]),
    Call("solve_discrete_lyapunov", _system(0), sharing_stride=2, only=SETTINGS[2]),
    Call("solve_continuous_are", _REGULATOR, sharing_stride=8, only=SETTINGS[0]),
    Call("solve_discrete_are", _REGULATOR, sharing_stride=8, only=SETTINGS[0]),
    Call(
        "solve_banded",
        {"ab": Band("mn", matrices.gaussian, "band", above=1)} | _B,
        arrange=_with_one_above,
    ),
    Call("solveh_banded", {"ab": Band("mn", matrices.gaussian, "band", above=-1)} | _B),
    Call("solve_toeplitz", {"c": Operand("n", _decaying)} | _B, arrange=_column_first),
    Call("schur", {"a": Operand("nn")}),
    Call("sqrtm", _SQUARE),
    Call("logm", _SQUARE),
    Call(
        "solve_sylvester",
        _SQUARE | {"b": Operand("rr", matrices.definite), "q": Operand("nr", matrices.gaussian)},
    ),
)


def for_calls(condition=lambda call: True):
    """Parametrize a test over the rows that meet the condition."""
    return pytest.mark.parametrize("call", list(filter(condition, CALLS)), ids=str)


for_settings = pytest.mark.parametrize("setting", SETTINGS, ids=str)
for_all_kernels = pytest.mark.parametrize(
    ("call", "setting"),
    [(call, setting) for call in CALLS for setting in SETTINGS if call.only in (None, setting)],
    ids=str,
)
