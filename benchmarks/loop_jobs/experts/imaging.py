import math

import numpy as np

from .tools import cholesky, cholesky_solve, helper, kernel, local


def structure_tensor(w):
    """The eigenproblem has a closed form."""
    half, size = w // 2, w * w
    yy, xx = np.mgrid[-half : half + 1, -half : half + 1]
    weights = np.exp(-(xx**2 + yy**2) / (2 * (half / 2) ** 2)).ravel()
    weights /= weights.sum()

    @kernel
    def run(windows, orientation, coherence):
        Ix, Iy = local(size, size), local(size, size)
        pixels = windows.reshape(-1, size)
        for item in range(len(pixels)):
            f = pixels[item]
            for i in range(size - 2):
                Ix[i + 1] = 0.5 * (f[i + 2] - f[i])
            for i in range(size - 2 * w):
                Iy[i + w] = 0.5 * (f[i + 2 * w] - f[i])
            for i in range(w):
                first, last, bottom = i * w, i * w + w - 1, size - w + i
                Ix[first], Ix[last] = f[first + 1] - f[first], f[last] - f[last - 1]
                Iy[i], Iy[bottom] = f[i + w] - f[i], f[bottom] - f[bottom - w]
            Jxx = Jxy = Jyy = 0.0
            for i in range(size):
                Jxx += weights[i] * Ix[i] * Ix[i]
                Jxy += weights[i] * Ix[i] * Iy[i]
                Jyy += weights[i] * Iy[i] * Iy[i]
            gap = math.sqrt((Jxx - Jyy) ** 2 + 4 * Jxy**2)
            if Jxx + Jyy + gap < 2e-3:
                orientation[item] = coherence[item] = 0
            else:
                angle = 0.5 * math.atan2(2 * Jxy, Jxx - Jyy)
                orientation[item] = angle + np.pi if angle < 0 else angle
                coherence[item] = (gap / (Jxx + Jyy)) ** 2

    return run


@helper
def _cost(signal, te, s0, r2, floor, decay, e):
    cost = 0.0
    for i in range(e):
        decay[i] = math.exp(-r2 * te[i])
    for i in range(e):
        cost += (signal[i] - s0 * decay[i] - floor) ** 2
    return cost


def fit_t2(e, p):
    """The Jacobian takes the exponentials of the residual."""

    @kernel
    def run(signals, te, parameters):
        signal, decay, trial = local(e, e), local(e, e), local(e, e)
        row, step, normal = local(3, 3), local(3, 3), local(9, (3, 3))
        centre = te.mean()
        slopes = (te - centre) / ((te - centre) ** 2).sum()
        for item in range(len(signals)):
            bright = False
            for i in range(e):
                signal[i] = signals[item, i]
                bright |= signal[i] >= 50
            if not bright:
                parameters[item] = 0
                continue
            level = r2 = floor = 0.0
            for i in range(e):
                logarithm = math.log(signal[i])
                level += logarithm / e
                r2 -= slopes[i] * logarithm
            s0, damping = math.exp(level + r2 * centre), 1e-3
            cost = _cost(signal, te, s0, r2, floor, decay, e)
            for _ in range(50):
                normal[:] = step[:] = 0
                for i in range(e):
                    row[0], row[1], row[2] = decay[i], -s0 * te[i] * decay[i], 1.0
                    for a in range(3):
                        step[a] += row[a] * (signal[i] - s0 * decay[i] - floor)
                        for b in range(3):
                            if b <= a:
                                normal[a, b] += row[a] * row[b]
                for a in range(3):
                    normal[a, a] *= 1 + damping
                cholesky(normal, 3)
                cholesky_solve(normal, step, 3)
                new = _cost(signal, te, s0 + step[0], r2 + step[1], floor + step[2], trial, e)
                converged = abs(cost - new) < 1e-8 * cost
                if new < cost:
                    s0, r2, floor, cost = s0 + step[0], r2 + step[1], floor + step[2], new
                    for i in range(e):
                        decay[i] = trial[i]
                    damping /= 10
                else:
                    damping *= 10
                if converged:
                    break
            parameters[item, 0], parameters[item, 1], parameters[item, 2] = s0, 1 / r2, floor

    return run


