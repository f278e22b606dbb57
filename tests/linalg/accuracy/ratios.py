"""The arithmetic of LAPACK's test ratios, for whole stacks at once.

Norms are 1-norms unless named otherwise. Matrices are first brought near unit scale by a power
of two, and residuals are formed in a wider type than the one under test.
"""

from functools import cached_property, reduce

import numpy as np

from tests.linalg.accuracy.matrices import adjoint


def double(x):
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


def norm(a):
    return column_norms(a).max(-1)


def column_norms(a):
    return np.abs(a).sum(-2)


def largest(a):
    return np.abs(a).max((-2, -1))


def diagonal(a):
    return np.diagonal(a, axis1=-2, axis2=-1)


def everywhere(condition):
    return condition.all((-2, -1))


def first_place(flags):
    """The 1-based place of the first true flag, or 0: the form of an info code."""
    return np.where(flags.any(-1), flags.argmax(-1) + 1, 0)


def times_power_of_two(x, exponent):
    x = double(x)
    if x.dtype.kind == "f":
        return np.ldexp(x, exponent)
    return np.ldexp(x.real, exponent) + 1j * np.ldexp(x.imag, exponent)


def eigenvalues_of(hermitian):
    """Reference values. LAPACK can go wrong on entries far too small to matter, so they go."""
    negligible = np.abs(hermitian) < 2.0**-60 * largest(hermitian)[..., None, None]
    return np.linalg.eigh(np.where(negligible, 0, hermitian)).eigenvalues


class Precision:
    """The rounding errors of a dtype. As in LAPACK, ``eps`` is half of ``ulp``."""

    def __init__(self, dtype):
        self.ulp = float(np.finfo(dtype).eps)
        self.eps = self.ulp / 2
        self._wider = np.longdouble if np.finfo(dtype).bits == 64 else np.float64

    def widen(self, x):
        return x.astype(np.result_type(x, self._wider), copy=False)

    def residual(self, target, *factors):
        """``target`` less the product of the factors."""
        return double(target - reduce(np.matmul, map(self.widen, factors)))

    def orthogonality(self, q):
        """‖I - QᴴQ‖ / (rows * ulp)."""
        rows, columns = q.shape[-2:]
        return norm(self.residual(np.eye(columns), adjoint(q), q)) / (rows * self.ulp)

    def is_canonical(self, vectors):
        """Whether in each column the first entry within 1 % of the largest is real and positive.

        An entry within rounding of that boundary may count either way.
        """
        share = np.abs(double(vectors))
        share /= share.max(-2, keepdims=True)
        certain = share > 0.99 + 8 * self.ulp
        unpreceded = np.cumsum(certain, -2) - certain == 0
        positive = (vectors.real > 0) & (vectors.imag == 0)
        return ((share >= 0.99 - 8 * self.ulp) & unpreceded & positive).any(-2).all(-1)


class Scaled:
    """A stack near unit scale, with reference values in double precision."""

    def __init__(self, stack, dtype=None):
        _, exponent = np.frexp(largest(double(stack)))
        #: Even, so that square roots scale exactly too.
        self.exponent = exponent & ~1
        self.values = self.alike(stack)
        #: Errors below this, times ulp, come from rounding to subnormal numbers.
        self.tiny = np.ldexp(float(np.finfo(dtype or stack.dtype).tiny), -self.exponent)
        self.norm = norm(self.values) + stack.shape[-2] * self.tiny

    def alike(self, x, power=1, core=2):
        """``x``, which grows as the stack to this power, for the scaled stack."""
        exponent = (-power * self.exponent).astype(int)
        return times_power_of_two(x, exponent.reshape(-1, *[1] * core))

    @cached_property
    def singular_values(self):
        return np.linalg.svdvals(self.values)

    @property
    def spectral_norm(self):
        return self.singular_values[:, 0] + self.tiny

    @cached_property
    def condition(self):
        """The larger of the condition numbers by columns and by rows."""
        return np.maximum(np.linalg.cond(self.values, 1), np.linalg.cond(self.values, np.inf))
