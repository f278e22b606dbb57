"""The Schur decomposition, and the functions and the equation that are built on it."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices, references
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, diagonal, double, everywhere, norm


def is_in_schur_form(t):
    """Triangular, but for the standardized blocks of a real matrix."""
    if t.dtype.kind == "c":
        return everywhere(np.tril(t, -1) == 0)
    above, below = (np.diagonal(t, k, -2, -1) for k in (1, -1))
    is_standard = (np.diff(diagonal(t)) == 0) & (np.sign(above) == -np.sign(below))
    overlap = (below[..., 1:] != 0) & (below[..., :-1] != 0)
    return everywhere(np.tril(t, -2) == 0) & (is_standard | (below == 0)).all(-1) & ~overlap.any(-1)


def schur(bench, output="real", sort=None):
    """The tests of LAPACK's drves. A subnormal block can round to one that is not standard."""
    # LAPACK may refuse to swap blocks whose entries span the whole range.
    a = bench.draw(matrices.GENERAL.without("wide-ranging") if sort else matrices.GENERAL)
    t, z, *sdim, info = bench.run(dl.schur, a, output, sort=sort)
    scaled, unit = Scaled(a), bench.n * bench.ulp
    error = norm(bench.residual(scaled.values, z, scaled.alike(t), adjoint(z)))
    verdicts = {
        "reconstruction": error / scaled.norm / unit,
        "orthogonality": bench.orthogonality(z),
        "form": is_in_schur_form(t) | (bench.families == "subnormal"),
        "info is 0": info == 0,
    }
    if sort:
        # A swap may move a block's eigenvalues across the axis, by as much as a double one moves.
        real = scaled.alike(diagonal(t).real, core=1) / scaled.norm[:, None]
        is_first = np.arange(bench.n) < sdim[0][..., None]
        verdicts["order"] = (np.where(is_first, real, -real) <= unit**0.5).all(-1)
    return verdicts


def _off_the_cut(family):
    """Shifted by its norm, so that every eigenvalue has a positive real part."""

    def shifted(source):
        a = family(source)
        shift = 1.01 * np.linalg.svdvals(a)[:, :1, None] + 0.01
        return a + shift * np.eye(source.n)

    return shifted


def _turning(source):
    """With eigenvalues all round the plane, but for the negative axis."""
    a = matrices.gaussian(source)
    skew = a - adjoint(a)
    angles = np.maximum(np.linalg.svdvals(skew)[:, :1, None], 1e-3)
    return references.exponential(2.8 * skew / angles + 0.02 * a / source.n)


_SHIFTED = matrices.MODERATE.map(_off_the_cut)
_WITH_A_LOGARITHM = matrices.Catalogue(
    _SHIFTED.standard | {"turning": _turning, "definite": matrices.definite}, _SHIFTED.awkward
)
_WITH_A_ROOT = matrices.Catalogue(
    matrices.DEFINITE.standard | _WITH_A_LOGARITHM.standard,
    matrices.DEFINITE.awkward | _WITH_A_LOGARITHM.awkward,
)


def sqrtm(bench):
    a = bench.draw(_WITH_A_ROOT)
    root, info = bench.run(dl.sqrtm, a)
    scaled, unit = Scaled(a), bench.n * bench.ulp
    root = scaled.alike(root, power=0.5)
    size = np.maximum(norm(root) ** 2, scaled.norm)
    leftmost = np.linalg.eigvals(np.nan_to_num(root)).real.min(-1)
    return {
        "square": norm(bench.residual(scaled.values, root, root)) / size / unit,
        "principal": leftmost >= -(unit**0.5) * norm(root),
        "info is 0": info == 0,
    }


def logm(bench):
    """The unit allows for the condition of the exponential, which is at least the norm."""
    a = bench.draw(_WITH_A_LOGARITHM)
    log, info = bench.run(dl.logm, a)
    back = np.stack([references.exponential(bench.widen(x)) for x in np.nan_to_num(log)])
    error = norm(double(back - a)) / norm(double(a))
    return {
        "exponential": error / (1 + norm(double(log))) / (bench.n * bench.ulp),
        "principal": abs(np.linalg.eigvals(np.nan_to_num(log)).imag).max(-1) < np.pi,
        "info is 0": info == 0,
    }


def solve_sylvester(bench):
    """As in LAPACK's get35. ``b`` is so large that it shares no eigenvalue with ``-a``."""
    a, q = bench.draw(matrices.MODERATE), bench.gaussian(bench.n, 3)
    b = bench.gaussian(3, 3)
    b = (b * ((1 + 2 * norm(a)) / abs(np.linalg.eigvals(b)).min(-1))[:, None, None]).astype(a.dtype)
    x, info = bench.run(dl.solve_sylvester, a, b, q)
    error = norm(bench.residual(q - bench.widen(x) @ b, a, x))
    return {
        "residual": error / ((norm(a) + norm(b)) * norm(x)) / (max(bench.n, 3) * bench.ulp),
        "info is 0": info == 0,
    }