@helper
def _rotation(H, V, R):
    """Kabsch's rotation, by one-sided Jacobi on H. Cross products make it proper."""
    for i in range(3):
        for j in range(3):
            V[i, j] = 1.0 if i == j else 0.0
    for _ in range(20):
        turned = False
        for p, q in ((0, 1), (0, 2), (1, 2)):
            a = b = c = 0.0
            for i in range(3):
                a, b, c = a + H[i, p] ** 2, b + H[i, q] ** 2, c + H[i, p] * H[i, q]
            if c * c <= 1e-26 * a * b and a >= b:
                continue
            turned, root = True, math.sqrt((a - b) ** 2 + 4 * c * c)
            cos, sin = (root + a - b, 2 * c) if a >= b else (2 * c, root + b - a)
            scale = 1 / math.sqrt(cos * cos + sin * sin)
            cos, sin = cos * scale, sin * scale
            for i in range(3):
                H[i, p], H[i, q] = cos * H[i, p] + sin * H[i, q], cos * H[i, q] - sin * H[i, p]
                V[i, p], V[i, q] = cos * V[i, p] + sin * V[i, q], cos * V[i, q] - sin * V[i, p]
        if not turned:
            break
    for j in range(2):
        scale = 1 / math.sqrt(H[0, j] ** 2 + H[1, j] ** 2 + H[2, j] ** 2)
        for i in range(3):
            H[i, j] *= scale
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        H[i, 2] = H[j, 0] * H[k, 1] - H[k, 0] * H[j, 1]
    for i in range(3):
        for j in range(3):
            R[i, j] = V[i, 0] * H[j, 0] + V[i, 1] * H[j, 1] + V[i, 2] * H[j, 2]


@helper
def _best_fit(A, B, R, t, n):
    """The points are columns."""
    H, V, centre = local(9, (3, 3)), local(9, (3, 3)), local(3, 3)
    for a in range(3):
        first = second = 0.0
        for i in range(n):
            first, second = first + A[a, i], second + B[a, i]
        centre[a], t[a] = first / n, second / n
    for a in range(3):
        for b in range(3):
            total = 0.0
            for i in range(n):
                total += A[a, i] * B[b, i]
            H[a, b] = total - n * centre[a] * t[b]
    _rotation(H, V, R)
    for a in range(3):
        t[a] -= R[a, 0] * centre[0] + R[a, 1] * centre[1] + R[a, 2] * centre[2]


def icp(n, d, m):
    """The search compares squared distances, for all points of the source at once."""
    size = d * n

    @kernel
    def run(sources, targets, rotations, translations, errors):
        source, moved, matched = local(size, (d, n)), local(size, (d, n)), local(size, (d, n))
        least, nearest, R, t = local(n, n), local(n, n), local(9, (3, 3)), local(3, 3)
        for item in range(len(sources)):
            for i in range(n):
                for a in range(3):
                    source[a, i] = moved[a, i] = sources[item, i, a]
            previous = error = np.inf
            for _ in range(30):
                least[:], nearest[:] = np.inf, 0
                for j in range(m):
                    x, y, z = targets[item, j, 0], targets[item, j, 1], targets[item, j, 2]
                    for i in range(n):
                        dx, dy, dz = moved[0, i] - x, moved[1, i] - y, moved[2, i] - z
                        squares = dx * dx + dy * dy + dz * dz
                        nearest[i] = max(nearest[i], j * np.float64(squares < least[i]))
                        least[i] = min(least[i], squares)
                error = 0.0
                for i in range(n):
                    error += math.sqrt(least[i]) / n
                    for a in range(3):
                        matched[a, i] = targets[item, np.uint32(nearest[i]), a]
                _best_fit(moved, matched, R, t, n)
                for i in range(n):
                    x, y, z = moved[0, i], moved[1, i], moved[2, i]
                    for a in range(3):
                        moved[a, i] = R[a, 0] * x + R[a, 1] * y + R[a, 2] * z + t[a]
                if abs(previous - error) < 1e-8:
                    break
                previous = error
            _best_fit(source, moved, rotations[item], translations[item], n)
            errors[item] = error

    return run
