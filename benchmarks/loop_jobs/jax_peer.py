"""The jobs rewritten for ``jax.jit(jax.vmap(...))``, each under the name of its original.

Masks stand for selections. An item that returns early starts its loop as finished, so that it does
not hold up its block.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_factor, cho_solve
from jax.scipy.stats import norm

from .materials import BULK, DELTA, HARDENING, SHEAR, SIGMA_0, SIGMA_INF

jax.config.update("jax_enable_x64", True)

# These are faster on a few items at a time, which stay in the cache and wait less for the slowest.
_IN_GROUPS = {"geomedian", "logistic", "mixture", "icp", "structure-tensor", "levinson"}
_GROUP = 64


def has(job):
    return job.function.__name__ in globals()


def on_blocks(job, batched, on_gpu=False):
    """A function of one block's operands, which waits for its outputs."""
    function = globals()[job.function.__name__]

    def in_groups(*block):
        return lax.map(lambda item: function(*item), block, batch_size=_GROUP)

    whole = jax.vmap(function, [0 if b else None for b in batched])
    compiled = jax.jit(in_groups if job.name in _IN_GROUPS and not on_gpu else whole)
    return lambda *block: jax.block_until_ready(compiled(*block))


def _iterate(step, state, limit, done=False):
    """Repeat ``state, done = step(state)`` until done, at most `limit` times."""
    return lax.while_loop(
        lambda carry: ~carry[1] & (carry[2] < limit),
        lambda carry: (*step(carry[0]), carry[2] + 1),
        (state, jnp.asarray(done), 0),
    )[0]


def _choose(condition, first, second):
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


def kalman_smoother(zs, F, H, Q, R):
    def forward(state, z):
        x, P = state
        x, P = F @ x, F @ P @ F.T + Q
        K = jnp.linalg.solve(H @ P @ H.T + R, H @ P).T
        state = _choose(jnp.isnan(z).any(), (x, P), (x + K @ (z - H @ x), P - K @ (H @ P)))
        return state, state

    # The smoothed covariances are not returned, and the means do not need them.
    def backward(later, state):
        x, P = state
        x = x + P @ (F.T @ jnp.linalg.solve(F @ P @ F.T + Q, later - F @ x))
        return x, x

    _, (xs, Ps) = lax.scan(forward, (jnp.zeros(len(F)), 100.0 * jnp.eye(len(F))), zs)
    _, smoothed = lax.scan(backward, xs[-1], (xs[:-1], Ps[:-1]), reverse=True)
    return jnp.concatenate([smoothed, xs[-1:]])


def track_pendulum(measurements, x0, dt=0.01, g=9.81):
    Q = 0.01 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])

    def step(state, z):
        (theta, omega), P, rejected = state
        F = jnp.array([[1.0, dt], [-g * jnp.cos(theta) * dt, 1.0]])
        x = jnp.array([theta + omega * dt, omega - g * jnp.sin(theta) * dt])
        P = F @ P @ F.T + Q
        h, innovation = jnp.cos(x[0]), z - jnp.sin(x[0])
        S = h * P[0, 0] * h + 0.01
        gated = innovation**2 / S > 9.0
        K = jnp.where(gated, 0.0, P[:, 0] * h / S)
        return (x + K * innovation, P - S * jnp.outer(K, K), rejected + gated), None

    return lax.scan(step, (x0, 0.1 * jnp.eye(2), jnp.int64(0)), measurements)[0]


def gnss_position(satellites, pseudoranges):
    visible = jnp.isfinite(pseudoranges)

    def step(state):
        x, _ = state
        offsets = satellites - x[:3]
        ranges = jnp.linalg.norm(offsets, axis=1)
        G = jnp.column_stack([-offsets / ranges[:, None], jnp.ones_like(ranges)]) * visible[:, None]
        normal = G.T @ G
        dx = jnp.linalg.solve(normal, G.T @ jnp.where(visible, pseudoranges - ranges - x[3], 0.0))
        return (x + dx, normal), jnp.linalg.norm(dx) <= 1e-3

    too_few = visible.sum() < 4
    x, normal = _iterate(step, (jnp.zeros(4), jnp.eye(4)), 20, too_few)
    return _choose(too_few, (jnp.nan, jnp.nan), (x, jnp.sqrt(jnp.trace(jnp.linalg.inv(normal)))))


