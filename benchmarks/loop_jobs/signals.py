"""Signal processing."""

import math

import numpy as np


def viterbi(observations, transition, levels):
    """The most likely states of a hidden Markov model with unit Gaussian noise about levels."""
    T = len(observations)
    N = len(levels)
    log_A = np.log(transition)
    score = np.empty((T, N))
    back = np.zeros((T, N), dtype=np.int64)

    for s in range(N):
        score[0, s] = -math.log(N) - 0.5 * (observations[0] - levels[s]) ** 2
    for t in range(1, T):
        for s in range(N):
            best, best_state = -math.inf, 0
            for r in range(N):
                candidate = score[t - 1, r] + log_A[r, s]
                if candidate > best:
                    best, best_state = candidate, r
            score[t, s] = best - 0.5 * (observations[t] - levels[s]) ** 2
            back[t, s] = best_state

    path = np.zeros(T, dtype=np.int64)
    path[-1] = np.argmax(score[-1])
    for t in range(T - 2, -1, -1):
        path[t] = back[t + 1, path[t + 1]]
    return path, score[-1].max()


def linear_prediction(frame, order=10):
    """Prediction coefficients and error power of a frame, by the Levinson-Durbin recursion."""
    x = frame * np.hamming(len(frame))
    r = np.array([np.dot(x[: len(x) - lag], x[lag:]) for lag in range(order + 1)])

    a = np.zeros(order + 1)
    a[0] = 1.0
    error = r[0]
    if error == 0:  # silence
        return a, 0.0
    for i in range(1, order + 1):
        k = -np.dot(a[:i], r[i:0:-1]) / error
        a[1 : i + 1] = a[1 : i + 1] + k * a[:i][::-1]
        error *= 1 - k * k
        if error < 1e-3 * r[0]:
            break
    return a, error
