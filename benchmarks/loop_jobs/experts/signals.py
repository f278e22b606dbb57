import math

import numpy as np

from .tools import kernel, local


def viterbi(t, s):
    square = s * s

    @kernel
    def run(observations, transition, levels, path, best_score):
        log_A, score, following = local(square, (s, s)), local(s, s), local(s, s)
        back = np.empty((t, s), np.uint8)
        for r in range(s):
            for j in range(s):
                log_A[r, j] = math.log(transition[r, j])
        for item in range(len(observations)):
            for j in range(s):
                score[j] = -math.log(s) - 0.5 * (observations[item, 0] - levels[j]) ** 2
            for step in range(1, t):
                for j in range(s):
                    best, state = score[0] + log_A[0, j], 0
                    for r in range(1, s):
                        candidate = score[r] + log_A[r, j]
                        state = r if candidate > best else state
                        best = candidate if candidate > best else best
                    following[j] = best - 0.5 * (observations[item, step] - levels[j]) ** 2
                    back[step, j] = state
                for j in range(s):
                    score[j] = following[j]
            best, last = score[0], np.uint8(0)
            for j in range(1, s):
                if score[j] > best:
                    best, last = score[j], np.uint8(j)
            best_score[item] = best
            for step in range(t - 1, 0, -1):
                path[item, step] = last
                last = back[step, last]
            path[item, 0] = last

    return run


def linear_prediction(n, p):
    window, padded = np.hamming(n), n + p

    @kernel
    def run(frames, coefficients, errors):
        x, r, a, old = local(padded, padded), local(p, p), local(p, p), local(p, p)
        x[:] = 0
        for item in range(len(frames)):
            for i in range(n):
                x[i] = frames[item, i] * window[i]
            for lag in range(p):
                total = 0.0
                for i in range(n):
                    total += x[i] * x[i + lag]
                r[lag], a[lag] = total, 0.0
            a[0], error = 1.0, r[0]
            for i in range(1, p):
                if error == 0 or error < 1e-3 * r[0]:
                    break
                total = 0.0
                for j in range(i):
                    total += a[j] * r[i - j]
                    old[j] = a[j]
                k = -total / error
                for j in range(i):
                    a[i - j] += k * old[j]
                error *= 1 - k * k
            for j in range(p):
                coefficients[item, j] = a[j]
            errors[item] = error

    return run
