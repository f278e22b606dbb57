import math

import numpy as np

from ..navigation import DT
from .tools import cholesky, cholesky_solve, helper, inverse_diagonal, kernel, local

_F = np.kron([[1, DT], [0, 1]], np.eye(2))
_H = np.eye(2, 4)
_Q = 0.5 * np.kron([[DT**3 / 3, DT**2 / 2], [DT**2 / 2, DT]], np.eye(2))
_R = 0.25 * np.eye(2)


@helper
def _start(x, P, n):
    for i in range(n):
        x[i] = 0
        for j in range(n):
            P[i, j] = 100.0 if i == j else 0.0


@helper
def _transform(A, x, P, noise, Ax, AP, out, m, n):
    """A x, A P, and the symmetric A P A^T + noise."""
    for i in range(m):
        total = 0.0
        for k in range(n):
            total += A[i, k] * x[k]
        Ax[i] = total
    for i in range(m):
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += A[i, k] * P[k, j]
            AP[i, j] = total
    for i in range(m):
        for j in range(m):
            if j <= i:
                total = noise[i, j]
                for k in range(n):
                    total += AP[i, k] * A[j, k]
                out[i, j] = out[j, i] = total


@helper
def _update(x, P, z0, z1, Hx, HP, S, n):
    """With two measurements."""
    scale = 1 / (S[0, 0] * S[1, 1] - S[1, 0] ** 2)
    for i in range(n):
        k0 = (HP[0, i] * S[1, 1] - HP[1, i] * S[1, 0]) * scale
        k1 = (HP[1, i] * S[0, 0] - HP[0, i] * S[1, 0]) * scale
        x[i] += k0 * (z0 - Hx[0]) + k1 * (z1 - Hx[1])
        for j in range(n):
            if j <= i:
                P[i, j] = P[j, i] = P[i, j] - k0 * HP[0, j] - k1 * HP[1, j]


def kalman_filter(t, m, n):
    square, wide = n * n, m * n

    @kernel
    def run(zs, states):
        x, Fx, P, FP = local(n, n), local(n, n), local(square, (n, n)), local(square, (n, n))
        Hx, HP, S = local(2, 2), local(wide, (m, n)), local(4, (2, 2))
        for item in range(len(zs)):
            _start(x, P, n)
            for step in range(t):
                _transform(_F, x, P, _Q, Fx, FP, P, n, n)
                for i in range(n):
                    x[i] = Fx[i]
                z0, z1 = zs[item, step, 0], zs[item, step, 1]
                if not math.isnan(z0 + z1):
                    _transform(_H, x, P, _R, Hx, HP, S, m, n)
                    _update(x, P, z0, z1, Hx, HP, S, n)
                for i in range(n):
                    states[item, step, i] = x[i]

    return run


def kalman_smoother(t, m, n):
    """The smoothed covariances are no part of the result, so they are left out."""
    square, wide = n * n, m * n

    @kernel
    def run(zs, F, H, Q, R, states):
        x, Fx, P, FP = local(n, n), local(n, n), local(square, (n, n)), local(square, (n, n))
        Hx, HP, S = local(2, 2), local(wide, (m, n)), local(4, (2, 2))
        predicted, covariances, crosses = np.empty((t, n)), np.empty((t, n, n)), np.empty((t, n, n))
        for item in range(len(zs)):
            _start(x, P, n)
            for step in range(t):
                _transform(F, x, P, Q, Fx, FP, P, n, n)
                for i in range(n):
                    x[i] = predicted[step, i] = Fx[i]
                    for j in range(n):
                        covariances[step, i, j], crosses[step, i, j] = P[i, j], FP[i, j]
                z0, z1 = zs[item, step, 0], zs[item, step, 1]
                if not math.isnan(z0 + z1):
                    _transform(H, x, P, R, Hx, HP, S, m, n)
                    _update(x, P, z0, z1, Hx, HP, S, n)
                for i in range(n):
                    states[item, step, i] = x[i]
            for step in range(t - 1, 0, -1):
                for i in range(n):
                    Fx[i] = x[i] - predicted[step, i]
                    for j in range(n):
                        P[i, j] = covariances[step, i, j]
                cholesky(P, n)
                cholesky_solve(P, Fx, n)
                for i in range(n):
                    total = states[item, step - 1, i]
                    for k in range(n):
                        total += crosses[step, k, i] * Fx[k]
                    x[i] = states[item, step - 1, i] = total

    return run


def track_pendulum(t, n):
    dt, g = 0.01, 9.81

    @kernel
    def run(measurements, x0, state, covariance, rejections):
        for item in range(len(x0)):
            theta, omega = x0[item, 0], x0[item, 1]
            a, b, c, rejected = 0.1, 0.0, 0.1, 0
            for step in range(t):
                f = -g * dt * math.cos(theta)
                theta, omega = theta + omega * dt, omega - g * dt * math.sin(theta)
                u, v = a + dt * b, b + dt * c
                a, b, c = (
                    u + dt * v + 0.01 * dt**3 / 3,
                    f * u + v + 0.01 * dt**2 / 2,
                    f * (f * a + 2 * b) + c + 0.01 * dt,
                )
                h, innovation = math.cos(theta), measurements[item, step] - math.sin(theta)
                s = h * h * a + 0.01
                if innovation**2 > 9 * s:
                    rejected += 1
                    continue
                k0, k1 = a * h / s, b * h / s
                theta, omega = theta + k0 * innovation, omega + k1 * innovation
                a, b, c = a - s * k0 * k0, b - s * k0 * k1, c - s * k1 * k1
            state[item, 0], state[item, 1], rejections[item] = theta, omega, rejected
            covariance[item, 0, 0], covariance[item, 1, 1] = a, c
            covariance[item, 0, 1] = covariance[item, 1, 0] = b

    return run


def gnss_position(s, d, k):
    """By the normal equations."""

    @kernel
    def run(satellites, pseudoranges, position, gdop):
        x, dx, row, normal = local(4, 4), local(4, 4), local(4, 4), local(16, (4, 4))
        seen = np.empty((s, 4))
        for item in range(len(satellites)):
            visible = 0
            for j in range(s):
                for i in range(3):
                    seen[visible, i] = satellites[item, j, i]
                seen[visible, 3] = pseudoranges[item, j]
                visible += math.isfinite(pseudoranges[item, j])
            if visible < 4:
                position[item] = gdop[item] = np.nan
                continue
            x[:] = 0
            for _ in range(20):
                normal[:] = dx[:] = 0
                for j in range(visible):
                    for i in range(3):
                        row[i] = x[i] - seen[j, i]
                    distance = math.sqrt(row[0] ** 2 + row[1] ** 2 + row[2] ** 2)
                    for i in range(3):
                        row[i] *= 1 / distance
                    row[3] = 1
                    for a in range(4):
                        dx[a] += row[a] * (seen[j, 3] - distance - x[3])
                        for b in range(4):
                            if b <= a:
                                normal[a, b] += row[a] * row[b]
                cholesky(normal, 4)
                cholesky_solve(normal, dx, 4)
                squares = 0.0
                for i in range(4):
                    x[i] += dx[i]
                    squares += dx[i] ** 2
                if squares <= 1e-6:
                    break
            trace = 0.0
            for i in range(4):
                position[item, i] = x[i]
                trace += inverse_diagonal(normal, dx, i, 4)
            gdop[item] = math.sqrt(trace)

    return run
