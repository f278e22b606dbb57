"""The functions that Numba cannot compile as written, each with the least change that it needs.

Every change is marked "Numba:". `numba_peer` compiles them and their helpers.
"""

import math

import numpy as np
from numba import float64
from numba.experimental import jitclass
from numpy.linalg import inv

from .imaging import decay
from .materials import BULK, SHEAR, SIGMA_0, deviator, hardening_slope, yield_stress


def kalman_smoother(zs, F, H, Q, R):
    """Kalman filter and Rauch-Tung-Striebel smoother. Missing measurements are NaN."""
    n = F.shape[0]
    x = np.zeros(n)
    P = 100.0 * np.eye(n)

    means, covs = [], []
    for z in zs:
        x = F @ x
        P = F @ P @ F.T + Q
        if not np.isnan(z).any():
            y = z - H @ x
            S = H @ P @ H.T + R
            K = P @ H.T @ inv(S)
            x = x + K @ y
            P = (np.eye(n) - K @ H) @ P
        means.append(x)
        covs.append(P)

    # Numba: no array from a list of arrays.
    xs, Ps = np.empty((len(zs), n)), np.empty((len(zs), n, n))
    for k in range(len(zs)):
        xs[k], Ps[k] = means[k], covs[k]
    for k in range(len(zs) - 2, -1, -1):
        P_pred = F @ Ps[k] @ F.T + Q
        C = Ps[k] @ F.T @ inv(P_pred)
        xs[k] += C @ (xs[k + 1] - F @ xs[k])
        Ps[k] += C @ (Ps[k + 1] - P_pred) @ C.T
    return xs


# Numba: a class needs the types of its fields.
@jitclass(
    {
        "x": float64[::1],
        "P": float64[:, ::1],
        "Q": float64[:, ::1],
        "R": float64,
        "dt": float64,
        "g": float64,
    }
)
class PendulumEKF:
    """Extended Kalman filter for a pendulum of which the horizontal position is measured."""

    def __init__(self, x0, dt, g=9.81):
        self.x = x0.copy()
        self.P = np.diag(np.array([0.1, 0.1]))  # Numba: no list here.
        self.Q = 0.01 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        self.R = 0.01
        self.dt = dt
        self.g = g

    def predict(self):
        theta, omega = self.x
        F = np.array([[1.0, self.dt], [-self.g * np.cos(theta) * self.dt, 1.0]])
        self.x = np.array([theta + omega * self.dt, omega - self.g * np.sin(theta) * self.dt])
        self.P = F.dot(self.P).dot(F.T) + self.Q

    def update(self, z):
        H = np.array([np.cos(self.x[0]), 0.0])
        innovation = z - np.sin(self.x[0])
        S = H.dot(self.P).dot(H) + self.R
        if innovation**2 / S > 9.0:  # outside the three-sigma gate
            return False
        K = self.P.dot(H) / S
        self.x += K * innovation
        self.P -= S * np.outer(K, K)
        return True


def track_pendulum(measurements, x0):
    """The last state, its covariance and the number of rejected measurements."""
    ekf = PendulumEKF(x0, 0.01, 9.81)  # Numba: no defaults in a constructor.
    rejected = 0
    for z in measurements:
        ekf.predict()
        if not ekf.update(z):
            rejected += 1
    return ekf.x, ekf.P, rejected


def gnss_position(satellites, pseudoranges):
    """Receiver position and clock bias in metres by Gauss-Newton, and the dilution of precision."""
    visible = np.isfinite(pseudoranges)
    if visible.sum() < 4:
        return np.full(4, np.nan), np.nan
    sats = satellites[visible]
    rho = pseudoranges[visible]

    x = np.zeros(4)
    dx = np.ones(4)
    iteration = 0
    while np.linalg.norm(dx) > 1e-3 and iteration < 20:
        ranges = np.sqrt(((sats - x[:3]) ** 2).sum(axis=1))  # Numba: no axis in norm.
        G = np.ones((len(rho), 4))
        G[:, :3] = -(sats - x[:3]) / ranges[:, None]
        dx = np.linalg.lstsq(G, rho - ranges - x[3])[0]  # Numba: no rcond=None.
        x += dx
        iteration += 1
    gdop = np.sqrt(np.trace(inv(G.T @ G)))
    return x, gdop


def geometric_median(points, tol=1e-7, max_iter=500):
    """Weiszfeld's algorithm."""
    # Numba: no axis in mean, norm and average.
    y = points.sum(axis=0) / len(points)
    for _ in range(max_iter):
        distances = np.sqrt(((points - y) ** 2).sum(axis=1))
        if np.any(distances < 1e-12):
            return points[np.argmin(distances)]
        weights = 1.0 / distances
        y_new = weights @ points / weights.sum()
        if np.linalg.norm(y_new - y) < tol:
            return y_new
        y = y_new
    return y


