"""Jobs whose loops take slices and selections from the data, or write single entries.

Each takes a series of noise, and is linear in its length in the plain loop, unless it says so.
"""

import numpy as np


def spell_totals(x):
    largest, start = 0.0, 0
    for i in range(len(x)):
        if x[i] < 0:
            if i > start:
                largest = max(largest, x[start:i].sum())
            start = i + 1
    return largest


def adaptive_window(x):
    out = np.zeros(len(x))
    for i in range(1, len(x)):
        width = 2 + int(abs(x[i]) * 5)
        out[i] = x[max(0, i - width) : i].mean()
    return out


def rolling_score(x):
    width = 5 + int(abs(x[0]) * 10)
    out = np.zeros(len(x))
    for i in range(width, len(x)):
        window = x[i - width : i]
        out[i] = (x[i] - window.mean()) / window.std()
    return out


def rolling_median(x):
    width = 5 + int(abs(x[0]) * 10)
    out = np.zeros(len(x))
    for i in range(width, len(x)):
        out[i] = np.median(x[i - width : i])
    return out


def clipped_window(x):
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = x[max(0, i - 5) : i + 5].max()
    return out


def change_points(x):
    levels, start, score = np.zeros(len(x)), 0, 0.0
    for i in range(len(x)):
        score = max(0.0, score + abs(x[i]) - 0.7)
        if score > 2 or i == len(x) - 1:
            levels[start : i + 1] = x[start : i + 1].mean()
            start, score = i + 1, 0.0
    return levels


def event_shapes(x):
    edges = np.flatnonzero(np.diff(np.sign(x)) != 0) + 1
    total = 0.0
    for k in range(len(edges) - 1):
        event = x[edges[k] : edges[k + 1]]
        total += np.abs(np.diff(event)).sum() + np.argmax(event) + np.cumsum(event).min()
    return total


def segment_trends(x):
    t, residuals, start = np.cumsum(np.abs(x)), x.copy(), 0
    for i in range(len(x)):
        if x[i] > 1.5 and i - start > 2:
            dt = t[start:i] - t[start:i].mean()
            residuals[start:i] -= dt * (dt @ x[start:i]) / (dt @ dt)
            start = i
    return residuals


def gap_filling(x):
    t, y, last = np.arange(len(x)), np.where(x > 0.5, np.nan, x), -1
    for i in range(len(y)):
        if not np.isnan(y[i]):
            if 0 <= last < i - 1:
                slope = (y[i] - y[last]) / (i - last)
                y[last + 1 : i] = y[last] + slope * (t[last + 1 : i] - last)
            last = i
    return y


def peak_prominence(x):
    peaks = np.flatnonzero((x[1:-1] > x[:-2]) & (x[1:-1] > x[2:])) + 1
    total = 0.0
    for k in range(1, len(peaks)):
        total += x[peaks[k]] - x[peaks[k - 1] : peaks[k]].min()
    return total


def valid_smoothing(x):
    valid, level = x[x > -1], 0.0
    for i in range(3, len(valid)):
        level = 0.9 * level + valid[i] - valid[i - 3 : i].mean()
    return level


def compacted_steps(x):
    joined = np.concatenate([x[x > 0.5], x[x < -0.5]])
    return np.abs(np.diff(joined)[1:]).sum() + joined[len(joined) // 2]


def banded_warping(x):
    y, band = x[::-1], 5
    table = np.full((len(x) + 1, 2 * band + 3), np.inf)
    table[0, band + 1] = 0.0
    for i in range(len(x)):
        for j in range(max(0, i - band), min(len(y), i + band + 1)):
            k = j - i + band + 1
            row = table[i]
            table[i + 1, k] = abs(x[i] - y[j]) + min(row[k], row[k + 1], table[i + 1, k - 1])
    return table[-1, band + 1]


def pool_adjacent_violators(x):
    y = x + np.arange(len(x)) / 10
    means, sizes, top = np.zeros(len(y)), np.zeros(len(y), np.int64), -1
    for value in y:
        top += 1
        means[top], sizes[top] = value, 1
        while top > 0 and means[top - 1] > means[top]:
            size = sizes[top - 1] + sizes[top]
            means[top - 1] += (means[top] - means[top - 1]) * sizes[top] / size
            sizes[top - 1] = size
            top -= 1
    out, start = np.zeros(len(y)), 0
    for k in range(top + 1):
        out[start : start + sizes[k]] = means[k]
        start += sizes[k]
    return out


def levinson(x):
    """Quadratic in the order, which is 50 at most."""
    order = min(50, len(x) // 4)
    r = np.array([x[: len(x) - k] @ x[k:] for k in range(order + 1)])
    a, error = np.zeros(len(x)), r[0]
    for k in range(order):
        reflection = (r[k + 1] - a[:k] @ r[k:0:-1]) / error
        a[:k] -= reflection * a[:k][::-1]
        a[k] = reflection
        error *= 1 - reflection**2
    return error


def stock_spans(x):
    stack, spans = [0], np.ones(len(x))
    for i in range(1, len(x)):
        while stack and x[stack[-1]] <= x[i]:
            stack.pop()
        spans[i] = i - stack[-1] if stack else i + 1
        stack.append(i)
    return spans


def waiting_queue(x):
    queue, waited = [0.0], 0.0
    for i in range(len(x)):
        if x[i] > 0.3:
            queue.append(float(i))
        elif len(queue) > 1:
            waited += i - queue.pop(0) + np.mean(queue)
    return waited


def despiking(x):
    accepted = [x[0]]
    for value in x[1:]:
        if abs(value - np.mean(accepted[-20:])) < 1.5:
            accepted.append(value)
    return np.std(accepted)


JOBS = (
    spell_totals,
    adaptive_window,
    rolling_score,
    rolling_median,
    clipped_window,
    change_points,
    event_shapes,
    segment_trends,
    gap_filling,
    peak_prominence,
    valid_smoothing,
    compacted_steps,
    banded_warping,
    pool_adjacent_violators,
    levinson,
    stock_spans,
    waiting_queue,
    despiking,
)
