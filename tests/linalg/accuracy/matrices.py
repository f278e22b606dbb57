"""Families of test matrices: the types of LAPACK's test suite, and awkward ones beyond them.

A family maps a `Source` to a stack in double precision, which `mix` rounds to the source's dtype.
"""

from dataclasses import dataclass, replace

import numpy as np

DTYPES = tuple(map(np.dtype, ["float32", "float64", "complex64", "complex128"]))


@dataclass(frozen=True)
class Source:
    """Random numbers for ``count`` matrices of m x n."""

    rng: np.random.Generator
    count: int
    m: int
    n: int
    dtype: np.dtype

    @property
    def k(self):
        return min(self.m, self.n)

    @property
    def ulp(self):
        return float(np.finfo(self.dtype).eps)

    @property
    def tiny(self):
        return float(np.finfo(self.dtype).tiny)

    @property
    def huge(self):
        return float(np.finfo(self.dtype).max)

    def shaped(self, m, n):
        return replace(self, m=m, n=n)

    def entries(self, draw):
        """A stack from ``draw(shape)``, with an imaginary part if the dtype has one."""
        shape = (self.count, self.m, self.n)
        return draw(shape) + (1j * draw(shape) if self.dtype.kind == "c" else 0.0)

    def signs(self):
        return self.rng.choice([-1.0, 1.0], (self.count, self.k))


def mix(families, source):
    """A stack with the families in equal shares and random order, and each matrix's family."""
    names = np.array(list(families))
    chosen = source.rng.permutation(np.arange(source.count) % len(names))
    stack = np.empty((source.count, source.m, source.n), source.dtype)
    for index, family in enumerate(families.values()):
        members = chosen == index
        stack[members] = family(replace(source, count=int(members.sum())))
    return stack, names[chosen]


def adjoint(a):
    return a.conj().mT


def gaussian(source):
    return source.entries(source.rng.standard_normal)


def _phases(source):
    return np.sign(gaussian(source.shaped(1, source.k)))


def _orthonormal_columns(source, rows):
    return np.linalg.qr(gaussian(source.shaped(rows, source.k)))[0] * _phases(source)


# Spectra: k values for each matrix, of which the largest is 1.


def _geometric(condition):
    return lambda source: np.geomspace(1, 1 / condition(source.ulp), source.k)


_benign = _geometric(lambda ulp: 2)
_poor = _geometric(lambda ulp: np.sqrt(0.1 / ulp))
_worst = _geometric(lambda ulp: 0.1 / ulp)
_down_to_ulp = _geometric(lambda ulp: 1 / ulp)


def _even(source):
    return np.linspace(1, source.ulp, source.k)


def _separated(source):
    return np.linspace(1, 1 / source.k, source.k)


def _clustered(source):
    return np.where(np.arange(source.k) == 0, 1, source.ulp)