def logistic_regression(X, y):
    """Coefficients and standard errors by iteratively reweighted least squares."""
    _, p = X.shape
    beta = np.zeros(p)
    prev = None
    for _ in range(25):
        eta = X @ beta
        mu = 1 / (1 + np.exp(-eta))  # Numba: no SciPy.
        deviance = 2 * np.sum(np.logaddexp(0, eta) - y * eta)
        W = np.diag(mu * (1 - mu))
        information = X.T @ W @ X
        if prev is not None and abs(prev - deviance) < 1e-8:
            break
        prev = deviance
        try:
            beta = beta + np.linalg.solve(information, X.T @ (y - mu))
        except Exception:  # Numba: no narrower class.
            return np.full(p, np.nan), np.full(p, np.nan)
    return beta, np.sqrt(np.diag(np.linalg.inv(information)))


def gaussian_mixture(x):
    """Weights, means and standard deviations of two components by expectation-maximization."""
    K = 2
    weights = np.ones(K) / K
    means = np.percentile(x, [25, 75])
    sigmas = np.full(K, x.std())
    history = []
    for _ in range(100):
        # E step
        resp = np.zeros((len(x), K))
        for k in range(K):
            u = (x - means[k]) / sigmas[k]  # Numba: no SciPy.
            resp[:, k] = weights[k] * np.exp(-0.5 * u**2) / (sigmas[k] * math.sqrt(2 * math.pi))
        history.append(np.log(resp.sum(axis=1)).sum())
        resp /= resp.sum(axis=1)[:, None]  # Numba: no keepdims.

        # M step
        for k in range(K):
            Nk = resp[:, k].sum()
            weights[k] = Nk / len(x)
            means[k] = np.dot(resp[:, k], x) / Nk
            sigmas[k] = np.sqrt(np.dot(resp[:, k], (x - means[k]) ** 2) / Nk + 1e-6)

        if len(history) > 1 and abs(history[-1] - history[-2]) < 1e-6:
            break
    return weights, means, sigmas


def return_mapping(strain, plastic_strain, alpha):
    """Radial return of J2 plasticity: stress, plastic strain and equivalent plastic strain."""
    elastic_strain = strain - plastic_strain
    pressure = BULK * np.trace(elastic_strain)
    s_trial = 2 * SHEAR * deviator(elastic_strain)
    q_trial = math.sqrt(1.5 * np.sum(s_trial * s_trial))  # Numba: no tensordot.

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

    # Numba: no generators, and no strict in zip.
    def f(V):
        return np.sum(z * (K - 1) / (1 + V * (K - 1)))

    def df(V):
        return -np.sum(z * (K - 1) ** 2 / (1 + V * (K - 1)) ** 2)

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


def best_fit_transform(A, B):
    """The rotation and translation that map the points A on the points B (Kabsch)."""
    centroid_A = np.sum(A, axis=0) / len(A)  # Numba: no axis in mean.
    centroid_B = np.sum(B, axis=0) / len(B)
    H = np.dot((A - centroid_A).T, B - centroid_B)
    U, _, Vt = np.linalg.svd(H)
    R = np.dot(Vt.T, U.T)
    if np.linalg.det(R) < 0:
        Vt[-1, :] *= -1
        R = np.dot(Vt.T, U.T)
    return R, centroid_B - np.dot(R, centroid_A)


def nearest_neighbors(src, dst):
    indices = np.zeros(len(src), dtype=np.int64)  # Numba: no dtype=int.
    distances = np.zeros(len(src))
    for i, point in enumerate(src):
        d = np.sqrt(((dst - point) ** 2).sum(axis=1))
        indices[i] = d.argmin()
        distances[i] = d[indices[i]]
    return distances, indices


def icp(source, target, max_iterations=30, tolerance=1e-8):
    """Iterative closest point: rotation, translation and mean distance."""
    src = np.copy(source)
    prev_error = float("inf")
    for _ in range(max_iterations):
        distances, indices = nearest_neighbors(src, target)
        R, t = best_fit_transform(src, target[indices])
        src = src @ R.T + t
        mean_error = np.mean(distances)
        if abs(prev_error - mean_error) < tolerance:
            break
        prev_error = mean_error
    R, t = best_fit_transform(source, src)
    return R, t, mean_error


def gradient_down(f):
    """Numba: no gradient."""
    g = np.empty(f.shape)
    g[1:-1] = (f[2:] - f[:-2]) / 2
    g[0] = f[1] - f[0]
    g[-1] = f[-1] - f[-2]
    return g


def structure_tensor(window):
    """Orientation of the gradient and coherence of a window. A flat window has neither."""
    Iy, Ix = gradient_down(window), gradient_down(window.T).T
    half = window.shape[0] // 2
    xx = np.arange(-half, half + 1)  # Numba: no mgrid.
    yy = xx[:, None]
    w = np.exp(-(xx**2 + yy**2) / (2 * (half / 2) ** 2))
    w /= w.sum()

    Jxx = np.sum(w * Ix * Ix)
    Jxy = np.sum(w * Ix * Iy)
    Jyy = np.sum(w * Iy * Iy)
    eigenvalues, eigenvectors = np.linalg.eigh(np.array([[Jxx, Jxy], [Jxy, Jyy]]))
    small, large = eigenvalues
    if large < 1e-3:
        return 0.0, 0.0
    vx, vy = eigenvectors[:, 1]
    return np.arctan2(vy, vx) % np.pi, ((large - small) / (large + small)) ** 2


