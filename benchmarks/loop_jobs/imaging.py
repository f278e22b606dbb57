"""Computer vision and magnetic resonance imaging."""

import numpy as np
from scipy import linalg


def best_fit_transform(A, B):
    """The rotation and translation that map the points A on the points B (Kabsch)."""
    centroid_A = np.mean(A, axis=0)
    centroid_B = np.mean(B, axis=0)
    H = np.dot((A - centroid_A).T, B - centroid_B)
    U, _, Vt = np.linalg.svd(H)
    R = np.dot(Vt.T, U.T)
    if np.linalg.det(R) < 0:
        Vt[-1, :] *= -1
        R = np.dot(Vt.T, U.T)
    return R, centroid_B - np.dot(R, centroid_A)


def nearest_neighbors(src, dst):
    indices = np.zeros(len(src), dtype=int)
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


def structure_tensor(window):
    """Orientation of the gradient and coherence of a window. A flat window has neither."""
    Iy, Ix = np.gradient(window)
    half = window.shape[0] // 2
    yy, xx = np.mgrid[-half : half + 1, -half : half + 1]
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


def decay(params, te):
    s0, r2, floor = params
    return s0 * np.exp(-r2 * te) + floor


def decay_jacobian(params, te):
    s0, r2, _ = params
    e = np.exp(-r2 * te)
    return np.column_stack([e, -s0 * te * e, np.ones_like(te)])


def fit_t2(signal, te):
    """Amplitude, T2 and noise floor of a voxel's echoes by Levenberg-Marquardt."""
    if signal.max() < 50:  # background
        return np.zeros(3)

    slope, intercept = np.polyfit(te, np.log(signal), 1)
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
        factor = linalg.cho_factor(JtJ + damping * np.diag(np.diag(JtJ)))
        trial = params + linalg.cho_solve(factor, J.T @ r)
        r_trial = signal - decay(trial, te)
        cost_trial = r_trial @ r_trial
        converged = abs(cost - cost_trial) < 1e-8 * cost
        if cost_trial < cost:
            params, r, cost = trial, r_trial, cost_trial
            damping /= 10
        else:
            damping *= 10
    return np.array([params[0], 1 / params[1], params[2]])
