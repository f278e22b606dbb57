"""Solid mechanics and phase equilibrium."""

import math

import numpy as np

YOUNG, POISSON = 210e3, 0.3  # MPa
SHEAR = YOUNG / (2 * (1 + POISSON))
BULK = YOUNG / (3 * (1 - 2 * POISSON))
SIGMA_0, SIGMA_INF, DELTA, HARDENING = 250.0, 450.0, 17.0, 130.0


def deviator(A):
    return A - np.trace(A) / 3.0 * np.eye(3)


def yield_stress(alpha):
    """Voce's saturation law with a linear term."""
    return SIGMA_0 + HARDENING * alpha + (SIGMA_INF - SIGMA_0) * (1 - math.exp(-DELTA * alpha))


def hardening_slope(alpha):
    return HARDENING + DELTA * (SIGMA_INF - SIGMA_0) * math.exp(-DELTA * alpha)


def return_mapping(strain, plastic_strain, alpha):
    """Radial return of J2 plasticity: stress, plastic strain and equivalent plastic strain."""
    elastic_strain = strain - plastic_strain
    pressure = BULK * np.trace(elastic_strain)
    s_trial = 2 * SHEAR * deviator(elastic_strain)
    q_trial = math.sqrt(1.5 * np.tensordot(s_trial, s_trial))

    residual = q_trial - yield_stress(alpha)
    if residual <= 0:
        return s_trial + pressure * np.eye(3), plastic_strain, alpha

    dgamma = 0.0
    iterations = 0
    while abs(residual) > 1e-10 * SIGMA_0:
        dgamma += residual / (3 * SHEAR + hardening_slope(alpha + dgamma))
        residual = q_trial - 3 * SHEAR * dgamma - yield_stress(alpha + dgamma)
        iterations += 1
        if iterations > 50:
            raise RuntimeError("the return mapping did not converge")

    flow = 1.5 * s_trial / q_trial
    stress = s_trial - 2 * SHEAR * dgamma * flow + pressure * np.eye(3)
    return stress, plastic_strain + dgamma * flow, alpha + dgamma


def flash(z, K):
    """Isothermal flash by the Rachford-Rice equation: vapour fraction, liquid and vapour."""

    def f(V):
        return sum(zi * (Ki - 1) / (1 + V * (Ki - 1)) for zi, Ki in zip(z, K, strict=True))

    def df(V):
        return -sum(
            zi * (Ki - 1) ** 2 / (1 + V * (Ki - 1)) ** 2 for zi, Ki in zip(z, K, strict=True)
        )

    if f(0.0) <= 0:  # below the bubble point
        V = 0.0
    elif f(1.0) >= 0:  # above the dew point
        V = 1.0
    else:
        low, high = 0.0, 1.0
        V = 0.5
        while True:
            value = f(V)
            if abs(value) < 1e-10:
                break
            if value > 0:
                low = V
            else:
                high = V
            V -= value / df(V)
            if not low < V < high:
                V = (low + high) / 2

    x = z / (1 + V * (K - 1))
    y = K * x
    return V, x / x.sum(), y / y.sum()