def decay_jacobian(params, te):
    s0, r2, _ = params
    e = np.exp(-r2 * te)
    return np.column_stack((e, -s0 * te * e, np.ones_like(te)))  # Numba: a tuple.


def fit_t2(signal, te):
    """Amplitude, T2 and noise floor of a voxel's echoes by Levenberg-Marquardt."""
    if signal.max() < 50:  # background
        return np.zeros(3)

    # Numba: no polyfit.
    slope, intercept = np.linalg.lstsq(np.vander(te, 2), np.log(signal))[0]
    params = np.array([np.exp(intercept), -slope, 0.0])
    damping = 1e-3
    r = signal - decay(params, te)
    cost = r @ r
    converged = False
    n_iter = 0
    while not converged and n_iter < 50:
        n_iter += 1
        J = decay_jacobian(params, te)
        JtJ = J.T @ J
        damped = JtJ + damping * np.diag(np.diag(JtJ))
        trial = params + np.linalg.solve(damped, J.T @ r)  # Numba: no SciPy.
        r_trial = signal - decay(trial, te)
        cost_trial = r_trial @ r_trial
        converged = abs(cost - cost_trial) < 1e-8 * cost
        if cost_trial < cost:
            params, r, cost = trial, r_trial, cost_trial
            damping /= 10
        else:
            damping *= 10
    return np.array([params[0], 1 / params[1], params[2]])


def hants(y, days, frequencies=3, tolerance=0.05, overdetermined=5, delta=0.1):
    """Harmonic analysis of time series: fit, drop the worst low outliers (clouds), fit again."""
    columns = [np.ones(len(days))]
    for k in range(1, frequencies + 1):
        columns.append(np.cos(2 * np.pi * k * days / 365))
        columns.append(np.sin(2 * np.pi * k * days / 365))
    A = np.empty((len(days), len(columns)))  # Numba: no stack of a list.
    for k, column in enumerate(columns):
        A[:, k] = column
    n, m = A.shape

    p = np.ones(n)
    p[(y < -0.2) | (y > 1.0)] = 0
    max_out = n - m - overdetermined
    n_out = int(np.sum(p == 0))
    if n_out > max_out:
        return np.full(n, np.nan)

    ready = False
    while not ready:
        normal = A.T @ (p[:, np.newaxis] * A)
        for i in range(1, m):
            normal[i, i] += delta
        fit = A @ np.linalg.solve(normal, A.T @ (p * y))
        error = p * (fit - y)
        worst = error.max()
        ready = worst <= tolerance or n_out == max_out
        if not ready:
            for j in np.argsort(error)[::-1]:
                if error[j] <= worst / 2 or n_out == max_out:
                    break
                p[j] = 0
                n_out += 1
    return fit


def season_dates(ndvi, days):
    """Start, peak and end of the season, where the index crosses half of its amplitude."""
    good = ~np.isnan(ndvi)
    filled = np.interp(days, days[good], ndvi[good])
    # Numba: no pad.
    padded = np.concatenate((np.full(2, filled[0]), filled, np.full(2, filled[-1])))
    smooth = np.convolve(padded, np.ones(5) / 5, mode="valid")

    peak = int(np.argmax(smooth))
    amplitude = smooth[peak] - smooth.min()
    if amplitude < 0.1:
        return np.nan, np.nan, np.nan
    threshold = smooth.min() + 0.5 * amplitude

    def crossing(i):
        fraction = (threshold - smooth[i]) / (smooth[i + 1] - smooth[i])
        return days[i] + fraction * (days[i + 1] - days[i])

    start = end = np.nan
    for i in range(peak - 1, -1, -1):  # Numba: no reversed.
        if smooth[i] < threshold:
            start = crossing(i)
            break
    for i in range(peak, len(smooth) - 1):
        if smooth[i + 1] < threshold:
            end = crossing(i)
            break
    return start, days[peak], end


def mann_kendall(y):
    """Sen's slope, and the score and p-value of the Mann-Kendall test. Gaps are NaN."""
    i, j = np.triu_indices(len(y), k=1)
    differences = y[j] - y[i]
    s = np.nansum(np.sign(differences))
    n = np.isfinite(y).sum()
    variance = n * (n - 1) * (2 * n + 5) / 18
    z = (s - np.sign(s)) / np.sqrt(variance)
    slope = np.nanmedian(differences / (j - i))
    # Numba: no scipy.stats.
    return slope, z, math.erfc(abs(z) / math.sqrt(2))
