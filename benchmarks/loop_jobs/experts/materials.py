import math

from ..materials import BULK, DELTA, HARDENING, SHEAR, SIGMA_0, SIGMA_INF
from .tools import helper, kernel, local


def return_mapping(d):
    """The yield stress and its slope share an exponential."""
    square = d * d

    @kernel
    def run(strain, plastic, alpha, stress, new_plastic, new_alpha):
        s = local(square, (d, d))
        for item in range(len(strain)):
            trace = squares = 0.0
            for i in range(d):
                trace += strain[item, i, i] - plastic[item, i, i]
            for i in range(d):
                for j in range(d):
                    elastic = strain[item, i, j] - plastic[item, i, j]
                    s[i, j] = 2 * SHEAR * (elastic - (trace / 3 if i == j else 0.0))
                    squares += s[i, j] ** 2
            q, dgamma = math.sqrt(1.5 * squares), 0.0
            for iteration in range(51):
                a = alpha[item] + dgamma
                saturation = (SIGMA_INF - SIGMA_0) * math.exp(-DELTA * a)
                residual = q - 3 * SHEAR * dgamma - (SIGMA_INF + HARDENING * a - saturation)
                if (abs(residual) if iteration else residual) <= 1e-10 * SIGMA_0:
                    break
                dgamma += residual / (3 * SHEAR + HARDENING + DELTA * saturation)
            flow = 1.5 * dgamma / q if dgamma else 0.0
            for i in range(d):
                for j in range(d):
                    pressure = BULK * trace if i == j else 0.0
                    stress[item, i, j] = s[i, j] * (1 - 2 * SHEAR * flow) + pressure
                    new_plastic[item, i, j] = plastic[item, i, j] + flow * s[i, j]
            new_alpha[item] = alpha[item] + dgamma

    return run


@helper
def _rachford_rice(z, excess, V, c):
    """The function and its derivative, which share their divisions."""
    value = slope = 0.0
    for i in range(c):
        ratio = excess[i] / (1 + V * excess[i])
        value += z[i] * ratio
        slope -= z[i] * ratio * ratio
    return value, slope


def flash(c):
    @kernel
    def run(feeds, K, vapour_fraction, liquid, vapour):
        z, excess, x = local(c, c), local(c, c), local(c, c)
        for item in range(len(feeds)):
            for i in range(c):
                z[i], excess[i] = feeds[item, i], K[item, i] - 1
            if _rachford_rice(z, excess, 0.0, c)[0] <= 0:
                V = 0.0
            elif _rachford_rice(z, excess, 1.0, c)[0] >= 0:
                V = 1.0
            else:
                low, high, V = 0.0, 1.0, 0.5
                while True:
                    value, slope = _rachford_rice(z, excess, V, c)
                    if abs(value) < 1e-10:
                        break
                    low, high = (V, high) if value > 0 else (low, V)
                    V -= value / slope
                    if not low < V < high:
                        V = (low + high) / 2
            sum_x = sum_y = 0.0
            for i in range(c):
                x[i] = z[i] / (1 + V * excess[i])
                sum_x += x[i]
                sum_y += x[i] * (excess[i] + 1)
            vapour_fraction[item] = V
            for i in range(c):
                liquid[item, i], vapour[item, i] = x[i] / sum_x, x[i] * (excess[i] + 1) / sum_y

    return run
