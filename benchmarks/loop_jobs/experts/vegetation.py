import math

import numpy as np

from .tools import cholesky, cholesky_solve, helper, kernel, local

_TERMS = 7


@helper
def _drop(normal, right, basis, i, y):
    for a in range(_TERMS):
        right[a] -= basis[a, i] * y
        for b in range(_TERMS):
            normal[a, b] -= basis[a, i] * basis[b, i]


def hants(t):
    """The normal equations of all dates are formed once, and each outlier is taken out of them."""
    m, square, size, most = _TERMS, _TERMS**2, _TERMS * t, t - _TERMS - 5

    @kernel
    def run(series, days, fits):
        basis, error, kept = local(size, (m, t)), local(t, t), local(t, t)
        full, normal, factor = local(square, (m, m)), local(square, (m, m)), local(square, (m, m))
        right, x = local(m, m), local(m, m)
        for a in range(m):
            for i in range(t):
                angle = 2 * np.pi * ((a + 1) // 2) * days[i] / 365
                basis[a, i] = math.cos(angle) if a % 2 or not a else math.sin(angle)
            for b in range(a + 1):
                full[a, b] = full[b, a] = (basis[a] * basis[b]).sum() + (0.1 if a == b > 0 else 0)
        for item in range(len(series)):
            for a in range(m):
                total = 0.0
                for i in range(t):
                    total += basis[a, i] * series[item, i]
                right[a] = total
                for b in range(m):
                    normal[a, b] = full[a, b]
            out = 0
            for i in range(t):
                kept[i] = 1
                if series[item, i] < -0.2 or series[item, i] > 1:
                    kept[i], out = 0, out + 1
                    _drop(normal, right, basis, i, series[item, i])
            if out > most:
                fits[item] = np.nan
                continue
            while True:
                for a in range(m):
                    x[a] = right[a]
                    for b in range(m):
                        factor[a, b] = normal[a, b]
                cholesky(factor, m)
                cholesky_solve(factor, x, m)
                for i in range(t):
                    total = 0.0
                    for a in range(m):
                        total += basis[a, i] * x[a]
                    fits[item, i], error[i] = total, kept[i] * (total - series[item, i])
                worst = _largest(error, t)
                if worst <= 0.05 or out == most:
                    break
                outliers = 0
                for i in range(t):
                    outliers += error[i] > worst / 2
                for _ in range(outliers - (most - out)):  # Seldom: spare the mildest.
                    error[np.where(error > worst / 2, error, np.inf).argmin()] = 0
                for i in range(t):
                    if error[i] > worst / 2:
                        kept[i], out = 0, out + 1
                        _drop(normal, right, basis, i, series[item, i])

    return run


@helper
def _largest(values, n):
    largest = values[0]
    for i in range(n):
        largest = max(largest, values[i])
    return largest


@helper
def _crossing(smooth, days, threshold, i):
    fraction = (threshold - smooth[i]) / (smooth[i + 1] - smooth[i])
    return days[i] + fraction * (days[i + 1] - days[i])


def season_dates(t):
    padded = t + 4

    @kernel
    def run(ndvi, days, starts, peaks, ends):
        filled, smooth = local(padded, padded), local(t, t)
        for item in range(len(ndvi)):
            last = -1
            for i in range(t):
                y = filled[i + 2] = ndvi[item, i]
                if math.isnan(y):
                    continue
                if last < 0:
                    filled[: i + 2] = y
                elif last < i - 1:
                    slope = (y - filled[last + 2]) / (days[i] - days[last])
                    for j in range(last + 1, i):
                        filled[j + 2] = filled[last + 2] + slope * (days[j] - days[last])
                last = i
            filled[last + 3 :] = filled[last + 2]
            for i in range(t):
                total = 0.0
                for j in range(5):
                    total += filled[i + j]
                smooth[i] = 0.2 * total
            peak, low, high = 0, smooth[0], smooth[0]
            for i in range(t):
                peak = i if smooth[i] > high else peak
                high = smooth[i] if smooth[i] > high else high
                low = smooth[i] if smooth[i] < low else low
            starts[item] = peaks[item] = ends[item] = np.nan
            if high - low < 0.1:
                continue
            threshold, peaks[item] = (low + high) / 2, days[peak]
            for i in range(peak - 1, -1, -1):
                if smooth[i] < threshold:
                    starts[item] = _crossing(smooth, days, threshold, i)
                    break
            for i in range(peak, t - 1):
                if smooth[i + 1] < threshold:
                    ends[item] = _crossing(smooth, days, threshold, i)
                    break

    return run
