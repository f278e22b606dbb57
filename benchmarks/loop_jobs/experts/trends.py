import math

import numpy as np

from .tools import kernel, median


def mann_kendall(n):
    @kernel
    def run(series, slope, score, p):
        y, t = np.empty(n), np.empty(n)
        slopes, scratch = np.empty(n * (n - 1) // 2), np.empty(n * (n - 1) // 2)
        for item in range(len(series)):
            m = 0
            for i in range(n):
                y[m], t[m] = series[item, i], i
                m += not math.isnan(series[item, i])
            s = pairs = 0
            for j in range(m):
                row, yj, tj = slopes[pairs:], y[j], t[j]
                for i in range(j):
                    difference = yj - y[i]
                    s += np.int64(difference > 0) - np.int64(difference < 0)
                    row[i] = difference / (tj - t[i])
                pairs += j
            z = (s - np.sign(s)) / math.sqrt(m * (m - 1) * (2 * m + 5) / 18)
            slope[item] = median(slopes, pairs, scratch) if pairs else np.nan
            score[item], p[item] = z, math.erfc(abs(z) / math.sqrt(2))

    return run