def sigma_clip(data):
    # What is kept is a run of the sorted values, so one sort serves every median.
    values = jnp.sort(jnp.where(jnp.isfinite(data), data, jnp.inf))

    def step(kept):
        first, count = kept.argmax(), kept.sum()
        center = (values[first + (count - 1) // 2] + values[first + count // 2]) / 2
        within = kept & (abs(values - center) <= 3.0 * values.std(where=kept))
        return within, within.sum() == count

    kept = _iterate(step, jnp.isfinite(values), 10)
    return values.mean(where=kept), values.std(where=kept)


def geometric_median(points):
    def step(y):
        distances = jnp.linalg.norm(points - y, axis=1)
        hit, weights = distances.min() < 1e-12, 1 / distances
        new = jnp.where(hit, points[distances.argmin()], weights @ points / weights.sum())
        return new, hit | (jnp.linalg.norm(new - y) < 1e-7)

    return _iterate(step, points.mean(axis=0), 500)


def logistic_regression(X, y):
    def step(state):
        beta, previous, _ = state
        eta = X @ beta
        mu = jax.nn.sigmoid(eta)
        deviance = 2 * jnp.sum(jnp.logaddexp(0, eta) - y * eta)
        information = (X.T * (mu * (1 - mu))) @ X
        done = abs(previous - deviance) < 1e-8
        change = jnp.linalg.solve(information, X.T @ (y - mu))
        return (jnp.where(done, beta, beta + change), deviance, information), done

    p = X.shape[1]
    beta, _, information = _iterate(step, (jnp.zeros(p), jnp.inf, jnp.eye(p)), 25)
    return beta, jnp.sqrt(jnp.diag(jnp.linalg.inv(information)))


def gaussian_mixture(x):
    def step(state):
        weights, means, sigmas, previous = state
        resp = weights[:, None] * norm.pdf(x, means[:, None], sigmas[:, None])
        total = resp.sum(axis=0)
        likelihood = jnp.log(total).sum()
        resp /= total
        counts = resp.sum(axis=1)
        means = resp @ x / counts
        sigmas = jnp.sqrt((resp * (x - means[:, None]) ** 2).sum(axis=1) / counts + 1e-6)
        return (counts / len(x), means, sigmas, likelihood), abs(likelihood - previous) < 1e-6

    quartiles = jnp.percentile(x, jnp.array([25.0, 75.0]))
    return _iterate(step, (jnp.ones(2) / 2, quartiles, jnp.full(2, x.std()), jnp.inf), 100)[:3]


def return_mapping(strain, plastic_strain, alpha):
    elastic = strain - plastic_strain
    volume = jnp.trace(elastic) * jnp.eye(3)
    s = 2 * SHEAR * (elastic - volume / 3)
    q = jnp.sqrt(1.5 * jnp.sum(s * s))

    def residual_and_slope(dgamma):
        unsaturated = (SIGMA_INF - SIGMA_0) * jnp.exp(-DELTA * (alpha + dgamma))
        strength = SIGMA_INF + HARDENING * (alpha + dgamma) - unsaturated
        return q - 3 * SHEAR * dgamma - strength, 3 * SHEAR + HARDENING + DELTA * unsaturated

    def step(state):
        dgamma = state[0] + state[1] / state[2]
        residual, slope = residual_and_slope(dgamma)
        return (dgamma, residual, slope), abs(residual) <= 1e-10 * SIGMA_0

    residual, slope = residual_and_slope(0.0)
    dgamma = _iterate(step, (0.0, residual, slope), 50, residual <= 1e-10 * SIGMA_0)[0]
    flowed = jnp.where(residual > 0, 1.5 * dgamma / q, 0.0) * s
    return s - 2 * SHEAR * flowed + BULK * volume, plastic_strain + flowed, alpha + dgamma


def flash(z, K):
    def step(state):
        V, low, high = state
        terms = (K - 1) / (1 + V * (K - 1))
        value = jnp.sum(z * terms)
        low, high = _choose(value > 0, (V, high), (low, V))
        new = V + value / jnp.sum(z * terms**2)
        new = jnp.where((low < new) & (new < high), new, (low + high) / 2)
        done = abs(value) < 1e-10
        return (jnp.where(done, V, new), low, high), done

    liquid, vapour = jnp.sum(z * (K - 1)) <= 0, jnp.sum(z * (K - 1) / K) >= 0
    V = _iterate(step, (0.5, 0.0, 1.0), 200, liquid | vapour)[0]
    V = jnp.where(liquid, 0.0, jnp.where(vapour, 1.0, V))
    x = z / (1 + V * (K - 1))
    return V, x / x.sum(), K * x / (K * x).sum()


def _best_fit_transform(A, B):
    a, b = A.mean(axis=0), B.mean(axis=0)
    U, _, Vt = jnp.linalg.svd((A - a).T @ (B - b))
    R = Vt.at[-1].multiply(jnp.sign(jnp.linalg.det(U @ Vt))).T @ U.T
    return R, b - R @ a


def icp(source, target):
    def step(state):
        points, previous = state
        squares = ((points[:, None] - target) ** 2).sum(axis=-1)
        R, t = _best_fit_transform(points, target[squares.argmin(axis=1)])
        error = jnp.sqrt(squares.min(axis=1)).mean()
        return (points @ R.T + t, error), abs(previous - error) < 1e-8

    points, error = _iterate(step, (source, jnp.inf), 30)
    return *_best_fit_transform(source, points), error


def structure_tensor(window):
    Iy, Ix = jnp.gradient(window)
    half = len(window) // 2
    yy, xx = np.mgrid[-half : half + 1, -half : half + 1]
    w = np.exp(-(xx**2 + yy**2) / (2 * (half / 2) ** 2))
    w /= w.sum()
    Jxx, Jxy, Jyy = jnp.sum(w * Ix * Ix), jnp.sum(w * Ix * Iy), jnp.sum(w * Iy * Iy)
    (small, large), vectors = jnp.linalg.eigh(jnp.array([[Jxx, Jxy], [Jxy, Jyy]]))
    angle = jnp.arctan2(vectors[1, 1], vectors[0, 1]) % jnp.pi
    return _choose(large < 1e-3, (0.0, 0.0), (angle, ((large - small) / (large + small)) ** 2))


def fit_t2(signal, te):
    def residual(params):
        return signal - (params[0] * jnp.exp(-params[1] * te) + params[2])

    def step(state):
        params, r, damping = state
        e = jnp.exp(-params[1] * te)
        J = jnp.column_stack([e, -params[0] * te * e, jnp.ones_like(te)])
        factor = cho_factor(J.T @ J * (1 + damping * jnp.eye(3)))
        trial = params + cho_solve(factor, J.T @ r)
        r_trial = residual(trial)
        cost, cost_trial = r @ r, r_trial @ r_trial
        better, worse = (trial, r_trial, damping / 10), (params, r, damping * 10)
        return _choose(cost_trial < cost, better, worse), abs(cost - cost_trial) < 1e-8 * cost

    background = signal.max() < 50
    slope, intercept = jnp.linalg.pinv(jnp.vander(te, 2)) @ jnp.log(signal)
    start = jnp.array([jnp.exp(intercept), -slope, 0.0])
    params = _iterate(step, (start, residual(start), 1e-3), 50, background)[0]
    return jnp.where(background, 0.0, params.at[1].set(1 / params[1]))


def hants(y, days):
    phases = 2 * jnp.pi * jnp.arange(1, 4) * days[:, None] / 365
    A = jnp.column_stack([jnp.ones_like(days), jnp.cos(phases), jnp.sin(phases)])
    n, m = A.shape
    products = (A[:, :, None] * A[:, None, :]).reshape(n, m * m)
    ridge = np.diag([0.0] + [0.1] * (m - 1))

    def step(state):
        kept, _ = state
        p = kept.astype(y.dtype)
        fit = A @ jnp.linalg.solve((p @ products).reshape(m, m) + ridge, (p * y) @ A)
        error = p * (fit - y)
        worst, spare = error.max(), kept.sum() - m - 5
        rank = sum((e > error).astype(jnp.int8) for e in error)  # Faster than XLA's sort.
        dropped = (error > worst / 2) & (rank < spare)
        return (kept & ~dropped, fit), (worst <= 0.05) | (spare == 0)

    valid = (y >= -0.2) & (y <= 1.0)
    return _iterate(step, (valid, jnp.full_like(y, jnp.nan)), n, valid.sum() < m + 5)[1]


def season_dates(ndvi, days):
    n = len(days)
    index, good = jnp.arange(n), ~jnp.isnan(ndvi)
    before = lax.cummax(jnp.where(good, index, -1))
    after = lax.cummin(jnp.where(good, index, n), reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == n, before, after)
    slope = (ndvi[after] - ndvi[before]) / jnp.where(after == before, 1, days[after] - days[before])
    padded = jnp.pad(ndvi[before] + slope * (days - days[before]), 2, mode="edge")
    smooth = sum(0.2 * padded[k : k + n] for k in range(5))

    peak, amplitude = smooth.argmax(), smooth.max() - smooth.min()
    threshold = smooth.min() + 0.5 * amplitude

    def crossing(i):
        fraction = (threshold - smooth[i]) / (smooth[i + 1] - smooth[i])
        return jnp.where(i < 0, jnp.nan, days[i] + fraction * (days[i + 1] - days[i]))

    low = smooth < threshold
    start = crossing(jnp.where(low & (index < peak), index, -1).max())
    end = crossing((low & (index > peak)).argmax() - 1)
    return _choose(amplitude < 0.1, (jnp.nan,) * 3, (start, days[peak], end))


def viterbi(observations, transition, levels):
    log_A = jnp.log(transition)

    def forward(score, z):
        candidates = score[:, None] + log_A
        return candidates.max(axis=0) - 0.5 * (z - levels) ** 2, candidates.argmax(axis=0)

    first = -np.log(len(levels)) - 0.5 * (observations[0] - levels) ** 2
    score, back = lax.scan(forward, first, observations[1:])
    state, path = lax.scan(lambda s, row: (row[s], s), score.argmax(), back, reverse=True)
    return jnp.concatenate([state[None], path]), score.max()


def linear_prediction(frame, order=10):
    x = frame * np.hamming(len(frame))
    r = jnp.array([x[: len(x) - lag] @ x[lag:] for lag in range(order + 1)])
    a, error = jnp.ones(1), r[0]
    for i in range(1, order + 1):
        done = (error == 0) | (error < 1e-3 * r[0])
        k = jnp.where(done, 0.0, -(a @ r[i:0:-1]) / error)
        a = jnp.append(a, 0.0)
        a, error = a + k * a[::-1], error * (1 - k * k)
    return a, error
