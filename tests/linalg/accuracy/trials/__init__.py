"""One trial per function, shared by the tests and the soak.

A trial draws mixed matrices from a `Bench`, runs the function and returns its verdicts by name.
Each has one entry per back end and matrix: a test ratio, which must stay below the threshold, or
a boolean, which must be true.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.linalg.accuracy.trials import (
    banded,
    control,
    eigenproblems,
    factorizations,
    least_squares,
    matrix_functions,
    regression,
    schur_forms,
    singular_values,
    systems,
)

# From LAPACK's dtest.in, svd.in and sep.in.
LINEAR, SVD, SYMMETRIC = 30, 50, 60


@dataclass(frozen=True)
class Trial:
    function: Callable
    threshold: int
    square: bool = False
    #: Options to try besides the trial's defaults.
    variants: tuple[dict, ...] = ()

    @property
    def name(self):
        return self.function.__name__

    def needs_square(self, options):
        return self.square or options.get("hermitian", False) or options.get("p", 2) not in (2, -2)

    def verdicts(self, bench, options):
        # Failed and singular matrices fill the references with NaN and inf, as they should.
        with np.errstate(all="ignore"):
            return self.function(bench, **options)

    def passes(self, verdict):
        """False for a NaN ratio too."""
        return verdict if verdict.dtype == bool else verdict < self.threshold


def _each(name, *values):
    return tuple({name: value} for value in values)


_HERMITIAN = _each("hermitian", True)
_FULL = _each("full_matrices", True)
_PIVOTING = _each("pivoting", True)
_PENCILS = ({"UPLO": "U"}, {"generalized": True}, {"UPLO": "U", "generalized": True})
_ORDERS = ("nuc", 1, -1, -2, np.inf, -np.inf)
_TRIANGLES = (
    {"lower": True},
    {"trans": 1},
    {"trans": 2},
    {"trans": 2, "lower": True},
    {"unit_diagonal": True},
    {"trans": 1, "lower": True, "unit_diagonal": True},
)
_BANDS = ({"below": 0, "above": 3}, {"below": 7, "above": 4})
_HALF_BANDS = ({"width": 1}, {"width": 9, "lower": True})
_FORMS = ({"output": "complex"}, {"sort": "lhp"})
_GAPS = ({"weighted": True}, {"omit": True}, {"weighted": True, "omit": True})

TRIALS = (
    Trial(singular_values.svd, SVD, variants=_FULL + _HERMITIAN),
    Trial(singular_values.svdvals, SVD, variants=_HERMITIAN),
    Trial(singular_values.svd_vjp, SVD, variants=_FULL),
    Trial(singular_values.matrix_rank, SVD, variants=_HERMITIAN),
    Trial(singular_values.pinv, SVD, variants=_HERMITIAN),
    Trial(singular_values.cond, SVD, variants=_each("p", "fro", *_ORDERS)),
    Trial(singular_values.matrix_norm, SVD, variants=_each("ord", 2, *_ORDERS)),
    Trial(factorizations.lu_factor, LINEAR, variants=_each("pivot", False)),
    Trial(factorizations.lu, LINEAR, variants=({"permute_l": True}, {"p_indices": True})),
    Trial(factorizations.lu_unpack, LINEAR),
    Trial(factorizations.cholesky, LINEAR, square=True, variants=_each("upper", True)),
    Trial(factorizations.qr, LINEAR, variants=_each("mode", "complete", "r") + _PIVOTING),
    Trial(factorizations.det, LINEAR, square=True),
    Trial(factorizations.slogdet, LINEAR, square=True),
    Trial(systems.solve, LINEAR, square=True),
    Trial(systems.inv, LINEAR, square=True),
    Trial(systems.lu_solve, LINEAR, square=True, variants=_each("trans", 1, 2)),
    Trial(systems.cho_solve, LINEAR, square=True, variants=_each("lower", False)),
    Trial(systems.solve_triangular, LINEAR, square=True, variants=_TRIANGLES),
    Trial(systems.matrix_power, LINEAR, square=True, variants=_each("exponent", 0, 1, 4, -1, -3)),
    Trial(systems.matmul, LINEAR),
    Trial(least_squares.lstsq, LINEAR, variants=_GAPS),
    Trial(eigenproblems.eigh, SYMMETRIC, square=True, variants=_PENCILS),
    Trial(eigenproblems.eigvalsh, SYMMETRIC, square=True, variants=_PENCILS),
    Trial(eigenproblems.eig, LINEAR, square=True),
    Trial(eigenproblems.eigvals, LINEAR, square=True),
    Trial(factorizations.cho_factor, LINEAR, square=True),
    Trial(regression.regress, LINEAR),
    Trial(matrix_functions.expm, LINEAR, square=True),
    Trial(matrix_functions.sqrtmh, SYMMETRIC, square=True),
    Trial(matrix_functions.logmh, SYMMETRIC, square=True),
    Trial(matrix_functions.powmh, SYMMETRIC, square=True),
    Trial(matrix_functions.polar, SVD, variants=_each("side", "left")),
    Trial(control.solve_continuous_lyapunov, LINEAR, square=True),
    Trial(control.solve_discrete_lyapunov, LINEAR, square=True),
    Trial(control.solve_continuous_are, LINEAR, square=True),
    Trial(control.solve_discrete_are, LINEAR, square=True),
    Trial(banded.solve_banded, LINEAR, square=True, variants=_BANDS),
    Trial(banded.solveh_banded, LINEAR, square=True, variants=_HALF_BANDS),
    Trial(banded.solve_toeplitz, LINEAR, square=True, variants=_HERMITIAN),
    Trial(schur_forms.schur, LINEAR, square=True, variants=_FORMS),
    Trial(schur_forms.sqrtm, LINEAR, square=True),
    Trial(schur_forms.logm, LINEAR, square=True),
    Trial(schur_forms.solve_sylvester, LINEAR, square=True),
)


def label(name, options):
    return "-".join([name, *(key if on is True else f"{key}={on}" for key, on in options.items())])