def _repeated(source):
    return np.where(np.arange(source.k) < (source.k + 1) // 2, 1, 0.5)


def _nearly_repeated(source):
    return 1 - 3 * source.ulp * np.arange(source.k)


def _half_zero(source):
    return _benign(source) * (np.arange(source.k) < (source.k + 1) // 2)


def _signed(spectrum):
    return lambda source: spectrum(source) * source.signs()


# Matrices with a given spectrum.


def _diagonal(spectrum):
    def family(source):
        stack = np.zeros((source.count, source.m, source.n))
        stack[:, range(source.k), range(source.k)] = spectrum(source)
        return stack

    return family


def _dense(spectrum):
    def family(source):
        left, right = (_orthonormal_columns(source, rows) for rows in (source.m, source.n))
        return left * spectrum(source)[..., None, :] @ adjoint(right)

    return family


def _dense_hermitian(spectrum):
    def family(source):
        vectors = _orthonormal_columns(source, source.n)
        return hermitian_from_lower(vectors * spectrum(source)[..., None, :] @ adjoint(vectors))

    return family


dense = _dense(_benign)
separated = _dense(_separated)
definite = _dense_hermitian(_benign)
separated_hermitian = _dense_hermitian(_signed(_separated))


def hermitian_from_lower(a):
    below = np.tril(a, -1)
    return below + adjoint(below) + a.real * np.eye(a.shape[-1], dtype=a.real.dtype)


def _hermitian(family):
    return lambda source: hermitian_from_lower(family(source))


def _triangular(family):
    """The upper triangular matrices with the singular values of ``family``."""
    return lambda source: np.linalg.qr(family(source), "complete")[1]


def _transposed(family):
    return lambda source: family(source.shaped(source.n, source.m)).mT


def _scaled(family, factor):
    return lambda source: family(source) * factor(source)


def _extremes(name, family, small=lambda source: 0.25 * source.tiny / source.ulp, large=None):
    return {
        f"tiny {name}": _scaled(family, small),
        f"huge {name}": _scaled(family, large or (lambda source: 1 / small(source))),
    }


def _root_extremes(name, family):
    return _extremes(name, family, lambda s: np.sqrt(s.tiny), lambda s: np.sqrt(s.huge))


def _subnormal(family):
    return _scaled(family, lambda source: source.tiny / 64)


def _without_columns(columns):
    def family(source):
        stack = dense(source)
        stack[..., columns(source.n)] = 0
        return stack

    return family


def _without_row_and_column(place):
    def family(source):
        stack = definite(source)
        stack[:, place(source.n), :] = stack[:, :, place(source.n)] = 0
        return stack

    return family


_zero = _diagonal(lambda source: 0)
_identity = _diagonal(lambda source: 1)


def _banded(source):
    return np.triu(np.tril(gaussian(source), 2), -2)


def _grades(source, length):
    """Falling or rising by a factor of 1 / ulp."""
    falling = np.geomspace(1, source.ulp, length)
    return np.where(source.rng.random((source.count, 1)) < 0.5, falling, falling[::-1])


def _graded_rows(source):
    return gaussian(source) * _grades(source, source.m)[:, :, None]


def _graded_both_ways(family):
    def graded(source):
        grades = _grades(source, source.n)
        return family(source) * (grades[:, :, None] * grades[:, None, :])

    return graded


def small_integers(source):
    return source.entries(lambda shape: source.rng.choice([-2.0, -1, 0, 0, 0, 1, 2], shape))


def _integer_gram(source):
    factor = small_integers(source)
    return factor @ adjoint(factor) + np.eye(source.n)


def _permutation(source):
    return _identity(source)[:, source.rng.permutation(source.m)]


def _jordan(eigenvalue):
    return lambda source: eigenvalue * _identity(source) + np.eye(source.m, source.n, 1)


def _wilkinson(source):
    """Tridiagonal, with pairs of eigenvalues that agree to many digits."""
    diagonal = _diagonal(lambda source: np.abs(np.arange(source.k) - (source.k - 1) / 2))
    return diagonal(source) + np.eye(source.m, source.n, 1) + np.eye(source.m, source.n, -1)


def _bidiagonal_with_zeros(source):
    kept = _diagonal(lambda source: source.signs() > 0)(source) + np.eye(source.m, source.n, 1)
    return gaussian(source) * kept


def _hollow_tridiagonal(source):
    return hermitian_from_lower(gaussian(source) * np.eye(source.n, k=-1))


def _rank_one(source):
    return gaussian(source.shaped(source.m, 1)) * gaussian(source.shaped(1, source.n))


def _constant(source):
    return gaussian(source.shaped(1, 1)) * np.ones((source.m, source.n))


def _repeated_columns(source):
    return gaussian(source)[..., np.arange(source.n) // 2]


def _wide_ranging(source):
    """The squares of the smallest entries vanish beside those of the largest."""
    reach = int(0.45 * np.finfo(source.dtype).maxexp)
    stack = gaussian(source)
    return stack * 2.0 ** source.rng.integers(-reach, reach, stack.shape)


def _negligible_columns(source):
    """Half of the columns lie where their squares are subnormal."""
    scales = np.where(np.arange(source.n) % 2, np.sqrt(source.tiny) / 256, 1)
    return gaussian(source) * scales


def _negative_diagonal_entry(source):
    stack = definite(source)
    place = source.rng.integers(source.n, size=source.count)
    stack[range(source.count), place, place] *= -1
    return stack


def _dominant(source):
    """Safe to factorize without pivoting."""
    return gaussian(source) + 4 * max(source.m, source.n) * _identity(source)


@dataclass(frozen=True)
class Catalogue:
    """The families for one kind of problem."""

    standard: dict
    awkward: dict

    def without(self, *names):
        def kept(families):
            return {name: family for name, family in families.items() if name not in names}

        return Catalogue(kept(self.standard), kept(self.awkward))

    def map(self, change):
        def changed(families):
            return {name: change(family) for name, family in families.items()}

        return Catalogue(changed(self.standard), changed(self.awkward))


_MODERATE = {
    "small integers": small_integers,
    "permutation": _permutation,
    "repeated values": _dense(_repeated),
    "nearly repeated values": _dense(_nearly_repeated),
    "nilpotent": _jordan(0),
    "Jordan block": _jordan(1),
    "Wilkinson": _wilkinson,
    "bidiagonal with zeros": _bidiagonal_with_zeros,
    "rank one": _rank_one,
    "constant": _constant,
    "repeated columns": _repeated_columns,
}
_BADLY_SCALED = {
    "graded rows": _graded_rows,
    "graded columns": _transposed(_graded_rows),
    "wide-ranging": _wide_ranging,
    "negligible columns": _negligible_columns,
    "negligible rows": _transposed(_negligible_columns),
}
_AWKWARD = _MODERATE | _BADLY_SCALED | {"subnormal": _subnormal(dense)}

_WELL_CONDITIONED = {
    "diagonal": _diagonal(_signed(_benign)),
    "upper": _triangular(dense),
    "lower": _transposed(_triangular(dense)),
    "dense": dense,
}
_FULL_RANK = {
    **_WELL_CONDITIONED,
    "ill-conditioned": _dense(_poor),
    "nearly singular": _dense(_worst),
    **_extremes("dense", dense),
}
_ZERO_COLUMNS = {
    "first column zero": _without_columns(lambda n: 0),
    "last column zero": _without_columns(lambda n: n - 1),
    "trailing half zero": _without_columns(lambda n: slice(n // 2, n)),
}
_SVD_TYPES = {
    "zero": _zero,
    "identity": _identity,
    "even": _dense(_even),
    **_extremes("even", _dense(_even), lambda s: s.tiny / s.ulp, lambda s: s.huge * s.ulp),
}

#: The types for LU, QR and the SVD together.
GENERAL = Catalogue(_FULL_RANK | _ZERO_COLUMNS | _SVD_TYPES, _AWKWARD)

#: Near unit scale, so that powers neither overflow nor underflow.
MODERATE = Catalogue(_WELL_CONDITIONED, _MODERATE)

#: Balancing voids the normwise backward error of a general eigensolver on badly scaled matrices.
BALANCED = GENERAL.without(*_BADLY_SCALED)

UPPER_TRIANGULAR = Catalogue(_FULL_RANK, {"subnormal": _subnormal(dense)}).map(_triangular)

UNIT_TRIANGULAR = Catalogue(
    {"dense": _triangular(dense), "identity": _identity}, {"Jordan block": _jordan(1)}
)

DOMINANT = Catalogue(
    {"diagonal": _WELL_CONDITIONED["diagonal"], "dominant": _dominant}
    | _extremes("dominant", _dominant),
    {"subnormal": _subnormal(_dominant)},
)

SEPARATED = Catalogue({"separated": separated} | _extremes("separated", separated), {})

LEAST_SQUARES = Catalogue(
    {
        "full rank": dense,
        "deficient": _dense(_half_zero),
        **_extremes("full rank", dense),
        **_extremes("deficient", _dense(_half_zero)),
    },
    _AWKWARD | _ZERO_COLUMNS | {"zero": _zero, "ill-conditioned": _dense(_poor)},
)

DEFINITE = Catalogue(
    {
        "diagonal": _diagonal(_benign),
        "dense": definite,
        "ill-conditioned": _dense_hermitian(_poor),
        "nearly singular": _dense_hermitian(_worst),
        **_extremes("dense", definite),
    },
    {
        "graded": _graded_both_ways(definite),
        "integer Gram": _integer_gram,
        "repeated values": _dense_hermitian(_repeated),
        "subnormal": _subnormal(definite),
    },
)

#: Each of the additions fails at its first diagonal entry that is not positive.
DEFINITE_OR_NOT = Catalogue(
    {
        **DEFINITE.standard,
        "first row zero": _without_row_and_column(lambda n: 0),
        "middle row zero": _without_row_and_column(lambda n: n // 2),
        "last row zero": _without_row_and_column(lambda n: n - 1),
    },
    DEFINITE.awkward | {"negative entry": _negative_diagonal_entry},
)

_SIGNED_SPECTRA = {
    "even": _signed(_even),
    "geometric": _signed(_down_to_ulp),
    "clustered": _signed(_clustered),
}

HERMITIAN = Catalogue(
    {
        "zero": _zero,
        "identity": _identity,
        **{f"{name} diagonal": _diagonal(values) for name, values in _SIGNED_SPECTRA.items()},
        **{f"{name} dense": _dense_hermitian(values) for name, values in _SIGNED_SPECTRA.items()},
        "random": _hermitian(gaussian),
        "banded": _hermitian(_banded),
        **_root_extremes("diagonal", _diagonal(_SIGNED_SPECTRA["even"])),
        **_root_extremes("dense", _dense_hermitian(_SIGNED_SPECTRA["even"])),
        **_root_extremes("random", _hermitian(gaussian)),
        **_root_extremes("banded", _hermitian(_banded)),
    },
    {
        "graded": _graded_both_ways(_hermitian(gaussian)),
        "small integers": _hermitian(small_integers),
        "repeated values": _dense_hermitian(_signed(_repeated)),
        "nearly repeated values": _dense_hermitian(_nearly_repeated),
        "semidefinite": _dense_hermitian(_half_zero),
        "Wilkinson": _wilkinson,
        "hollow tridiagonal": _hollow_tridiagonal,
        "constant": _hermitian(_constant),
        "wide-ranging": _hermitian(_wide_ranging),
        "negligible columns": _hermitian(_negligible_columns),
        "subnormal": _subnormal(separated_hermitian),
        **_extremes("separated", separated_hermitian),
    },
)
